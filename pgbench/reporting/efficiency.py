"""Sample efficiency: the interquartile mean over tasks, along the budget (Agarwal et al. 2021)."""

import functools

import pandas as pd
from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.scores import pool_scores
from pgbench.reporting.statistics import compute_interquartile_mean, compute_stratified_interval
from pgbench.reporting.style import get_bin_edges, plot_interval_curves, tabulate_estimates

POINT_COUNT = 20


@functools.lru_cache(maxsize=1)
def build_data(results: Results) -> pd.DataFrame:
    """Return each method's IQM and its interval at about `POINT_COUNT` points of the budget."""
    pooled_scores = pool_scores(results)
    point_count = len(next(iter(pooled_scores.curves.values()))[0])
    stride = max(1, point_count // POINT_COUNT)
    point_slice = slice((point_count - 1) % stride, None, stride)
    estimates = {
        label: compute_stratified_interval(
            [curves[point_slice] for curves in task_curves], compute_interquartile_mean
        )
        for label, task_curves in pooled_scores.curves.items()
    }
    return tabulate_estimates(
        results.unit, get_bin_edges(results, point_count)[point_slice], estimates
    )


def build_figure(results: Results) -> Figure:
    """Plot the IQM of each method against the budget."""
    fig, ax = plot_interval_curves(results, build_data(results), "Sample efficiency")
    ax.set_ylabel(f"IQM of {pool_scores(results).scale_name}")
    return fig
