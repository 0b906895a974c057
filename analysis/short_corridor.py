"""Sutton and Barto's example 13.1, and their Figures 13.1 and 13.2."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pgbench.reporting import measures
from pgbench.reporting.curves import build_data  # noqa: F401 (its data is the learning curves)
from pgbench.reporting.results import Results
from pgbench.reporting.style import create_figure, get_bin_edges, get_line_styles, plot_mean_band

OPTIMAL_PROBABILITY = 2 - np.sqrt(2)
STUCK_RETURN = -900
"""A run with a lower final score is stuck at the time limit of 1000 steps."""


def compute_start_value(p: NDArray[np.float64] | float) -> NDArray[np.float64] | float:
    """Return the value of the start state if the policy moves right with probability `p`."""
    return -2 * (2 - p) / (p * (1 - p))


def build_figure(results: Results) -> Figure:
    """Plot the exact value, and the learning curves by step size and with a baseline."""
    fig = create_figure(
        results, f"{results.sample_description}: mean and Student's 95% interval", (12, 4.1)
    )
    value_ax, step_size_ax, baseline_ax = fig.subplots(1, 3, sharey=True)
    p = np.linspace(0.03, 0.985, 300)
    value_ax.plot(p, compute_start_value(p), color="0.1")
    for point, text in ((0.05, "start"), (OPTIMAL_PROBABILITY, "best: p = 0.586, v = −11.66")):
        value_ax.plot(point, compute_start_value(point), "o", color="0.1")
        value_ax.annotate(
            text,
            (point, compute_start_value(point)),
            (0, 6) if point == OPTIMAL_PROBABILITY else (20, 0),
            textcoords="offset points",
            ha="center",
        )
    value_ax.set(title="Example 13.1", xlabel="probability of right", xlim=(0, 1))
    value_ax.set(ylim=(-92, -3), ylabel="return from the start")

    curves, algorithms = measures.get_curves(results), results.methods["algorithm"]
    step_size_labels = algorithms.index[algorithms == algorithms.iloc[0]]
    best_label = (
        results.scores.groupby(results.runs["label"])
        .mean()[step_size_labels]
        .fillna(-np.inf)
        .idxmax()
    )
    for label, line_style in get_line_styles(results).items():
        is_method = results.runs["label"] == label
        stuck_fraction = (results.scores[is_method] < STUCK_RETURN).mean()
        style = {
            "color": line_style["color"],
            "label": f"{label}; {stuck_fraction:.0%} stuck",
        }
        for ax, is_plotted in (
            (step_size_ax, label in step_size_labels),
            (baseline_ax, label == best_label or label not in step_size_labels),
        ):
            if is_plotted:
                plot_mean_band(
                    ax,
                    get_bin_edges(results, curves.shape[1]),
                    curves[is_method],
                    style,
                    opacity=0.08,
                )
    for ax, title in (
        (step_size_ax, "Figure 13.1: step sizes"),
        (baseline_ax, "Figure 13.2: a baseline"),
    ):
        ax.axhline(float(compute_start_value(OPTIMAL_PROBABILITY)), color="0.4", ls=":")
        ax.set(title=title, xlabel=results.unit, xlim=(0, results.amount))
        ax.legend(frameon=False, loc="lower right")
    return fig
