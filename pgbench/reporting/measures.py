"""The named measures that claims and tables use, each with one value per run."""

import gymnasium
import numpy as np
import pandas as pd

import pgbench.environments.trpo_tasks  # noqa: F401 (it registers its tasks)
from pgbench.reporting.results import Results

HEALTHY_REWARD = {
    "Hopper-v5": 1,
    "Walker2d-v5": 1,
    "pgbench/TrpoHopper-v0": 1,
    "pgbench/TrpoWalker-v0": 1,
}
DEFAULT_TIME_LIMIT = 1000
"""That of Gymnasium's locomotion tasks, assumed for a task that is not a registered id."""


def compute_measure(results: Results, measure: str, at: int | None = None) -> pd.Series:
    """Return `measure` for each run, or NaN if the run failed or has no such value.

    `at` is the point of the budget at which the measure `return` reads the learning curve.
    """
    runs = results.runs
    match measure:
        case "return":
            values = get_return_at(results, at) if at else results.scores
        case "normalised score":
            values = normalize_returns(results, results.scores)
        case "mean normalised score":
            values = normalize_returns(results, get_curves(results).mean(axis=1))
        case "largest fall":
            # The curve of a diverged run ends at the random policy's return.
            end = runs["task"].map(results.random_scores).where(runs["status"] == "diverged")
            drawdown = compute_max_drawdown(get_curves(results).assign(end=end))
            values = drawdown / compute_span(results)
        case "forward speed":
            values = compute_forward_speed(runs)
        case "largest KL":
            values = runs["largest_kl"].astype(float)
        case "ms per update":
            values = 1e3 * compute_update_seconds(runs, "updates")
        case "update µs per step":
            values = 1e6 * compute_update_seconds(runs, "steps")
        case _:
            values = pd.Series(np.nan, runs.index)
    return values.where(runs["status"] != "failed")


def compute_span(results: Results) -> pd.Series:
    """Return, for each run, its task's best score minus the random policy's score.

    The span is NaN if no run beats the random policy, because it would invert the scale.
    """
    tasks = results.runs["task"]
    eligible_scores = results.scores.where(results.runs["label"].map(results.methods["sets_scale"]))
    if results.scale_seeds:
        eligible_scores = eligible_scores.where(results.runs["seed"].isin(results.scale_seeds))
    span = eligible_scores.groupby(tasks).transform("max") - tasks.map(results.random_scores)
    return span.where(span > 0)


def normalize_returns(results: Results, returns: pd.Series) -> pd.Series:
    """Scale `returns` per task, without clipping: 0 is the random policy and 1 the best run."""
    return (returns - results.runs["task"].map(results.random_scores)) / compute_span(results)


def get_curves(results: Results) -> pd.DataFrame:
    """Return the learning curves, with a row per run and a column per bin of the budget."""
    return pd.DataFrame(
        [curves[results.unit]["values"] for curves in results.runs["curves"]], dtype=float
    )


def get_return_at(results: Results, at: int) -> pd.Series:
    """Return the value of each learning curve in the bin that contains `at`."""
    curves = get_curves(results)
    return curves.iloc[:, (at * curves.shape[1] - 1) // results.amount]


def compute_max_drawdown(curves: pd.DataFrame) -> pd.Series:
    """Return the largest drop of each row of `curves` below its running maximum."""
    return (curves.cummax(axis=1) - curves).max(axis=1)


def compute_forward_speed(runs: pd.DataFrame) -> pd.Series:
    """Return meters per second over the whole time limit, so that falling early scores low.

    A step's reward is the velocity plus the healthy reward minus a control cost. Only the healthy
    reward is removed.
    """
    healthy_return = runs["task"].map(HEALTHY_REWARD).fillna(0) * runs["final_length"].astype(float)
    return (runs["final_score"] - healthy_return) / runs["task"].map(get_time_limit)


def get_time_limit(task: str) -> int:
    """Return the maximum episode length with which `task` is registered."""
    spec = gymnasium.registry.get(task)
    return (spec and spec.max_episode_steps) or DEFAULT_TIME_LIMIT


def compute_update_seconds(runs: pd.DataFrame, unit: str) -> pd.Series:
    """Return each run's time in updates, divided by the amount of `unit` that it spent."""
    seconds = runs["seconds"].map(lambda timings: timings.get("update", np.nan))
    return seconds / runs["spent"].map(lambda spent: spent[unit] or np.nan)
