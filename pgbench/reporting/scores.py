"""Scores that can be pooled over tasks: the same tasks for every method, on one scale."""

import functools
from typing import NamedTuple

import pandas as pd

from pgbench.errors import InputError
from pgbench.reporting import measures
from pgbench.reporting.results import Results
from pgbench.reporting.statistics import Scores

NO_POOLED_TASK = (
    "No task has a score from every run of every method, so none are pooled. "
    "Different versions of a task count as different tasks."
)


class IncomparableError(InputError):
    """A figure or table has nothing to compare. Its files then contain the message."""


class PooledScores(NamedTuple):
    tasks: list[str]
    final_scores: dict[str, list[Scores]]
    """By method label, an array of shape (seed_count,) per task."""
    curves: dict[str, list[Scores]]
    """By method label, an array of shape (point_count, seed_count) per task."""
    scale_name: str
    caption: str
    is_complete: bool
    """Whether every method and some version of every task are included."""


class Scale(NamedTuple):
    """The normalization (score − offset) / span, with a value per run or one for all runs."""

    offset: pd.Series | float
    span: pd.Series | float
    name: str
    description: str


@functools.lru_cache(maxsize=1)
def pool_scores(results: Results) -> PooledScores:
    """Return the normalized scores on the tasks where every run of every method has a score."""
    runs, labels = results.runs, results.methods.index
    is_scored = results.scores.notna().groupby([runs["label"], runs["task"]]).all()
    coverage = is_scored.unstack(fill_value=False).reindex(index=labels, columns=results.tasks)
    coverage = coverage[coverage.any(axis=1)]
    if coverage.empty or not coverage.all().any():
        raise IncomparableError(NO_POOLED_TASK)
    # Runs with one seed on two versions of a task are not independent, so only the last is pooled.
    base_tasks = dict(zip(runs["task"], runs.get("base_task", runs["task"]), strict=True))
    latest_versions = {base_tasks[task]: task for task in coverage.columns[coverage.all()]}
    tasks = list(latest_versions.values())
    omitted_tasks = sorted({*results.tasks} - {*tasks})
    other_versions = [task for task in omitted_tasks if base_tasks[task] in latest_versions]
    unscored = [*labels.difference(coverage.index)]
    unscored += [task for task in omitted_tasks if task not in other_versions]

    curves = measures.get_curves(results)
    scale = _compute_scale(results, curves, tasks)
    scores = (results.scores - scale.offset) / scale.span
    curves = curves.sub(scale.offset, axis=0).div(scale.span, axis=0)
    caption = (
        f"{', '.join(tasks)}; {results.sample_description}. "
        f"A run's score is {results.score_description}{scale.description}."
    )
    if unscored:
        caption += f" Omitted because scores are missing: {'; '.join(unscored)}."
    if other_versions:
        caption += f" Omitted as another version of a pooled task: {'; '.join(other_versions)}."
    row_indices = runs.groupby(["label", "task"]).groups
    task_rows = {label: [row_indices[label, task] for task in tasks] for label in coverage.index}
    return PooledScores(
        tasks,
        {label: [scores[rows].to_numpy() for rows in task_rows[label]] for label in task_rows},
        {
            label: [curves.loc[rows].to_numpy().T for rows in task_rows[label]]
            for label in task_rows
        },
        scale.name,
        caption,
        is_complete=not unscored,
    )


def _compute_scale(results: Results, curves: pd.DataFrame, tasks: list[str]) -> Scale:
    """Return the identity for one task, and otherwise a scale from 0 to 1 on each of `tasks`."""
    if len(tasks) == 1:
        return Scale(0, 1, "return", "")
    run_tasks = results.runs["task"]
    if (
        results.random_policy
        and (span := measures.compute_span(results))[run_tasks.isin(tasks)].notna().all()
    ):
        offset, zero_description = run_tasks.map(results.random_scores), "the random policy"
        best_run = results.best_run_description
    else:
        initial_return = curves.bfill(axis=1).iloc[:, 0].groupby(run_tasks).transform("median")
        offset = results.scores.groupby(run_tasks).transform("min").clip(upper=initial_return)
        span = (results.scores.groupby(run_tasks).transform("max") - offset).replace(0, 1)
        zero_description = "the median start of training (or the worst run, if lower)"
        best_run = "best run"
    description = f", scaled per task from 0 for {zero_description} to 1 for the {best_run}"
    return Scale(offset, span, "normalised score", description)  # The name is a stored value.
