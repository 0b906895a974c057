"""Convert a run's tables to the rows of a W&B history."""

import numpy as np
import pandas as pd

from pgbench.runs.spec import UNITS, Budget

MAX_ROW_COUNT = 1000
HistoryRow = dict[str, float]


def compute_history(
    episodes: pd.DataFrame, updates: pd.DataFrame, budget: Budget
) -> list[HistoryRow]:
    """Return one row per update, or per thousandth of `budget`, under CleanRL's metric names."""
    bin_indices = (updates[budget.unit] * MAX_ROW_COUNT - 1) // budget.amount
    bin_indices = bin_indices.clip(upper=MAX_ROW_COUNT - 1)
    update_bins = updates.groupby(bin_indices)
    episode_means = episodes.groupby((episodes["update"] - 1).map(bin_indices)).mean()
    history = update_bins.mean().drop(columns=list(UNITS)).add_prefix("losses/")
    history["global_step"] = update_bins["steps"].max()
    history["charts/episodic_return"] = episode_means["episode_return"]
    history["charts/episodic_length"] = episode_means["episode_length"]
    return [
        {str(metric): value for metric, value in row.items() if np.isfinite(value)}
        for row in history.to_dict("records")
    ]
