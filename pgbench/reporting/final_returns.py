"""The table of final returns, with a row per method and a column per task."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pgbench.reporting import significance
from pgbench.reporting.formatting import format_number
from pgbench.reporting.results import Results
from pgbench.reporting.seed_lists import (
    add_seed_column,
    describe_seeds_by_method,
    describe_seeds_by_task,
    format_seed_caption,
)
from pgbench.reporting.significance import ALPHA
from pgbench.reporting.statistics import Scores, compute_student_margin, compute_welch_interval
from pgbench.reporting.tables import Table
from pgbench.utils.text import format_count

ScoresByTask = Mapping[str, Mapping[str, Scores]]
"""Final scores by task, and then by method label."""


def build_table(results: Results) -> Table:
    """Return the mean final score of each method on each task, with Student's 95% margin."""
    runs = results.runs.assign(score=results.scores)
    data = runs.groupby(["label", "task"], sort=False, as_index=False).agg(
        mean=("score", lambda scores: scores.mean(skipna=False)),
        margin_95=("score", lambda scores: float(compute_student_margin(scores))),
        seeds=("score", "size"),
        seeds_without_score=("score", lambda scores: scores.isna().sum()),
        seeds_diverged=("status", lambda statuses: (statuses == "diverged").sum()),
        seeds_failed=("status", lambda statuses: (statuses == "failed").sum()),
    )
    keys = pd.MultiIndex.from_frame(data[["label", "task"]])
    comparable_scores = _group_comparable_scores(runs)
    data["winner"] = keys.isin(find_winners(comparable_scores))
    data = data.assign(
        metric=str(results.score_window).replace("training ", ""), **{results.unit: results.amount}
    )
    total_counts = results.all_runs.groupby(["label", "task"]).size()
    data["seeds_incomplete"] = total_counts.reindex(keys).to_numpy() - data["seeds"]
    data["seed_list"] = list(map(describe_seeds_by_task(results).get, keys))

    show_counts = data["seeds"].nunique() > 1
    cells = data.assign(text=data.apply(format_cell, axis=1, show_count=show_counts))
    cells = cells.pivot(index="label", columns="task", values="text")
    cells = cells.reindex(index=results.methods.index, columns=results.tasks).fillna("not run")
    seed_lists = describe_seeds_by_method(results, results.tasks)
    caption = (
        f"Final return, {results.sample_description}. "
        f"A run's score is {results.score_description}.{format_seed_caption(seed_lists)}"
    )
    if data["seeds"].max() > 1:
        caption += " Cells are means over seeds ± Student's 95% margin."
    if show_counts:
        caption += " Parentheses count the seeds."
    caption += _describe_winners(comparable_scores, has_winner=bool(data["winner"].any()))
    if data["seeds_diverged"].any():
        caption += " † counts diverged runs, which are scored on their last episodes."
    if results.random_policy:
        cells.loc["(random policy)"] = results.random_scores.map(format_number)
        episodes = format_count(max(map(len, results.random_policy.values())), "episode")
        caption += f" The random policy is the untrained one, over {episodes}."
    cells = add_seed_column(cells, seed_lists).reset_index(names="Method")
    return Table(caption, cells, data.rename(columns={"label": "method"}))


def find_winners(scores_by_task: ScoresByTask, alpha: float = ALPHA) -> list[tuple[str, str]]:
    """Return the `(label, task)` pairs in which the method significantly beats every other one.

    `alpha` bounds the probability of any false winner, over all tasks.
    """
    leaders, p_values = [], []
    for task, scores in scores_by_task.items():
        leader = max(scores, key=lambda label: scores[label].mean())
        p_value = max(
            _compute_lead_p_value(scores[leader], scores[label])
            for label in scores
            if label != leader
        )
        leaders.append((leader, task))
        p_values.append(p_value)
    adjusted = significance.adjust_hochberg(p_values)
    return [leader for leader, p_value in zip(leaders, adjusted, strict=True) if p_value <= alpha]


def format_cell(row: pd.Series, show_count: bool) -> str:
    all_seeds = format_count(row["seeds"], "seed")
    if row["seeds_failed"]:
        return f"{row['seeds_failed']} of {all_seeds} failed"
    if row["seeds_without_score"]:
        return f"{row['seeds_without_score']} of {all_seeds} ended no episode"
    reference = np.nanmax([abs(row["mean"]), row["margin_95"]])
    text = ("★ " if row["winner"] else "") + format_number(row["mean"], reference)
    if not math.isnan(row["margin_95"]):
        text += f" ± {format_number(row['margin_95'], reference)}"
    if show_count:
        text += f" ({row['seeds']})"
    if row["seeds_diverged"]:
        text += f" †{row['seeds_diverged']}"
    if row["seeds_incomplete"]:
        text += f", {row['seeds_incomplete']} incomplete"
    return text


def _group_comparable_scores(runs: pd.DataFrame) -> ScoresByTask:
    """Return the scores on the tasks that have several methods and no missing score."""
    scores_by_task: dict[str, dict[str, Scores]] = defaultdict(dict)
    for (task, label), scores in runs.groupby(["task", "label"])["score"]:
        scores_by_task[str(task)][str(label)] = scores.to_numpy(float)
    return {
        task: scores
        for task, scores in scores_by_task.items()
        if len(scores) > 1 and np.isfinite(np.concatenate([*scores.values()])).all()
    }


def _compute_lead_p_value(leader_scores: Scores, other_scores: Scores) -> float:
    """Return the permutation p-value, two-sided because the data selected the leader.

    It is 1 unless Welch's interval excludes 0, which guards against unequal variances.
    """
    _, low, _ = compute_welch_interval([(1, leader_scores), (-1, other_scores)])
    if low > 0:
        return 2 * significance.compute_permutation_p_value([leader_scores], [other_scores])
    return 1.0


def _describe_winners(scores_by_task: ScoresByTask, has_winner: bool) -> str:
    """Return the caption's sentence on ★: what it means, or why the seed counts rule it out."""
    if has_winner:
        return (
            " ★ beats each other method on that task, by Welch's interval and a permutation test "
            f"with a {ALPHA:.1%} error rate for the whole table."
        )
    if not scores_by_task:
        return ""
    min_p_value = min(
        significance.compute_min_winner_p_value({label: [x] for label, x in scores.items()})
        for scores in scores_by_task.values()
    )
    if min_p_value > ALPHA:
        return " There are too few seeds for any lead to be significant."
    if min_p_value * len(scores_by_task) > ALPHA:
        return " There are too few seeds for a lead on a single task to be significant."
    return ""
