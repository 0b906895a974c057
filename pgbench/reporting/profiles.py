"""Performance profiles: the fraction of runs above each score (Agarwal et al. 2021)."""

import functools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, ScalarFormatter

from pgbench.reporting.results import Results
from pgbench.reporting.scores import pool_scores
from pgbench.reporting.statistics import compute_performance_profile
from pgbench.reporting.style import plot_interval_curves, tabulate_estimates

THRESHOLD_COUNT = 81
MIN_THRESHOLD = -0.5
"""The lowest normalized score on the axis, so that one outlier does not compress the rest."""


@functools.lru_cache(maxsize=1)
def build_data(results: Results) -> pd.DataFrame:
    """Return each method's fraction of runs above each threshold, with its interval."""
    scores = pool_scores(results)
    values = np.concatenate(
        [seed_scores for task_scores in scores.final_scores.values() for seed_scores in task_scores]
    )
    low, high = float(values.min()), float(values.max())
    low = max(low, MIN_THRESHOLD) if len(scores.tasks) > 1 else low
    thresholds = np.linspace(low - (0.02 * (high - low) or 1), high, THRESHOLD_COUNT)
    estimates = {
        label: compute_performance_profile(task_scores, thresholds)
        for label, task_scores in scores.final_scores.items()
    }
    return tabulate_estimates(scores.scale_name, thresholds, estimates)


def build_figure(results: Results) -> Figure:
    """Plot the performance profile of each method."""
    rows = build_data(results)
    fig, ax = plot_interval_curves(results, rows, "Performance profiles")
    scores = rows.iloc[:, 1]
    ax.set(xlim=(scores.min(), scores.max()), xlabel=f"{scores.name} τ")
    ax.set(ylim=(-0.02, 1.02), ylabel="fraction of runs above τ")
    ax.xaxis.set(major_locator=AutoLocator(), major_formatter=ScalarFormatter())
    return fig
