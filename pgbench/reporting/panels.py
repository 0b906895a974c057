"""Panels of learning curves: their smoothing, their y limits, and grids with a row per task."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pgbench.reporting.formatting import format_number, format_tick
from pgbench.reporting.style import mark_if_empty, wrap_task

SMALL_PANEL_SMOOTHING = 0.05
"""The smoothing of a grid of small panels, as a fraction of the budget."""
MAX_DEPTH = 0.5
"""How far an axis extends below the start of training, as a fraction of the gain from there."""
MAX_BAND_MARGIN = 0.2
"""How far an axis extends beyond the mean curves, as a fraction of their range."""


def compute_moving_average(curves: pd.DataFrame, smoothing: float) -> pd.DataFrame:
    """Return centered averages of each row, over a window of `smoothing` times its length.

    The window narrows toward both ends, so that it stays centered.
    """
    values, bin_count = curves.to_numpy(), curves.shape[1]
    sums, counts = np.zeros_like(values), np.zeros_like(values)
    for index in range(bin_count):
        radius = min(math.floor(smoothing * bin_count / 2), index, bin_count - 1 - index)
        window = values[:, index - radius : index + radius + 1]
        sums[:, index], counts[:, index] = np.nansum(window, axis=1), np.isfinite(window).sum(1)
    return pd.DataFrame(sums / counts.clip(1), curves.index, curves.columns).where(curves.notna())


def describe_smoothing(smoothing: float) -> str:
    """Return the clause that states `smoothing` in a subtitle."""
    return f", smoothed over {100 * smoothing:.3g}% of the budget" if smoothing else ""


def compute_return_limits(groups: Iterable[ArrayLike]) -> tuple[float, float] | None:
    """Return the y limits for `groups`, which have a row per run and are plotted as their means.

    A band from few seeds can be far wider than the runs, and a collapsed run can fall far below
    its start. Neither sets the limits, unless most runs fall as far. Constant curves have none.
    """
    curves = [pd.DataFrame(np.atleast_2d(group), dtype=float) for group in groups]
    runs, means = pd.concat(curves), pd.concat(group.mean(skipna=False) for group in curves)
    starts = pd.Series([group.bfill(axis=1)[0].median() for group in curves])
    reference = min(starts.min(), runs.min(axis=1).quantile(0.5, interpolation="higher"))
    high = max(means.max(), runs.max(axis=1).median())
    low, floor = min(means.min(), reference), reference - MAX_DEPTH * (high - reference)
    margin = MAX_BAND_MARGIN * (high - max(low, floor))
    low, high = max(low - margin, floor, runs.min().min()), min(high + margin, runs.max().max())
    return (low - 0.05 * (high - low), high + 0.05 * (high - low)) if high > low else None


def set_return_limits(axes: Sequence[Axes], groups: Sequence[ArrayLike], empty_note: str) -> None:
    """Give `axes` the limits for `groups`, and state the minimum of each line that leaves them.

    A panel without a line shows `empty_note`.
    """
    axes = [ax for ax in axes if not mark_if_empty(ax, empty_note)]
    if not axes or not (limits := compute_return_limits(groups)):
        return
    for ax in axes:
        ax.set_ylim(limits)
        minima = [
            (np.fmin.reduce(np.asarray(line.get_ydata())), line.get_color()) for line in ax.lines
        ]
        cut_lines = [(minimum, color) for minimum, color in minima if minimum < limits[0]]
        for index, (minimum, color) in enumerate(cut_lines):
            ax.annotate(
                f"falls to {format_number(minimum).replace('-', '−')}",
                xy=(1, 0),
                xycoords="axes fraction",
                xytext=(-0.4, 0.5 + 1.3 * index),
                textcoords="offset fontsize",
                color=color,
                fontsize="small",
                ha="right",
                bbox={"facecolor": ax.get_facecolor(), "lw": 0, "pad": 0.5, "alpha": 0.8},
                in_layout=False,
            )


def create_task_row(
    figure: Figure, shape: tuple[int, int], row_index: int, task: str, amount: int
) -> list[Axes]:
    """Add a row of small panels for `task` to a `shape` grid. They share their y axis."""
    axes: list[Axes] = []
    for column_index in range(shape[1]):
        position = row_index * shape[1] + column_index + 1
        ax = figure.add_subplot(*shape, position, sharey=axes[0] if axes else None)
        # Without a 0 in later columns, and with this alignment, no two labels touch.
        ax.set(xlim=(0, amount), xticks=[0, amount / 2, amount][bool(axes) :])
        ax.xaxis.set_major_formatter(format_tick)
        ax.get_xticklabels()[-1].set_horizontalalignment("right")
        ax.tick_params(labelleft=not axes)
        axes.append(ax)
    axes[0].yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes[0].set_ylabel(wrap_task(task, 14), rotation=0, ha="right", va="center")
    return axes
