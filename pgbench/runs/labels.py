"""Labels for runs that no experiment names. Only the seeds of one method share a label."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.plugins.signatures import PLUGIN_KINDS
from pgbench.utils.text import format_count, format_settings

Manifest = dict[str, Any]
TaskVersions = dict[tuple[str, str | None], int]
"""Version numbers by task and `task_code`."""
MAX_SOLE_OVERRIDES = 3
"""If an algorithm's only variant overrides more settings, its label names only its plug-ins."""
SIGNIFICANT_DIGITS = 3


class Variant(NamedTuple):
    """An algorithm with a value for each of its settings."""

    algorithm: str
    settings: Mapping[str, Any]


def make_labels(runs: Sequence[Manifest]) -> list[str]:
    """Return a label per run: its algorithm, overrides, and any ambiguous budget or version.

    A published run has the label of its experiment.
    """
    variants = {str(v): v for v in (Variant(run["algorithm"], run["settings"]) for run in runs)}
    own_runs = [run for run in runs if "experiment" not in run]
    own_labels = _label_own_runs(own_runs, list(variants.values()))
    published_runs = [run for run in runs if "experiment" in run]
    labels = {
        False: iter(own_labels),
        True: iter(_label_published_runs(published_runs, set(own_labels))),
    }
    return [next(labels["experiment" in run]) for run in runs]


def find_common_settings(algorithm: str, variants: Sequence[Variant]) -> set[str]:
    """Return the settings that do not distinguish the `variants` of `algorithm` from each other.

    If `algorithm` has one variant, these are the settings that all `variants` agree on. Plug-ins
    are never included, and neither is anything if there is nothing to compare with.
    """
    rivals = [variant for variant in variants if variant.algorithm == algorithm]
    first, *others = [variant.settings for variant in (rivals if len(rivals) > 1 else variants)]
    return {
        name
        for name in first.keys() - PLUGIN_KINDS
        if others and all(other.get(name, ...) == first[name] for other in others)
    }


def choose_precisions(variants: Sequence[Variant]) -> dict[str, int]:
    """Return the significant digits of each float setting: three, or more to tell values apart.

    No value is rounded to 1 either, because `gamma=1` and `gamma=0.9999` are different problems.
    """
    values: dict[str, set[float]] = defaultdict(lambda: {1.0})
    for variant in variants:
        for name, value in variant.settings.items():
            if isinstance(value, float):
                values[name].add(value)
    return {
        name: next(
            digits
            for digits in itertools.count(SIGNIFICANT_DIGITS)
            if digits == 17 or len({f"{value:.{digits}g}" for value in group}) == len(group)
        )
        for name, group in values.items()
    }


def round_settings(settings: Mapping[str, Any], precisions: Mapping[str, int]) -> dict[str, Any]:
    """Round each float in `settings` to its number of significant digits in `precisions`."""
    return {
        name: float(f"{value:.{precisions[name]}g}") if isinstance(value, float) else value
        for name, value in settings.items()
    }


def _label_published_runs(runs: Sequence[Manifest], own_labels: set[str]) -> list[str]:
    """Return each run's label in its experiment, with its origin if that label is ambiguous."""
    experiments = defaultdict(set)
    for run in runs:
        experiments[run["method"]["label"], run["task"]].add(run["experiment"])
    shared_labels = {label for (label, _), names in experiments.items() if len(names) > 1}
    labels = []
    for run in runs:
        label = run["method"]["label"]
        if label in shared_labels:
            label += f" ({run['experiment']})"
        labels.append(f"{label} (published)" if label in own_labels else label)
    return labels


def _label_own_runs(runs: Sequence[Manifest], variants: Sequence[Variant]) -> list[str]:
    """Label the trained or imported `runs`, which are compared with all of `variants`."""
    precisions = choose_precisions(variants)
    variant_counts = Counter(variant.algorithm for variant in variants)
    trained_variants = [variant for variant in variants if variant.settings]
    common_settings = {
        algorithm: find_common_settings(algorithm, trained_variants or variants)
        for algorithm in variant_counts
    }
    labels = []
    for run in runs:
        algorithm, overrides = run["algorithm"], _get_overrides(run)
        omitted = common_settings[algorithm]
        if variant_counts[algorithm] == 1 and len(overrides) > MAX_SOLE_OVERRIDES:
            omitted = overrides.keys() - PLUGIN_KINDS
        overrides = {name: value for name, value in overrides.items() if name not in omitted}
        label = f"{algorithm} {format_settings(round_settings(overrides, precisions))}".strip()
        labels.append(f"{label} (imported)" if "imported" in run else label)
    labels = _apply_user_labels(labels, runs, precisions)
    labels = _append_code_versions(_append_budgets(labels, runs), runs)
    task_versions = number_task_versions(runs)
    return [
        f"{label}, task version {version}"
        if (version := task_versions.get((run["task"], run.get("task_code"))))
        else label
        for label, run in zip(labels, runs, strict=True)
    ]


def number_task_versions(runs: Sequence[Manifest]) -> TaskVersions:
    """Number the versions of each task that has several among `runs`, from 1 for the oldest."""
    task_codes: dict[str, dict[str, None]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: (run["ended"], run["identity"])):
        if "task_code" in run:
            task_codes[run["task"]][run["task_code"]] = None
    return {
        (task, code): version
        for task, codes in task_codes.items()
        if len(codes) > 1
        for version, code in enumerate(codes, 1)
    }


def format_budget(unit: str, amount: int) -> str:
    """Format a budget, such as "1 update" or "1,000 steps"."""
    return format_count(amount, unit.removesuffix("s"))


def _get_overrides(run: Manifest) -> dict[str, Any]:
    defaults, settings = _get_defaults(run["algorithm"]), run["settings"]
    names = sorted(settings, key=lambda name: name not in PLUGIN_KINDS)
    return {name: settings[name] for name in names if settings[name] != defaults.get(name, ...)}


@functools.cache
def _get_defaults(algorithm: str) -> dict[str, Any]:
    return ALGORITHMS[algorithm].settings_class().to_key() if algorithm in ALGORITHMS else {}


def _apply_user_labels(
    labels: list[str], runs: Sequence[Manifest], precisions: Mapping[str, int]
) -> list[str]:
    """Substitute the labels of `train --label`, with the values in which their runs differ.

    A run without one takes the label of another seed or task of the same method.
    """
    values = [{"algorithm": run["algorithm"], **_get_overrides(run)} for run in runs]
    methods = [
        str((run_values, run.get("code"), run.get("parts_code")))
        for run, run_values in zip(runs, values, strict=True)
    ]
    inherited = {
        method: run["user_label"]
        for run, method in zip(runs, methods, strict=True)
        if "user_label" in run
    }
    user_labels = [
        run.get("user_label") or inherited.get(method)
        for run, method in zip(runs, methods, strict=True)
    ]
    first_values: dict[tuple[str, str], dict[str, Any]] = {}
    varied_names: dict[str, set[str]] = defaultdict(set)
    for run, label, user_label, run_values in zip(runs, labels, user_labels, values, strict=True):
        first = first_values.setdefault((user_label or label, run["task"]), run_values)
        varied_names[user_label or label].update(
            name for name in first | run_values if first.get(name, ...) != run_values.get(name, ...)
        )

    def format_user_label(user_label: str, run: Manifest) -> str:
        run_values = {"algorithm": run["algorithm"], **run["settings"]}
        varied = {name: run_values[name] for name in run_values if name in varied_names[user_label]}
        return f"{user_label} {format_settings(round_settings(varied, precisions))}".strip()

    return [
        format_user_label(user_label, run) if user_label else label
        for run, label, user_label in zip(runs, labels, user_labels, strict=True)
    ]


def _append_budgets(labels: list[str], runs: Sequence[Manifest]) -> list[str]:
    """Append the budget to each label that has several budgets on one task."""
    budgets = defaultdict(set)
    for label, run in zip(labels, runs, strict=True):
        if "imported" not in run:
            budgets[label, run["task"]].add(format_budget(**run["budget"]))
    return [
        f"{label}, {format_budget(**run['budget'])}"
        if len(budgets[label, run["task"]]) > 1
        else label
        for label, run in zip(labels, runs, strict=True)
    ]


def _append_code_versions(labels: list[str], runs: Sequence[Manifest]) -> list[str]:
    """Append a version number, from 1 for the oldest, to each label that has several versions."""
    numbers: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)

    def assign_number(group: Hashable, value: Hashable) -> int:
        return numbers[group].setdefault(value, len(numbers[group]) + 1)

    versions = {}
    for index in sorted(range(len(runs)), key=lambda index: runs[index]["ended"]):
        label, run = labels[index], runs[index]
        code = run.get("code"), run.get("parts_code"), run.get("initial_policy_hash")
        # Two runs that differ only in their identity are never counted as two seeds.
        key = label, run["task"], run.get("task_code"), run["seed"], code
        versions[index] = assign_number(label, (code, assign_number(key, run["identity"])))
    return [
        f"{label}, version {versions[index]}" if len(numbers[label]) > 1 else label
        for index, label in enumerate(labels)
    ]
