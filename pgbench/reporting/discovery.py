"""Summaries of the runs in a directory: one per budget, so that no table mixes budgets."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.errors import InputError
from pgbench.experiments import outputs
from pgbench.experiments.summaries import Record
from pgbench.plugins.signatures import PLUGIN_KINDS
from pgbench.runs.imported import (
    FULL_LENGTH_FRACTION,
    find_short_runs,
    group_imported_runs,
    select_full_length,
)
from pgbench.runs.labels import TaskVersions, format_budget, make_labels, number_task_versions
from pgbench.runs.records import Manifests
from pgbench.runs.score_window import DEFAULT_WINDOW, ScoreWindow
from pgbench.runs.spec import Budget
from pgbench.runs.summary import summarize_run
from pgbench.utils.text import format_count


def summarize_by_budget(
    runs: Manifests, reported_identities: Collection[str] = ()
) -> dict[str, Record]:
    """Return a summary per budget of `runs`, by output name.

    A task is omitted if all of its runs are in `reported_identities`, the runs that an experiment
    already reports. `runs` may include the records of published runs.
    """
    task_versions = number_task_versions(list(runs.values()))
    short_runs = find_short_runs(runs)
    records = {}
    for budget, group in sorted(_group_by_budget(runs).items()):
        group = _qualify_tasks(group, task_versions)
        tasks = {
            run["task"] for run in group.values() if run["identity"] not in reported_identities
        }
        if selected := {path: run for path, run in group.items() if run["task"] in tasks}:
            name = f"runs.{budget.amount}.{budget.unit}"
            records[name] = _build_summary(budget, selected, short_runs)
    return records


def _group_by_budget(runs: Manifests) -> dict[Budget, Manifests]:
    """Group `runs` by budget. An imported method joins every budget on its task that it covers."""
    groups: dict[Budget, Manifests] = defaultdict(dict)
    for directory, run in runs.items():
        if "imported" not in run:
            groups[Budget(**run["budget"])][directory] = run

    for seeds in sorted(group_imported_runs(runs), key=_get_common_length):
        task, length = next(iter(seeds.values()))["task"], _get_common_length(seeds)
        covered = [budget for budget in groups if _covers_budget(seeds, budget)]
        full_length = [
            budget for budget in covered if budget.amount >= FULL_LENGTH_FRACTION * length
        ]
        budgets = [
            budget
            for budget in covered
            if any(run["task"] == task for run in groups[budget].values())
        ]
        if not set(full_length) & set(budgets):
            budgets.append(max(full_length, default=Budget("steps", length)))
        for budget in budgets:
            groups[budget] |= seeds
    return groups


def _get_common_length(seeds: Manifests) -> int:
    """Return the last step that all full-length `seeds` logged."""
    return min(run["budget"]["amount"] for run in select_full_length(seeds).values())


def _covers_budget(seeds: Manifests, budget: Budget) -> bool:
    """Return whether all full-length `seeds` reach `budget`, with several rows before it."""
    runs = select_full_length(seeds).values()
    row_spacing = max(run["spent"]["steps"] // run["spent"]["episodes"] for run in runs)
    min_steps = max(2 * row_spacing, *(run["imported"]["first"] for run in runs))
    max_steps = min(run["imported"]["reach"] for run in runs)
    return budget.unit == "steps" and min_steps <= budget.amount <= max_steps


def _qualify_tasks(runs: Manifests, task_versions: TaskVersions) -> Manifests:
    """Return `runs` with the version number in the name of each task that has several versions.

    An imported run records no version. It joins the latest version of a Gymnasium task, whose id
    fixes its definition, but none of the versions of a user's `module:Name` task.
    """
    latest_versions: dict[str, int] = {}
    for run in runs.values():
        if version := task_versions.get((run["task"], run.get("task_code"))):
            latest_versions[run["task"]] = max(version, latest_versions.get(run["task"], 0))

    def qualify_task(run: Record) -> Record:
        task = run["task"]
        if task not in latest_versions:
            return run | {"base_task": task, "task_version": 0}
        version = task_versions.get((task, run.get("task_code")))
        if version is None and ":" not in task:
            version = latest_versions[task]
        name = f"{task} (version {version or 'unknown'})"
        return run | {"task": name, "base_task": task, "task_version": version or 0}

    return {directory: qualify_task(run) for directory, run in runs.items()}


def _build_summary(budget: Budget, runs: Manifests, short_runs: Collection[Path]) -> Record:
    """Return the summary of `runs`. Any of `short_runs` that ends before `budget` is incomplete."""
    runs = dict(sorted(runs.items(), key=lambda item: _get_sort_key(item[1])))
    manifests = list(runs.values())
    # A local run completes the update that exhausts its budget, so imported runs may go as far.
    spent_steps = defaultdict(list)
    for run in manifests:
        if "imported" not in run and run["status"] == "finished":
            spent_steps[run["task"]].append(run["spent"]["steps"])

    window = _get_score_window(manifests)
    summaries, methods, settings = [], {}, {}
    for (directory, run), label in zip(runs.items(), make_labels(manifests), strict=True):
        if "published" in run:
            summaries.append(run | {"label": label})
            methods[label] = run["method"] | {"label": label}
            continue
        last_step = min(spent_steps[run["task"]], default=budget.amount)
        summary = summarize_run(directory, window, truncate_to=(budget.amount, last_step))
        if directory in short_runs and run["budget"]["amount"] < budget.amount:
            summary = _mark_incomplete(summary, run["budget"]["amount"])
        summary |= {"label": label, "task": run["task"], "base_task": run["base_task"]}
        summaries.append(summary)
        family = " ".join([run["algorithm"], *filter(None, map(run["settings"].get, PLUGIN_KINDS))])
        family += "".join(re.findall(r", version \d+$", label))
        methods[label] = {"label": label, "algorithm": run["algorithm"], "family": family}
        settings[label] = run["settings"]
    _mark_sweeps([methods[label] for label in settings], settings)

    task_order = {run["task"]: (run["base_task"], run["task_version"]) for run in manifests}
    tasks = sorted(task_order, key=task_order.__getitem__)
    has_sweep = any(method["swept"] for method in methods.values())
    return {
        "title": f"Runs of {format_budget(*budget)}",
        "description": _describe_runs(budget, manifests),
        "trial": None,
        **window._asdict(),
        "tasks": tasks,
        "seeds": sorted({run["seed"] for run in manifests}),
        "budget": budget._asdict(),
        "methods": [method | {"paper": None} for method in methods.values()],
        "show": outputs.get_default_outputs(len(methods), len(tasks), has_sweep),
        "runs": summaries,
        "random_policy": {},
    }


def _get_score_window(runs: list[Record]) -> ScoreWindow:
    """Return the window of the published ones among `runs`, whose scores cannot be recomputed."""
    experiments = {run["score_window"]: run["experiment"] for run in runs if "published" in run}
    if len(experiments) > 1:
        windows = "; ".join(f"{name} on the {window}" for window, name in experiments.items())
        raise InputError(f"these published runs are scored differently: {windows}")
    return next(iter(experiments), DEFAULT_WINDOW)


def _get_sort_key(run: Record) -> tuple[Any, ...]:
    """Sort published runs first, then built-in algorithms, plug-ins and imported methods."""
    if "published" in run:
        return ()
    has_plugin = any(kind in run["settings"] for kind in PLUGIN_KINDS)
    algorithm_index = [*ALGORITHMS, run["algorithm"]].index(run["algorithm"])
    is_imported = algorithm_index == len(ALGORITHMS)
    return is_imported, has_plugin, algorithm_index, run["ended"], run["seed"]


def _mark_incomplete(summary: Record, last_step: int) -> Record:
    """Return `summary` without a final score, and with a curve that ends at `last_step`."""
    curve = summary["curves"]["steps"]
    bin_count = math.ceil(last_step * len(curve["values"]) / curve["end"])
    values = [value if index < bin_count else None for index, value in enumerate(curve["values"])]
    return summary | {
        "status": "incomplete",
        "cause": f"its log ends before {format_count(curve['end'], 'step')}, so it has no score",
        "spent": summary["spent"] | {"steps": last_step},
        "final_score": None,
        "final_length": None,
        "curves": summary["curves"] | {"steps": curve | {"values": values}},
    }


def _describe_runs(budget: Budget, runs: list[Record]) -> str:
    """Return the section's notes on imported runs and task versions."""
    truncated = dict.fromkeys(
        f"{run['algorithm']} on {run['task']}"
        for run in runs
        if FULL_LENGTH_FRACTION * run["budget"]["amount"] > budget.amount
    )
    notes = []
    if all("imported" in run for run in runs):
        notes.append("To compare with these, train with as many steps as they have, or fewer.")
    if truncated:
        notes.append(f"These logs are longer, and are truncated: {'; '.join(truncated)}.")
    if any(run["task_version"] for run in runs):
        notes.append("A task changed between runs. Its versions are numbered from the oldest.")
    return " ".join(notes)


def _mark_sweeps(methods: list[Record], settings: dict[str, Record]) -> None:
    """Set each method's `swept` to the `settings` that have several values within its family."""
    values = defaultdict(set)
    for method in methods:
        for name, value in settings[method["label"]].items():
            values[method["family"], name].add(str(value))
    for method in methods:
        method["swept"] = {
            name: value
            for name, value in settings[method["label"]].items()
            if len(values[method["family"], name]) > 1
        }
