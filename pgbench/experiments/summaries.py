"""Assemble an experiment's summary from its runs and measurements, local or published."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pgbench.runs.score_window import ScoreWindow
from pgbench.utils import files
lazy from pgbench.experiments.schema import Experiment
lazy from pgbench.runs.summary import summarize_run

Record = dict[str, Any]
Source = str | Record
"""Either a path relative to the results directory, or a published record."""


def get_summary_path(root: Path, name: str) -> Path:
    return root / "summaries" / f"{name}.json"


def is_published_summary(summary: Record) -> bool:
    """Return whether every run in `summary` is a published one."""
    return all("published" in run for run in summary["runs"])


def make_summary_spec(
    name: str, experiment: Experiment, runs: Sequence[Source], measurements: Sequence[Source]
) -> Record:
    """Return the input of `assemble_summary`, as JSON values.

    `runs` and `measurements` are in the order of `experiment.runs` and `experiment.measurements`.
    """
    labels = [label for label, _ in experiment.runs]
    subjects = [
        (measurement.kind, measurement.runs[0].task) for measurement in experiment.measurements
    ]
    return experiment.describe_for_summary(name) | {
        "trial": None,
        "runs": list(zip(labels, runs, strict=True)),
        "measurements": list(zip(subjects, measurements, strict=True)),
    }


def assemble_summary(root: Path, spec: Record) -> Record:
    """Return `spec` with each source replaced by its data. Paths are relative to `root`."""
    window = ScoreWindow.from_record(spec)
    runs = []
    for label, source in spec["runs"]:
        run = summarize_run(root / source, window) if isinstance(source, str) else source
        runs.append(run | {"label": label})
    random_policy = {}
    measurements: dict[str, list[Record]] = defaultdict(list)
    for (kind, task), source in spec["measurements"]:
        rows = _read_measurement_rows(root, source)
        if kind == "random_policy":
            random_policy[task] = [value for row in rows for value in row["returns"]]
        else:
            measurements[kind] += [{"label": runs[0]["label"]} | row for row in rows]
    return spec | {"runs": runs, "random_policy": random_policy, "measurements": measurements}


def _read_measurement_rows(root: Path, source: Source) -> list[Record]:
    """Return the rows of a measurement. One that failed has no file, and so no rows."""
    if not isinstance(source, str):
        return source["rows"]
    return files.read_json(root / source)["rows"] if (root / source).exists() else []
