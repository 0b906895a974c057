"""`python -m pgbench import`: store other tools' logs as runs."""

import re
import sys
from contextlib import suppress
from pathlib import Path

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.environments.task_names import parse_task
from pgbench.environments.tasks import inspect_task, normalize_task_name
from pgbench.errors import InputError
from pgbench.importers.directories import read_runs
from pgbench.importers.logged_run import LoggedRun, ReadOptions
from pgbench.importers.storage import store_runs

MAX_LABEL_LENGTH = 200
DEFAULT_TIME_LIMIT = 27_000
"""The longest plausible episode of a task without a known limit; this is Atari's."""


def import_runs(
    path: Path,
    label: str,
    task: str,
    output_directory: Path,
    seed: int | None,
    *,
    step_column: str | None = None,
    return_column: str | None = None,
    seed_column: str | None = None,
) -> list[Path]:
    """Store the runs in `path` and return their directories. If one is invalid, none is stored."""
    label, task = label.strip(), task.strip()
    if not 0 < len(label) <= MAX_LABEL_LENGTH or not task:
        raise InputError(f"give a task, and a label of at most {MAX_LABEL_LENGTH} characters")
    if label in ALGORITHMS:
        raise InputError(f"{label!r} is one of pgbench's algorithms; try --label 'their {label}'")
    if not path.exists():
        raise InputError(f"there is no {path}")
    task, time_limit = _resolve_task(task)
    runs = read_runs(path, seed, ReadOptions(time_limit, step_column, return_column, seed_column))
    for run in runs.values():
        _check_task(run, task)
    run_directories = store_runs(runs, label, task, output_directory)
    for run_seed, run in runs.items():
        steps = run.curve.steps
        print(
            f"{label} on {task}, seed {run_seed}: "
            f"{len(steps):,} {run.row_kind} to step {steps[-1]:,} ({run})"
        )
    print(f"Saved under {run_directories[0].parent}")
    return run_directories


def _resolve_task(task: str) -> tuple[str, int]:
    """Return the normalized name and the time limit of `task`, which need not be installed."""
    with suppress(InputError):
        time_limit = inspect_task(task)[0].max_episode_steps
        return normalize_task_name(task), time_limit or DEFAULT_TIME_LIMIT
    print(f"pgbench: {task!r} cannot be made here, so its spelling is unchecked", file=sys.stderr)
    return task, DEFAULT_TIME_LIMIT


def _check_task(run: LoggedRun, task: str) -> None:
    """Reject `run` if its log names another environment than `task`, or another version."""
    for logged_task in sorted(run.tasks - {task}):
        expected_name, expected_version = _split_environment_id(parse_task(task)[0].name)
        name, version = _split_environment_id(logged_task)
        if name != expected_name or (version and expected_version and version != expected_version):
            raise InputError(f"{run} says that its task is {logged_task}, not {task}")


def _split_environment_id(environment_id: str) -> tuple[str, str]:
    """Return the name, without module, case or punctuation, and the version, which may be empty."""
    name, *version = re.split(r"[-_]v(\d+)$", environment_id.rpartition(":")[2].lower())
    return re.sub(r"[\W_]", "", name), "".join(version)
