"""Learning curves: a panel per task, with the mean over seeds and its confidence band."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgbench.reporting import panels
from pgbench.reporting.results import EVALUATION_RETURN, Results
from pgbench.reporting.style import (
    create_budget_grid,
    get_band_opacity,
    get_bin_edges,
    get_line_styles,
    plot_mean_band,
    tabulate_by_run,
    wrap_task,
)


def build_figure(
    results: Results, smoothing: float = 0, size: tuple[float, float] | None = None
) -> Figure:
    """Plot a panel per task. `size` is the final size in inches, which the grid has to suit."""
    task_count = len(results.tasks)
    max_columns = max(1, round(math.sqrt(task_count * size[0] / size[1]))) if size else 4
    row_count = math.ceil(task_count / max_columns)
    column_count = math.ceil(task_count / row_count)
    subtitle = describe_curves(results, smoothing)
    fig, axes = create_budget_grid(
        results, (row_count, column_count), subtitle, results.methods.index
    )
    title_width = int(11 * size[0] / column_count) if size else 36
    for index, (task, ax) in enumerate(zip(results.tasks, axes, strict=False)):
        plot_curves(results, task, dict.fromkeys(results.methods.index, ax), smoothing)
        ax.set_title(wrap_task(task, title_width))
        if index % column_count == 0:
            ax.set_ylabel("episode return")
        if index + column_count < task_count:
            ax.set_xlabel("")
    for unused_ax in axes[task_count:]:
        unused_ax.remove()
    return fig


def plot_curves(results: Results, task: str, axes: Mapping[str, Axes], smoothing: float) -> None:
    """Plot each method's mean curve on `task`, and a dotted line for each incomplete run.

    `axes` has the panel of each method label. All of them get the same y limits.
    """
    curves = pd.DataFrame(_list_curves(results), dtype=float)
    runs = results.all_runs[results.all_runs["task"] == task]
    curves = panels.compute_moving_average(curves.loc[runs.index], smoothing)
    x, styles = get_bin_edges(results, curves.shape[1]), get_line_styles(results)
    method_counts, groups = Counter(axes.values()), []
    for label, method_runs in runs.groupby("label", sort=False):
        ax, style, statuses = axes[str(label)], styles[str(label)], method_runs["status"]
        if (statuses == "failed").any():
            continue
        if len(seed_curves := curves.loc[statuses.index[statuses != "incomplete"]]):
            groups.append(seed_curves.to_numpy())
            plot_mean_band(ax, x, groups[-1], style, get_band_opacity(method_counts[ax]))
        for curve in curves.loc[statuses.index[statuses == "incomplete"]].to_numpy():
            groups.append(curve)
            ax.plot(x, curve, color=style["color"], linestyle=":", linewidth=0.8)
    panels.set_return_limits(list(method_counts), groups, "runs failed, or ended no episode")


def describe_curves(results: Results, smoothing: float) -> str:
    """Return the subtitle of a figure of learning curves."""
    subtitle = f"{_describe_returns(results)}, {results.sample_description}"
    subtitle = subtitle.removesuffix(results.returns_note)
    if results.seed_counts.max() > 1:
        subtitle += ": mean and Student's 95% interval"
    return subtitle + panels.describe_smoothing(smoothing)


def _describe_returns(results: Results) -> str:
    if results.score_window.returns == "evaluation":
        return "Evaluation return of the deterministic policy"
    is_evaluation = results.row_nouns == EVALUATION_RETURN
    if not is_evaluation.any():
        return "Training return"
    return "Evaluation return" if is_evaluation.all() else "Training or evaluation return"


def build_data(results: Results) -> pd.DataFrame:
    """Return the learning curve of each run."""
    return tabulate_by_run(results, results.all_runs, _list_curves(results))


def build_seed_plot_data(results: Results) -> dict[str, Any]:
    """Return the data for seeds.js. It draws no dashes, so each method needs a distinct color."""
    colors = [style["color"] for style in get_line_styles(results).values()]
    if len(set(colors)) < len(colors):
        colors = sns.color_palette("husl", len(colors)).as_hex()
    labels = results.methods.index
    runs = results.all_runs[["label", "task", "seed", "status", "curves"]].itertuples(index=False)
    return {
        "unit": results.unit,
        "amount": results.amount,
        "tasks": results.tasks,
        "methods": [
            {"label": label, "color": color} for label, color in zip(labels, colors, strict=True)
        ],
        "runs": [
            {"method": labels.get_loc(label), "task": results.tasks.index(task), "seed": str(seed)}
            | {"status": status, "values": curves[results.unit]["values"]}
            for label, task, seed, status, curves in runs
        ],
    }


def _list_curves(results: Results) -> list[list[float | None]]:
    return [curves[results.unit]["values"] for curves in results.all_runs["curves"]]
