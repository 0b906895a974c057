"""The papers' own curves, from experiments/papers/, and the agreement of replicated curves."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgbench.reporting import measures
from pgbench.reporting.results import Results
from pgbench.reporting.style import get_bin_edges
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY

MATCH_THRESHOLD = 0.15
TRPO_SMOOTHING_SPAN = 10
"""The TRPO paper's curves appear to be exponential averages with this span, in updates."""
TRPO_PANELS = {
    "pgbench/TrpoCartPole-v0": "Cartpole",
    "pgbench/TrpoSwimmer-v0": "Swimmer",
    "pgbench/TrpoHopper-v0": "Hopper",
    "pgbench/TrpoWalker-v0": "Walker",
}
STAND_IN_TASKS = ("pgbench/TrpoHopper-v0", "pgbench/TrpoWalker-v0")


class Panel(NamedTuple):
    """One task's curves in the paper's units, indexed by the budget spent."""

    task: str
    title: str
    y_label: str
    seed_curves: dict[str, pd.DataFrame]
    """A column per seed, by the label of each method that has no failed run."""
    paper_curves: pd.DataFrame
    """A column per method. It is empty unless the paper has this task and this budget."""


@functools.cache
def read_paper_data(name: str) -> pd.DataFrame:
    return pd.read_csv(EXPERIMENTS_DIRECTORY / "papers" / f"{name}.csv", comment="#")


def get_paper_curves(task: str, unit: str, amount: int) -> pd.DataFrame:
    """Return the curves of `task` in TRPO's Figure 4 or PPO's Figure 3, if it has that budget."""
    if task in TRPO_PANELS:
        rows, panel, paper_unit = read_paper_data("trpo_figure4"), TRPO_PANELS[task], "updates"
        # The paper's iteration 0 holds the episodes that the first update learns from.
        rows = rows.assign(x=rows["iteration"] + 1, y=rows["reward_per_step"])
        # Its natural-gradient curve on Walker is a copy of the one on Hopper.
        rows = rows[(rows["task"] != "Walker") | (rows["method"] != "Natural gradient")]
    else:
        rows, panel, paper_unit = read_paper_data("ppo_figure3"), task.rpartition("-")[0], "steps"
        rows = rows.assign(x=rows["step"], y=rows["episode_return"])
    rows = rows[rows["task"] == panel]
    if (unit, amount) != (paper_unit, rows["x"].max()):
        return pd.DataFrame()
    return rows.pivot(index="x", columns="method", values="y")


def smooth_curves(curves: pd.DataFrame, updates_per_row: float) -> pd.DataFrame:
    """Return exponential averages of the columns, with a span of `TRPO_SMOOTHING_SPAN` updates."""
    decay_per_update = 1 - 2 / (TRPO_SMOOTHING_SPAN + 1)
    return curves.ewm(alpha=1 - decay_per_update**updates_per_row).mean()


def build_panel(results: Results, task: str) -> Panel:
    """Return the curves of `task`: on a task of the TRPO paper, as smoothed reward per step."""
    curves = measures.get_curves(results).T
    curves.index = pd.Index(get_bin_edges(results, len(curves)))
    title, y_label = task, "episode return"
    if task in TRPO_PANELS:
        title = TRPO_PANELS[task] + (" (stand-in)" if task in STAND_IN_TASKS else "")
        curves, y_label = curves / measures.get_time_limit(task), "reward per step"
        if results.unit == "updates":
            curves = smooth_curves(curves, results.amount / len(curves))
    seed_curves = {
        str(label): curves[runs.index].set_axis(runs["seed"], axis=1)
        for label, runs in results.runs[results.runs["task"] == task].groupby("label", sort=False)
        if (runs["status"] != "failed").all()
    }
    paper_curves = get_paper_curves(task, results.unit, results.amount)
    return Panel(task, title, y_label, seed_curves, paper_curves)


def compute_agreement(curve: pd.Series, paper_curve: pd.Series, panel_range: float) -> float:
    """Return the mean absolute difference at the paper's points, as a fraction of `panel_range`."""
    if (curve := curve.dropna()).empty:
        return np.nan
    values = np.interp(paper_curve.index, curve.index, curve)
    return float((paper_curve - values).abs().mean() / panel_range)
