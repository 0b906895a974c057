"""The seeds behind each row of a table, so that pooled or incomplete seeds are visible."""

from collections.abc import Sequence

import pandas as pd

from pgbench.reporting.formatting import format_seeds
from pgbench.reporting.results import Results


def describe_seeds_by_task(results: Results) -> dict[tuple[str, str], str]:
    """Return the seed list of each method label and task, naming any incomplete seeds."""
    descriptions = {}
    for (label, task), runs in results.all_runs.groupby(["label", "task"]):
        is_incomplete = runs["status"] == "incomplete"
        description = format_seeds(runs["seed"][~is_incomplete])
        if is_incomplete.any():
            description += f" ({format_seeds(runs['seed'][is_incomplete])} incomplete)"
        descriptions[str(label), str(task)] = description
    return descriptions


def describe_seeds_by_method(results: Results, tasks: Sequence[str]) -> dict[str, str]:
    """Return the seed list of each method on `tasks`, per task if the lists differ."""
    seed_lists = describe_seeds_by_task(results)
    descriptions = {}
    for label in results.methods.index:
        by_task = {task: seed_lists[label, task] for task in tasks if (label, task) in seed_lists}
        if len(set(by_task.values())) == 1:
            descriptions[label] = next(iter(by_task.values()))
        elif by_task:
            descriptions[label] = "; ".join(f"{text} on {task}" for task, text in by_task.items())
    return descriptions


def format_seed_caption(seed_lists: dict[str, str]) -> str:
    """Return a sentence with the seed list that all methods share, or "" if their lists differ."""
    distinct_lists = set(seed_lists.values())
    return f" Every method has {distinct_lists.pop()}." if len(distinct_lists) == 1 else ""


def add_seed_column(cells: pd.DataFrame, seed_lists: dict[str, str]) -> pd.DataFrame:
    """Return `cells`, indexed by method, with a Seeds column unless the caption has the list."""
    if format_seed_caption(seed_lists):
        return cells
    return cells.assign(Seeds=[seed_lists.get(label, "") for label in cells.index])
