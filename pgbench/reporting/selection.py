"""The results of the runs that the Python API is given, limited to some methods and tasks."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pgbench.errors import InputError, make_unknown_name_error
from pgbench.experiments.published import PublishedRun
from pgbench.experiments.summaries import Record
from pgbench.reporting.discovery import summarize_by_budget
from pgbench.reporting.results import Results
from pgbench.runs.loading import find_runs
from pgbench.runs.migration import migrate_record
from pgbench.runs.records import Manifests
from pgbench.runs.spec import require_distinct

type Runs = str | Path | PublishedRun | Iterable[Runs]
type Names = str | Iterable[str] | None


class Selection(NamedTuple):
    """The `methods` and `tasks` to keep, in order. None keeps all."""

    methods: Names = None
    tasks: Names = None
    labels: Mapping[str, str] | None = None
    """New names of methods and tasks, by their original names."""


def collect_runs(runs: Runs) -> Manifests:
    """Return the stored and the published runs in `runs`. The key of a published run is no file."""
    sources = _flatten_runs(runs)
    directories = [source for source in sources if not isinstance(source, PublishedRun)]
    return {
        Path(source.experiment, source.record["identity"]): source.record
        for source in sources
        if isinstance(source, PublishedRun)
    } | find_runs(directories, trials=False)


def _flatten_runs(runs: Runs) -> list[str | Path | PublishedRun]:
    if isinstance(runs, str | bytes) or not isinstance(runs, Iterable):
        return [runs]
    return [source for item in runs for source in _flatten_runs(item)]


def load_results(runs: Manifests, selection: Selection) -> Results:
    """Return the results of the selected `runs`, which must have one budget."""
    all_results = load_results_by_budget(runs, selection)
    if selection.methods is None:
        all_results = [
            results for results in all_results if not _is_imported(results)
        ] or all_results
    if len(all_results) > 1:
        budgets = "; ".join(results.name.lower() for results in all_results)
        raise InputError(f"expected runs of one budget; these directories contain {budgets}")
    return all_results[0]


def load_results_by_budget(runs: Manifests, selection: Selection) -> list[Results]:
    """Return the results of the selected `runs` for each budget. There is at least one."""
    summaries = list(summarize_by_budget(runs).values())
    if not summaries:
        raise InputError("these directories contain no ended run")
    known_methods = [method["label"] for summary in summaries for method in summary["methods"]]
    known_tasks = [task for summary in summaries for task in summary["tasks"]]
    methods = _resolve_names("method", selection.methods, known_methods)
    tasks = _resolve_names("task", selection.tasks, known_tasks)
    labels = _resolve_labels(selection.labels or {}, [*known_methods, *known_tasks])
    require_distinct("label", [labels[method] for method in methods])
    require_distinct("label", [labels[task] for task in tasks])

    summaries = [_select_runs(summary, methods, tasks, labels) for summary in summaries]
    selected_runs = [run for summary in summaries for run in summary["runs"]]
    for name, names, key in (("method", methods, "label"), ("task", tasks, "task")):
        present = {run[key] for run in selected_runs}
        absent = [item for item in names if labels[item] not in present]
        if absent and getattr(selection, f"{name}s") is not None:
            raise InputError(f"the {name} {absent[0]!r} has no run in this selection")
    all_results = [Results.from_record(migrate_record(s)) for s in summaries if s["runs"]]
    # Imported runs that exceed the others' budget also have a summary of their own.
    compared_identities = {
        identity
        for results in all_results
        if not _is_imported(results)
        for identity in results.all_runs["identity"]
    }
    return [
        results
        for results in all_results
        if not (_is_imported(results) and compared_identities >= set(results.all_runs["identity"]))
    ]


def _is_imported(results: Results) -> bool:
    return bool(results.all_runs.reindex(columns=["imported"])["imported"].notna().all())


def _resolve_names(kind: str, names: Names, known_names: Collection[str]) -> list[str]:
    if names is None:
        return list(dict.fromkeys(known_names))
    if not (names := [names] if isinstance(names, str) else list(names)):
        raise InputError(f"{kind}s: the list is empty; give at least one value")
    for name in names:
        if name not in known_names:
            raise make_unknown_name_error(kind, name, known_names)
    require_distinct(kind, names)
    return names


def _resolve_labels(labels: Mapping[str, str], known_names: Collection[str]) -> dict[str, str]:
    """Return the new name of each of `known_names`."""
    if not isinstance(labels, Mapping):
        raise InputError("labels must map names to new names, such as {'ppo': 'PPO'}")
    for name, label in labels.items():
        if name not in known_names:
            raise make_unknown_name_error("method or task under labels", name, known_names)
        if not str(label).strip():
            raise InputError(f"labels: the new name of {name!r} is empty")
    return {name: str(labels.get(name, name)) for name in known_names}


def _select_runs(
    summary: Record, methods: list[str], tasks: list[str], labels: Mapping[str, str]
) -> Record:
    """Return `summary` with only `methods` and `tasks`, in that order and renamed by `labels`."""
    runs = [run for run in summary["runs"] if run["label"] in methods and run["task"] in tasks]
    runs.sort(key=lambda run: (methods.index(run["label"]), tasks.index(run["task"])))
    tasks = [task for task in tasks if any(run["task"] == task for run in runs)]
    methods_by_label = {method["label"]: method for method in summary["methods"]}
    random_policy = {run["task"]: run["random_policy"] for run in runs if run.get("random_policy")}
    has_random_policy = len(random_policy) == len(tasks)
    return summary | {
        "tasks": [labels[task] for task in tasks],
        "seeds": sorted({run["seed"] for run in runs}),
        "methods": [
            methods_by_label[label] | {"label": labels[label]}
            for label in dict.fromkeys(run["label"] for run in runs)
        ],
        "runs": [run | {key: labels[run[key]] for key in ("label", "task")} for run in runs],
        "random_policy": {labels[t]: random_policy[t] for t in tasks if has_random_policy},
    }
