"""A run's summary: the few kilobytes that figures, tables and verification read."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgbench.environments.spaces import Array
from pgbench.runs.loading import read_manifest, read_table
from pgbench.runs.records import EVALUATION_POSITIONS
from pgbench.runs.score_window import DEFAULT_WINDOW, ScoreWindow
from pgbench.utils.text import format_count

CURVE_POINTS = 100
DIAGNOSTIC_POINTS = 25
FIRST_UPDATE_COUNT = 3
LAST_EVALUATION = ScoreWindow(returns="evaluation")


def compute_final_score(returns: Array, window: int) -> float | None:
    """Return the mean of the last `window` values of `returns`, or None if it is undefined."""
    score = float(returns[-window:].mean()) if len(returns) else math.nan
    return None if math.isnan(score) else score


def compute_bin_means(
    positions: Array, values: Array, end: int, bins: int, hold_last: bool = True
) -> list[float | None]:
    """Return the means of `values` over `bins` equal intervals of `positions` in (0, `end`].

    An empty bin repeats the previous one. Trailing empty bins do so only with `hold_last`.
    """
    bins = min(bins, end)
    bin_indices = np.minimum((positions * bins - 1) // max(end, 1), bins - 1)
    means = pd.Series(values).groupby(bin_indices).mean().reindex(range(bins))
    return list(map(_round_value, means.ffill(limit_area=None if hold_last else "inside")))


def compute_evaluation_curve(positions: Array, returns: Array, end: int) -> list[float | None]:
    """Return the mean evaluation return at the end of each of the curve's bins of (0, `end`].

    Evaluations rarely coincide with the ends of bins, so the values are linearly interpolated.
    """
    bin_count = min(CURVE_POINTS, end)
    if not len(positions):
        return [None] * bin_count
    means = pd.Series(returns).groupby(np.minimum(positions, end)).mean()
    bin_ends = np.arange(1, bin_count + 1) * end / bin_count
    return list(map(_round_value, np.interp(bin_ends, means.index, means)))


def summarize_evaluations(
    evaluations: pd.DataFrame, window: ScoreWindow, ends: dict[str, int]
) -> dict[str, Any]:
    """Return the final score and the curves of `evaluations`, as `summarize_run` names them."""
    returns = evaluations["episode_return"].to_numpy()
    positions = {
        unit: evaluations[column].to_numpy() for unit, column in EVALUATION_POSITIONS.items()
    }
    curves = {
        unit: {"end": end, "values": compute_evaluation_curve(positions[unit], returns, end)}
        for unit, end in ends.items()
    }
    final = window.select_episodes(evaluations, positions["steps"], ends["steps"])
    return _summarize_final_episodes(final, window) | {"curves": curves}


def _summarize_final_episodes(final: pd.DataFrame, window: ScoreWindow) -> dict[str, Any]:
    return {
        "final_score": compute_final_score(final["episode_return"].to_numpy(), len(final)),
        "final_length": compute_final_score(final["episode_length"].to_numpy(), len(final)),
        "final_window": window.final_episodes or len(final),
    }


def aggregate_by_candidate(episodes: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Return a row per candidate of an evolution strategy, with the means of its `episodes`.

    A candidate plays episodes until they cover `horizon` steps, so a mean over episodes would
    overweight the candidates whose episodes are short.
    """
    candidate_indices, candidate_index, step_count = [], 0, 0
    for length in episodes["episode_length"].tolist():
        candidate_indices.append(candidate_index)
        step_count += length
        if step_count >= horizon:
            candidate_index, step_count = candidate_index + 1, 0
    reductions = {
        name: "mean" if name.startswith("episode_") else "last" for name in episodes.columns
    }
    return episodes.groupby(np.array(candidate_indices)).agg(reductions)


def summarize_first_updates(
    updates: pd.DataFrame, episodes: pd.DataFrame
) -> list[dict[str, float | None]]:
    """Return the first rows of `updates`, each with the mean return of that update's `episodes`."""
    rows = updates.head(FIRST_UPDATE_COUNT)
    mean_returns = episodes.groupby("update")["episode_return"].mean()
    rows = rows.assign(episode_return=rows["updates"].map(mean_returns)).astype(float)
    return [
        {str(name): _round_value(value) for name, value in row.items()}
        for row in rows.to_dict("records")
    ]


def summarize_run(
    run_directory: Path,
    window: ScoreWindow = DEFAULT_WINDOW,
    truncate_to: tuple[int, int] | None = None,
) -> dict[str, Any]:
    """Return the run's manifest with its final score over `window`, curves and diagnostics.

    The score and the curves are of `window.returns`. A run with evaluations also has theirs under
    `evaluation`. `truncate_to` applies to imported runs only. It has the budget and the last step
    of the local runs that they are compared with.
    """
    manifest = read_manifest(run_directory)
    episodes = read_table(run_directory, "episodes", manifest)
    updates = read_table(run_directory, "updates", manifest)
    first_updates = summarize_first_updates(updates, episodes)
    if "imported" in manifest:
        manifest["budget"]["amount"], end = truncate_to or [manifest["budget"]["amount"]] * 2
        episodes = episodes[episodes["step"] <= end]
        manifest["spent"] |= {"steps": end, "episodes": len(episodes)}
    episodes = episodes.assign(number=np.arange(1, len(episodes) + 1))
    is_evolution = manifest["algorithm"] in ("cem", "cma") and "imported" not in manifest
    if is_evolution and not manifest["settings"].get("episodes_per_update"):
        episodes = aggregate_by_candidate(episodes, manifest["settings"]["horizon"])
    returns = episodes["episode_return"].to_numpy()
    unit, amount = manifest["budget"]["unit"], manifest["budget"]["amount"]
    ends = manifest["spent"] | {unit: amount}
    positions = {
        "steps": episodes["step"].to_numpy(),
        "episodes": episodes["number"].to_numpy(),
        "updates": episodes["update"].to_numpy(),
    }
    curves = {
        name: {"end": end, "values": compute_bin_means(positions[name], returns, end, CURVE_POINTS)}
        for name, end in ends.items()
    }
    update_positions = updates[unit].to_numpy()
    diagnostics = {
        name: compute_bin_means(
            update_positions, updates[name].to_numpy(), amount, DIAGNOSTIC_POINTS, hold_last=False
        )
        for name in updates.columns.drop(list(positions))
    }
    final = window.select_episodes(episodes, positions[unit], min(amount, manifest["spent"][unit]))
    summary = manifest | _summarize_final_episodes(final, window)
    summary |= {
        "largest_kl": _round_value(updates["kl"].max()) if "kl" in updates else None,
        "curves": curves,
        "diagnostics": diagnostics,
        "first_updates": first_updates,
    }
    if manifest["settings"].get("evaluation_interval"):
        evaluations = read_table(run_directory, "evaluations", manifest)
        summary["evaluation"] = summarize_evaluations(evaluations, LAST_EVALUATION, ends)
        if window.returns == "evaluation":
            summary |= summarize_evaluations(evaluations, window, ends)
    summary.pop("crc32", None)
    return summary


def format_outcome(summary: dict[str, Any]) -> str:
    """Return one line with the run's final score, or with the reason why it has none."""
    run = f"{summary['algorithm']} on {summary['task']}, seed {summary['seed']}"
    steps, score = format_count(summary["spent"]["steps"], "step"), summary["final_score"]
    if summary["status"] != "finished":
        return f"{run}: {summary['status']} after {steps}: {summary['cause']}"
    note = f"; {summary['cause']}" if summary["cause"] else ""
    if evaluation := summary.get("evaluation"):
        note = f"; {evaluation['final_score']:.1f} in the last evaluation{note}"
    if score is None:
        return f"{run}: no episode ended in {steps}{note}"
    episodes = format_count(min(summary["final_window"], summary["spent"]["episodes"]), "episode")
    return f"{run}: mean return {score:.1f} over the last {episodes} of {steps}{note}"


def _round_value(value: float) -> float | None:
    """Round `value` to five significant digits, or return None if it is not finite."""
    return float(f"{value:.5g}") if math.isfinite(value) else None
