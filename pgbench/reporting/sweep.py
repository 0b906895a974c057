"""A sweep's sensitivity: final return against each swept setting, through the best point."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.style import (
    PANEL_HEIGHT,
    create_figure,
    get_algorithm_color,
    get_run_columns,
    plot_seed_scores,
    wrap_text,
)


def build_data(results: Results) -> pd.DataFrame:
    """Return the swept settings and the final score of each run."""
    swept = pd.DataFrame(results.runs["label"].map(results.methods["swept"]).tolist())
    return (
        get_run_columns(results.runs)
        .join(swept.add_prefix("setting "))
        .assign(final_return=results.scores)
    )


def build_figure(results: Results) -> Figure:
    """Plot a panel per task and swept setting."""
    methods = results.methods
    swept_settings = list(
        {
            (family, name): None
            for family, swept in methods[["family", "swept"]].values
            for name in swept
        }
    )
    subtitle = (
        f"Final return through the best point, {results.sample_description}\n"
        "Seeds, mean and Student's 95% interval; in gray, the rest of the grid"
    )
    size = max(3.1 * len(swept_settings), 7), 0.95 * PANEL_HEIGHT * len(results.tasks) + 1
    fig = create_figure(results, subtitle, size)
    grid = fig.subplots(len(results.tasks), len(swept_settings), squeeze=False, sharey="row")
    runs = results.runs.assign(score=results.scores)
    for task, row in zip(results.tasks, grid, strict=True):
        row[0].set_ylabel(wrap_text(f"return on {task}", 32))
        scores = dict(iter(runs[runs["task"] == task].groupby("label")["score"]))
        for (family, name), ax in zip(swept_settings, row, strict=True):
            group = methods[(methods["family"] == family) & methods.index.isin(list(scores))]
            ax.set(title=wrap_text(family), xlabel=name)
            points = {label: swept for label, swept in group["swept"].items() if name in swept}
            if points:
                plot_slices(
                    ax, name, points, scores, get_algorithm_color(group["algorithm"].iloc[0])
                )
    return fig


def plot_slices(
    ax: Axes,
    name: str,
    points: dict[Any, dict[str, Any]],
    scores: dict[Any, pd.Series],
    color: str,
) -> None:
    """Plot a line per slice: a set of `points` that differ only in the setting `name`."""
    values = list({str(swept[name]): swept[name] for swept in points.values()}.values())
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    ticks = list(map(str, values))
    slices: dict[str, dict[str, pd.Series]] = {}
    for label, swept in points.items():
        slices.setdefault(str(swept | {name: None}), {})[str(swept[name])] = scores[label]
    means = pd.DataFrame(
        {
            key: {x: seed_scores.mean(skipna=False) for x, seed_scores in group.items()}
            for key, group in slices.items()
        }
    ).reindex(ticks)
    best_slice = str(means.max().fillna(-float("inf")).idxmax())
    x_positions = [index + 0.08 for index in range(len(ticks))]
    for key in means.columns:
        style = (
            {"color": color} if key == best_slice else {"color": "0.7", "lw": 0.8, "marker": "."}
        )
        ax.plot(x_positions, means[key].to_numpy(), zorder=1.5 + (key == best_slice) / 4, **style)
    no_scores = pd.Series([float("nan")])
    plot_seed_scores(
        ax, {x: slices[best_slice].get(x, no_scores) for x in ticks}, [color] * len(ticks)
    )
    if sum(map(len, ticks)) > 28:
        ax.set_xticks(range(len(ticks)), ticks, rotation=35, ha="right")
