"""The line styles and plotting functions that all figures share."""

import io
import itertools
import math
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from pgbench.reporting.figure_text import prepare_text
from pgbench.reporting.formatting import format_tick
from pgbench.reporting.results import Results
from pgbench.reporting.scores import pool_scores
from pgbench.reporting.statistics import compute_student_margin
from pgbench.reporting.theme import ThemedFigure
from pgbench.reporting.theme import use_theme as use_theme
from pgbench.utils import files

# From Okabe and Ito's palette and Paul Tol's, made for color-blind readers.
COLORS = {
    "reinforce": "#E69F00",
    "reinforce-baseline": "#CC79A7",
    "trpo": "#009E73",
    "ppo": "#0072B2",
    "ppo-noclip": "#000000",
    "ppo-kl": "#D55E00",
    "ppo-adaptive-kl": "#AA3377",
    "ppo-cleanrl": "#225555",
    "ppo-sb3": "#997700",
    "all-actions": "#663333",
    "reinforce-stepwise": "#999933",
    "reinforce-baseline-stepwise": "#EE3377",
    "trpo-single-path": "#117733",
    "trpo-vine": "#332288",
    "trpo-empirical-fim": "#44AA99",
    "trpo-max-kl": "#88CCEE",
    "natural-gradient": "#DDAA33",
    "rwr": "#CC6677",
    "a2c": "#CC3311",
    "a2c-trust-region": "#EE7733",
    "vpg-adaptive": "#AA4499",
    "cem": "#444444",
    "cma": "#882255",
}
SPARE_COLORS = ("#D55E00", "#000000", "#E69F00", "#CC79A7", "#009E73", "#56B4E9", "#777777")
DASHES = [
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (9, 2)),
    (0, (3, 1, 1, 1, 1, 1)),
]
MARKERS = ["", "o", "s", "^", "x", "D"]
PAPER_STYLE: dict[str, Any] = {"linestyle": (0, (1, 1)), "linewidth": 1.3}
"""The line of a curve from a paper."""
PANEL_WIDTH, PANEL_HEIGHT = 3.5, 2.7


def get_algorithm_color(algorithm: str) -> str:
    """Return the algorithm's own color, or a spare one for an algorithm that has none."""
    return COLORS.get(algorithm, SPARE_COLORS[0])


def get_line_styles(results: Results) -> dict[str, dict[str, Any]]:
    """Return the `Line2D` properties of each method, by label.

    Each algorithm has a color, and dashes and then markers distinguish its variants. Imported
    methods get spare colors. So do the variants if there are enough for all of them, and otherwise
    they get shades of the algorithm's color. A `style` column of the methods overrides these.
    """
    algorithms = results.methods["algorithm"]
    spare_colors = [color for color in SPARE_COLORS if color not in algorithms.map(COLORS).tolist()]
    fallback_colors = itertools.cycle(spare_colors or SPARE_COLORS)
    colors = {
        algorithm: COLORS.get(algorithm) or next(fallback_colors)
        for algorithm in algorithms.unique()
    }
    spare_colors = [color for color in spare_colors if color not in colors.values()]
    has_enough_colors = algorithms.duplicated().sum() <= len(spare_colors)
    overrides = results.methods.get("style", pd.Series(dtype=object))
    styles = {}
    for algorithm, labels in algorithms.groupby(algorithms, sort=False).groups.items():
        if has_enough_colors:
            variant_colors = [colors[algorithm], *(spare_colors.pop(0) for _ in labels[1:])]
        else:
            variant_colors = make_shades(colors[algorithm], len(labels))
        for index, (label, color) in enumerate(zip(labels, variant_colors, strict=True)):
            marker_index, dash_index = divmod(index, len(DASHES))
            styles[str(label)] = {
                "color": color,
                "linestyle": DASHES[dash_index],
                "marker": MARKERS[marker_index % len(MARKERS)],
                "markevery": 10,
            } | overrides.get(label, {})
    return {label: styles[label] for label in algorithms.index}


def make_shades(color: str, count: int) -> list[str]:
    """Return `count` colors with the hue of `color`, from dark to light."""
    if count == 1:
        return [color]
    return [to_hex(sns.set_hls_values(color, l=level)) for level in np.linspace(0.2, 0.62, count)]


def format_legend_label(results: Results, label: str) -> str:
    """Return `label` with the counts of its runs that did not finish normally."""
    runs = results.all_runs
    counts = runs.loc[runs["label"] == label, "status"].value_counts()
    status_counts = [
        f"{counts[status]} {status}"
        for status in ("diverged", "failed", "incomplete")
        if status in counts
    ]
    return textwrap.fill(f"{label} ({', '.join(status_counts)})" if status_counts else label, 50)


def create_figure(results: Results, subtitle: str, size: tuple[float, float]) -> Figure:
    """Create an empty figure of `size` inches, with the title of `results` above `subtitle`."""
    figure = ThemedFigure(figsize=size, layout="constrained")
    figure.suptitle(f"{results.title}\n{subtitle}", wrap=True)
    return figure


def create_budget_grid(
    results: Results, shape: tuple[int, int], subtitle: str, labels: Collection[str]
) -> tuple[Figure, list[Axes]]:
    """Create a `shape` grid of axes over the budget, with a legend for the methods in `labels`."""
    row_count, column_count = shape
    size = max(PANEL_WIDTH * column_count, 6.5), PANEL_HEIGHT * row_count + 0.7
    figure = create_figure(results, subtitle, size)
    styles = {label: style for label, style in get_line_styles(results).items() if label in labels}
    if styles:
        handles = [Line2D([], [], **style) for style in styles.values()]
        entries = [format_legend_label(results, label) for label in styles]
        figure.set_figheight(size[1] + 0.2 * add_legend(figure, handles, entries))
    axes = list(figure.subplots(row_count, column_count, squeeze=False).flat)
    for ax in axes:
        ax.set(xlim=(0, results.amount), xlabel=results.unit)
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(format_tick)
    return figure, axes


def add_legend(figure: Figure, handles: Sequence[Artist], entries: Sequence[str]) -> int:
    """Add a legend below `figure`, in as many columns as fit, and return its line count."""
    font_size = FontProperties(size=mpl.rcParams["legend.fontsize"]).get_size_in_points()
    # In units of the font size. A handle and its spacing take 3.7, and a character about 0.55.
    widths = [3.7 + 0.55 * max(map(len, entry.splitlines())) for entry in entries]
    column_count = max(
        count
        for count in range(1, len(entries) + 1)
        if count == 1
        or sum(map(max, np.array_split(widths, count))) <= 72 * figure.get_figwidth() / font_size
    )
    column_count = math.ceil(len(entries) / math.ceil(len(entries) / column_count))  # Full rows.
    figure.legend(
        handles,
        entries,
        loc="outside lower center",
        ncols=column_count,
        frameon=False,
        handlelength=2.2,
        handletextpad=0.5,
        columnspacing=1,
        borderpad=0,
    )
    return math.ceil(len("\n".join(entries).splitlines()) / column_count)


def resize_figure(figure: Figure, size: tuple[float, float]) -> None:
    """Set the `size` of `figure` in inches, and arrange its legend for the new width."""
    figure.set_size_inches(size)
    if figure.legends:
        legend = figure.legends.pop()
        handles = list(filter(None, legend.legend_handles))
        add_legend(figure, handles, [text.get_text() for text in legend.texts])


def plot_mean_band(
    ax: Axes, x: ArrayLike, seed_values: ArrayLike, style: dict[str, Any], opacity: float = 0.15
) -> None:
    """Plot the mean over the rows of `seed_values` against `x`, with Student's interval."""
    mean, margin = np.asarray(seed_values, float).mean(0), compute_student_margin(seed_values)
    ax.plot(x, mean, **style)
    ax.fill_between(x, mean - margin, mean + margin, color=style["color"], alpha=opacity, lw=0)


def tabulate_estimates(
    name: str, x: ArrayLike, estimates_by_method: Mapping[str, Sequence[Any]]
) -> pd.DataFrame:
    """Return a row per method and point of `x`, which becomes the column `name`."""
    return pd.concat(
        pd.DataFrame({"method": label, name: x, "value": value, "low_95": low, "high_95": high})
        for label, (value, low, high) in estimates_by_method.items()
    ).reset_index(drop=True)


def plot_interval_curves(results: Results, rows: pd.DataFrame, subject: str) -> tuple[Figure, Axes]:
    """Plot a line and its interval per method, from the `rows` of `tabulate_estimates`."""
    tasks, labels = pool_scores(results).tasks, rows["method"].tolist()
    scope = tasks[0] if len(tasks) == 1 else f"{len(tasks)} tasks"
    subtitle = f"{subject} on {scope}, {results.sample_description}; 95% intervals"
    fig, (ax,) = create_budget_grid(results, (1, 1), subtitle, labels)
    styles = get_line_styles(results)
    fig.set_figheight(fig.get_figheight() + 0.8)
    for label, method_rows in rows.groupby("method", sort=False):
        x, style = method_rows.iloc[:, 1], styles[str(label)]
        ax.plot(x, method_rows["value"], **style)
        band_style = {"color": style["color"], "alpha": get_band_opacity(len(styles)), "lw": 0}
        ax.fill_between(x, method_rows["low_95"], method_rows["high_95"], **band_style)
    return fig, ax


def get_band_opacity(band_count: int) -> float:
    """Return an opacity at which `band_count` overlapping bands do not hide the lines."""
    return min(0.15, 0.45 / band_count)


def plot_seed_scores(ax: Axes, groups: Mapping[Any, ArrayLike], colors: Sequence[str]) -> None:
    """Plot the scores of each of `groups`, beside their mean and Student's interval."""
    for x, (seed_values, color) in enumerate(
        zip(map(np.asarray, groups.values()), colors, strict=True)
    ):
        ax.plot(
            x + np.linspace(-0.25, -0.08, len(seed_values)),
            seed_values,
            ".",
            color=color,
            alpha=0.5,
        )
        ax.errorbar(
            x + 0.08,
            seed_values.mean(),
            compute_student_margin(seed_values),
            fmt="o",
            capsize=3,
            color=color,
        )
    ax.set_xticks(range(len(groups)), list(groups))
    ax.set_xlim(-0.6, len(groups) - 0.4)
    ax.grid(visible=False, axis="x")


def mark_if_empty(ax: Axes, reason: str) -> bool:
    """Write `reason` on `ax` if it has no finite point, and return whether that is so."""
    is_empty = not any(np.isfinite(np.asarray(line.get_ydata())).any() for line in ax.lines)
    if is_empty:
        position: dict[str, Any] = {"ha": "center", "va": "center", "transform": ax.transAxes}
        ax.text(0.5, 0.5, wrap_text(reason, 18), color="0.4", fontsize="small", **position)
        ax.grid(visible=False)
        if len(ax.get_shared_y_axes().get_siblings(ax)) == 1:
            ax.set_yticks([])
    return is_empty


def wrap_text(text: str, width: int = 36) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)


def wrap_task(task: str, width: int) -> str:
    """Wrap the name `task`, which may also break after a slash or before a capital letter."""
    lines = [""]
    for word in re.split(r"(?<=[/ ])|(?<=[a-z])(?=[A-Z][a-z])", task):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def tabulate_by_run(
    results: Results, runs: pd.DataFrame, series: list[list[float | None]]
) -> pd.DataFrame:
    """Return `series` with a row for each of `runs`, and a column per bin of the budget."""
    values = pd.DataFrame([dict(enumerate(run)) for run in series], dtype=float)
    values.columns = [f"{x:.12g} {results.unit}" for x in get_bin_edges(results, values.shape[1])]
    return get_run_columns(runs).join(values)


def get_run_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that identify each of `runs` in a figure's CSV file."""
    return runs[["label", "task", "seed", "status"]].rename(columns={"label": "method"})


def get_bin_edges(results: Results, point_count: int) -> NDArray[np.float64]:
    """Return the right edges of `point_count` equal bins of the budget."""
    return np.linspace(0, results.amount, point_count + 1)[1:]


def save_figure(figure: Figure, stem: Path) -> None:
    """Write `figure` as PNG and PDF files, whose paths are `stem` plus the suffix."""
    prepare_text(figure)
    # With an active layout engine, each savefig call would draw the figure twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for file_format, options in (
        ("png", {"dpi": 130}),
        ("pdf", {"metadata": {"CreationDate": None}}),
    ):
        figure.savefig(content := io.BytesIO(), format=file_format, **options)
        files.write_atomically(stem.with_suffix(f".{file_format}"), content.getvalue())
