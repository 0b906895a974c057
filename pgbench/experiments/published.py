"""experiments/published/NAME.json.xz: the summaries of an experiment's runs and measurements.

A published record matches a run by its key. It is retired when its algorithm's revision rises.
"""

import functools
import lzma
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.errors import InputError
from pgbench.experiments import summaries
from pgbench.experiments.looks import LookSchedule
from pgbench.experiments.schema import Experiment, list_builtin_experiments, load_builtin_experiment
from pgbench.experiments.summaries import Record
from pgbench.measurements import Measurement
from pgbench.runs.identity import is_source_verified
from pgbench.runs.migration import migrate_record
from pgbench.runs.spec import RunSpec
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY

PUBLISHED_DIRECTORY = EXPERIMENTS_DIRECTORY / "published"
RUN_KEY_FIELDS = ("algorithm", "task", "seed", "budget", "settings")
MEASUREMENT_KEY_FIELDS = ("kind", "runs", "repeats")


@dataclass(frozen=True)
class PublishedRun:
    """A published run, which the Python API accepts in place of a run directory."""

    experiment: str
    method: str
    task: str
    seed: int
    record: Record = field(repr=False, compare=False)
    """The run's summary, with what its experiment defines about the method and the scores."""


def get_path(name: str) -> Path:
    return PUBLISHED_DIRECTORY / f"{name}.json.xz"


def get_record_key(record: Record) -> str:
    fields = MEASUREMENT_KEY_FIELDS if "kind" in record else RUN_KEY_FIELDS
    return compute_digest({name: record[name] for name in fields})


def get_algorithm(record: Record) -> str:
    """Return the algorithm of a run's or a measurement's record."""
    return (record["runs"][0] if "kind" in record else record)["algorithm"]


def has_current_revision(record: Record) -> bool:
    algorithm = ALGORITHMS.get(get_algorithm(record))
    return algorithm is not None and record["revision"] == algorithm.revision


@functools.cache
def read_records(name: str) -> dict[str, Record]:
    """Return the experiment's published records that are not retired, by key."""
    if not (path := get_path(name)).exists():
        return {}
    try:
        document = files.parse_json(lzma.decompress(path.read_bytes()), path)
    except lzma.LZMAError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    records = map(migrate_record, document["runs"] + document["measurements"])
    return {
        get_record_key(record): record | {"published": True}
        for record in records
        if has_current_revision(record)
    }


def write_records(name: str, records: list[Record]) -> None:
    document: dict[str, list[Record]] = {"runs": [], "measurements": []}
    for record in records:
        fields = {key: value for key, value in record.items() if key != "published"}
        document["measurements" if "kind" in record else "runs"].append(fields)
    content = lzma.compress(files.encode_json(document), preset=9 | lzma.PRESET_EXTREME)
    files.write_atomically(get_path(name), content)
    read_records.cache_clear()


def get_record(spec: RunSpec | Measurement, names: Iterable[str]) -> Record | None:
    """Return the published record of `spec` in the first of these experiments that has one."""
    key = compute_digest(spec.key)
    return next((read_records(name)[key] for name in names if key in read_records(name)), None)


def find_record(spec: RunSpec | Measurement, names: Iterable[str]) -> Record | None:
    """Return a published record to use in place of training, unless its algorithm was edited."""
    record = get_record(spec, names)
    return record if record and is_source_verified(get_algorithm(record)) else None


def list_compatible_experiments(experiment: Experiment) -> list[str]:
    """Return the built-in experiments whose runs are scored on the same window."""
    return [
        name
        for name in list_builtin_experiments()
        if load_builtin_experiment(name).score_window == experiment.score_window
    ]


def load_published_experiment(name: str) -> Experiment:
    """Return the built-in experiment `name`, with the added runs of its published looks."""
    schedule = LookSchedule(load_builtin_experiment(name))
    return schedule.extend_with_complete_looks(lambda run: get_record(run, [name]))


def list_published_runs(name: str) -> list[PublishedRun]:
    """Return the published runs of the built-in experiment `name`, also of incomplete tasks."""
    experiment = load_published_experiment(name)
    methods = {
        method["label"]: method for method in experiment.describe_for_summary(name)["methods"]
    }
    random_policy = {
        measurement.runs[0].task: [value for row in record["rows"] for value in row["returns"]]
        for measurement in experiment.measurements
        if measurement.kind == "random_policy" and (record := get_record(measurement, [name]))
    }
    runs = []
    for label, run in experiment.runs:
        if record := get_record(run, [name]):
            context = {
                "experiment": name,
                "method": methods[label],
                "score_window": experiment.score_window,
                "random_policy": random_policy.get(run.task),
            }
            # As among baselines, the task's id identifies it, whatever its version.
            record = {key: value for key, value in record.items() if key != "task_code"}
            runs.append(PublishedRun(name, label, run.task, run.seed, record | context))
    if not runs:
        raise InputError(f"{name} has no published run; `python -m pgbench run {name}` trains it")
    return runs


def build_summary(name: str) -> Record | None:
    """Return the summary of the experiment's completely published tasks, if there are any."""
    if not (records := read_records(name)):
        return None
    experiment = load_builtin_experiment(name)
    incomplete = {run.task for _, run in experiment.runs if not get_record(run, [name])}
    incomplete |= {m.runs[0].task for m in experiment.measurements if not get_record(m, [name])}
    missing_tasks = [task for task in experiment.tasks if task in incomplete]
    if missing_tasks == experiment.tasks:
        return None
    if missing_tasks:
        experiment = experiment.exclude_tasks(missing_tasks)
    else:
        experiment = load_published_experiment(name)
    runs = [records[compute_digest(run.key)] for _, run in experiment.runs]
    measurements = [records[compute_digest(m.key)] for m in experiment.measurements]
    spec = summaries.make_summary_spec(name, experiment, runs, measurements)
    return summaries.assemble_summary(PUBLISHED_DIRECTORY, spec) | {"lacking": missing_tasks}
