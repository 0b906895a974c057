"""Learning curves on top of the paper's own: TRPO's Figure 4 and PPO's Figure 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from pgbench.reporting import panels, papers
from pgbench.reporting.formatting import format_number
from pgbench.reporting.results import Results
from pgbench.reporting.scores import IncomparableError
from pgbench.reporting.style import (
    COLORS,
    add_legend,
    format_legend_label,
    get_line_styles,
    plot_mean_band,
    wrap_text,
)
from pgbench.reporting.tables import Table, pivot_by_task
from pgbench.reporting.theme import ThemedFigure
from pgbench.utils.text import format_count, format_count_range

WIDTH = 8.4
"""At 100 dots per inch, this is about the width of a README on GitHub."""
PAPER_LINE: dict[str, Any] = {"color": "0.72", "linewidth": 3.2, "solid_capstyle": "butt"}


def build_figure(results: Results) -> Figure:
    return plot_experiments([results], results.title)


def plot_experiments(experiments: Sequence[Results], title: str) -> Figure:
    """Plot a row per task of each experiment, and a column per method."""
    rows = [(r, papers.build_panel(r, task)) for r in experiments for task in r.tasks]
    # Methods that the paper did not plot come last.
    paper_labels = {label for _, panel in rows for label in panel.paper_curves}
    styles: dict[str, dict[str, Any]] = {}
    titles: dict[str, str] = {}
    for results in experiments:
        for label, style in get_line_styles(results).items():
            styles.setdefault(label, {"color": style["color"]})
            if titles.get(label, label) == label:
                titles[label] = format_legend_label(results, label)
    labels = sorted(styles, key=lambda label: label not in paper_labels)
    shape = len(rows), len(labels)
    size = max(WIDTH, 0.8 * shape[1]), 1.35 + shape[0] * (0.72 if shape[0] > 4 else 1.35)
    fig = ThemedFigure(figsize=size, layout=ConstrainedLayoutEngine(w_pad=0.03, h_pad=0.04))
    fig.suptitle(f"{title}\n{describe_rows(rows)}", wrap=True, fontsize="medium")

    amounts = [results.amount for results, _ in rows]
    for index, (results, panel) in enumerate(rows):
        axes = panels.create_task_row(fig, shape, index, panel.title, results.amount)
        plot_row(dict(zip(labels, axes, strict=True)), panel, styles)
        for label, ax in zip(labels, axes, strict=True):
            ax.tick_params(labelbottom=amounts[index + 1 : index + 2] != [results.amount])
            if index == 0:
                ax.set_title(wrap_text(titles[label], 100 // max(shape[1], 5)))
    fig.align_ylabels()
    handles = {"pgbench: mean and Student's 95% interval": Line2D([], [], color=COLORS["ppo"])}
    if paper_labels:
        handles = {"the paper's curve": Line2D([], [], **PAPER_LINE)} | handles
    add_legend(fig, list(handles.values()), list(handles))
    return fig


def describe_rows(rows: Sequence[tuple[Results, papers.Panel]]) -> str:
    """Return the subtitle: the quantities on both axes, the seed counts and the smoothing."""
    results, panel = rows[0]
    seeds = format_count_range(pd.concat(results.seed_counts for results, _ in rows), "seed")
    subtitle = f"{panel.y_label.capitalize()} against {results.unit}, {seeds}"
    if panel.task not in papers.TRPO_PANELS:
        return subtitle + panels.describe_smoothing(panels.SMALL_PANEL_SMOOTHING)
    if results.unit == "updates":
        subtitle += f", smoothed with a span of {papers.TRPO_SMOOTHING_SPAN} updates"
    return subtitle


def smooth_seed_curves(panel: papers.Panel, label: str) -> pd.DataFrame:
    """Return the plotted curves of `label`, with a row per seed.

    Those on the TRPO paper's tasks are already smoothed like the paper's.
    """
    smoothing = 0 if panel.task in papers.TRPO_PANELS else panels.SMALL_PANEL_SMOOTHING
    return panels.compute_moving_average(panel.seed_curves[label].T, smoothing)


def plot_row(
    axes: Mapping[str, Axes], panel: papers.Panel, styles: Mapping[str, dict[str, Any]]
) -> None:
    """Plot the paper's curve and the replicated one in the panel of each label in `axes`."""
    groups = []
    for label, ax in axes.items():
        if label in panel.paper_curves:
            groups.append(panel.paper_curves[label].to_numpy())
            ax.plot(panel.paper_curves[label], **PAPER_LINE)
        if label in panel.seed_curves:
            curves = smooth_seed_curves(panel, label)
            groups.append(curves.to_numpy())
            plot_mean_band(ax, curves.columns, curves, styles[label], opacity=0.13)
    panels.set_return_limits(list(axes.values()), groups, "no curve")


def build_data(results: Results) -> pd.DataFrame:
    """Return the plotted points, with a row per task, method and point of the budget."""
    frames = []
    for task in results.tasks:
        panel = papers.build_panel(results, task)
        for label in panel.seed_curves:
            columns = {"mean": smooth_seed_curves(panel, label).mean(skipna=False)}
            columns["paper"] = panel.paper_curves.get(label, pd.Series(dtype=float))
            frame = pd.DataFrame(columns).reset_index(names=results.unit)
            frames.append(frame.assign(task=task, method=label, quantity=panel.y_label))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame({"task": []})


def build_table(results: Results) -> Table:
    """Return each curve's agreement with the paper's, and the last value of both."""
    rows = []
    for task in results.tasks:
        panel = papers.build_panel(results, task)
        panel_range = panel.paper_curves.max().max() - panel.paper_curves.min().min()
        for label, curves in panel.seed_curves.items():
            if label in panel.paper_curves:
                curve, paper_curve = curves.mean(axis=1, skipna=False), panel.paper_curves[label]
                agreement = papers.compute_agreement(curve, paper_curve, panel_range)
                rows.append((label, panel.title, agreement, curve.iloc[-1], paper_curve.iloc[-1]))
    if not rows:
        raise IncomparableError("The papers have no curve of these methods, tasks and budget.")
    data = pd.DataFrame(rows, columns=["method", "task", "agreement", "last", "paper_last"])
    data["matches"] = data["agreement"] <= papers.MATCH_THRESHOLD
    text = data["agreement"].map("{:.3f}".format) + data["matches"].map(
        {True: " (match)", False: ""}
    )
    cells = pivot_by_task(data, text).fillna("n/a")
    if len(results.tasks) == 1:
        cells.columns = pd.Index(["Agreement"])
        cells["Last value"] = data["last"].map(format_number).to_numpy()
        cells["Paper's last value"] = data["paper_last"].map(format_number).to_numpy()
    match_count = data["matches"].sum()
    caption = (
        f"{match_count} of {format_count(len(data), 'curve')} "
        f"{'matches' if match_count == 1 else 'match'} the paper's; "
        f"{results.sample_description}. Agreement is the mean absolute difference between the "
        "mean curve and the paper's, divided by the range of the paper's curves on that task. "
        f"A curve matches at {papers.MATCH_THRESHOLD} or less."
    )
    if set(results.tasks) & set(papers.STAND_IN_TASKS):
        caption += " A stand-in is not the paper's model, so its values need not agree."
    return Table(caption, cells.reset_index(names="Method"), data)
