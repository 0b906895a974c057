"""Discovery of the files that make up each run, and assignment of seeds to the runs."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pgbench.errors import InputError
from pgbench.importers.evaluations import read_evaluation_run
from pgbench.importers.event_logs import is_event_log, read_event_run
from pgbench.importers.hyperparameters import apply_config_files, find_difference
from pgbench.importers.logged_run import LoggedRun, ReadOptions, RowKind
from pgbench.importers.monitor import is_monitor_file, read_monitor_run
from pgbench.importers.run_names import (
    SEED_PATTERN,
    assign_seeds,
    get_name_stem,
    parse_name_settings,
)
from pgbench.importers.tables import read_table_runs
from pgbench.runs.spec import MAX_SEEDS

TABLE_SUFFIXES = (".csv", ".tsv")
FALLBACK_LOG_NAMES = ("progress.txt", "evaluations.npz")
TOOL_FILE_PATTERN = r"(\d+\.)?monitor\.csv|.*tfevents.*|progress\.txt|evaluations\.npz"


class NamedRun(NamedTuple):
    """A run with the name of its file, directory or column, which may contain its seed."""

    run: LoggedRun
    name: str


def read_runs(path: Path, seed: int | None, options: ReadOptions) -> dict[int, LoggedRun]:
    """Return the runs of one method in the file or directory `path`, by seed."""
    if path.is_file():
        directory_name = path.absolute().parent.name
        is_named_by_directory = re.fullmatch(TOOL_FILE_PATTERN, path.name) or (
            re.search(SEED_PATTERN, directory_name) and not re.search(SEED_PATTERN, path.stem)
        )
        name = directory_name if is_named_by_directory else path.stem
        named_runs = _read_logs([path], name, options)
    else:
        named_runs = _read_directory(path, options)
    if len(named_runs) > MAX_SEEDS:
        raise InputError(f"{path} has more than the limit of {MAX_SEEDS:,} seeds")
    if seed is not None:
        if len(named_runs) > 1 or seed < 0:
            raise InputError(
                f"--seed takes a number from 0, for one run; {path} has {len(named_runs)}"
            )
        return {seed: named_runs[0].run}

    _check_hyperparameters([run for run, _ in named_runs])
    _check_names(named_runs)
    seeds = assign_seeds([run.seed for run, _ in named_runs], [name for _, name in named_runs])
    runs: dict[int, LoggedRun] = {}
    for run_seed, (run, _) in zip(seeds, named_runs, strict=True):
        if runs.setdefault(run_seed, run) is not run:
            raise InputError(f"{runs[run_seed]} and {run} both have the seed {run_seed}")
    return dict(sorted(runs.items()))


def _check_hyperparameters(runs: list[LoggedRun]) -> None:
    """Reject runs that logged different hyperparameters or different kinds of return."""
    descriptions = [str(run) if run.seed is None else f"{run} (seed {run.seed})" for run in runs]
    configs = {text: run.hyperparameters for text, run in zip(descriptions, runs, strict=True)}
    if difference := find_difference(configs):
        name, first, second = difference
        raise InputError(
            f"{first} and {second} do not look like seeds of one method: {name!r} is "
            f"{configs[first][name]!r:.60} and {configs[second][name]!r:.60}; "
            "import each method separately, with its own --label"
        )
    for run in runs:
        if run.row_kind != runs[0].row_kind:
            raise InputError(
                f"{runs[0]} has {runs[0].row_kind}, but {run} has {run.row_kind}; "
                "select one metric with --return-column, or import them separately"
            )


def _check_names(named_runs: list[NamedRun]) -> None:
    """Reject names such as `ppo` and `dqn`, `train` and `eval`, or `lr0.1` and `lr0.01`."""
    stems = {
        str(run): {"stem": get_name_stem(name)} for run, name in named_runs if run.seed is None
    }
    settings = {str(run): parse_name_settings(name) for run, name in named_runs}
    if difference := find_difference(stems) or find_difference(settings):
        _, first, second = difference
        remedy = "import them separately, or name them seed0, seed1, …"
        if named_runs[0].run.name is not None:
            remedy = (
                "select one heading with --return-column, or declare several to be seeds with a "
                "pattern such as --return-column '* - charts/episodic_return'"
            )
        raise InputError(f"{first} and {second} do not look like seeds of one method; {remedy}")


def _read_directory(directory: Path, options: ReadOptions) -> list[NamedRun]:
    for select_logs in (_select_primary_logs, _select_fallback_logs):
        direct_logs, nested_logs = _find_logs(directory, select_logs)
        if direct_logs or nested_logs:
            break
    else:
        raise InputError(
            f"{directory} has no Monitor file, TensorBoard log, CSV file, "
            f"{' or '.join(FALLBACK_LOG_NAMES)}"
        )
    if nested_logs:
        if any(_contains_episodes(path, options) for path in direct_logs):
            raise InputError(
                f"{directory} has logs of its own and in subdirectories; import one or the other"
            )
        groups = nested_logs
    elif _is_self_contained(direct_logs[0]) or (
        len(direct_logs) > 1 and all(map(_is_seed_monitor, direct_logs))
    ):
        groups = [(_get_log_name(path), [path]) for path in direct_logs]
    else:
        groups = [(directory.absolute().name, direct_logs)]
    return [named_run for name, paths in groups for named_run in _read_logs(paths, name, options)]


def _is_seed_monitor(path: Path) -> bool:
    """Return whether `path` is a Monitor file named for its seed, such as seed3.monitor.csv."""
    return not is_event_log(path) and bool(re.search(SEED_PATTERN, path.name))


def _get_log_name(path: Path) -> str:
    return path.absolute().parent.name if path.name in FALLBACK_LOG_NAMES else path.stem


def _find_logs(
    directory: Path, select_logs: Callable[[list[Path]], list[Path]]
) -> tuple[list[Path], list[tuple[str, list[Path]]]]:
    """Return the logs in `directory` itself, and each subdirectory's name and logs."""

    def select_files(paths: list[Path]) -> list[Path]:
        return select_logs([path for path in paths if path.is_file() and path.name[0] != "."])

    nested_logs = [
        (subdirectory.name, paths)
        for subdirectory in sorted(directory.glob("[!.]*/"))
        if (paths := select_files(sorted(subdirectory.rglob("*"))))
    ]
    return select_files(sorted(directory.iterdir())), nested_logs


def _select_primary_logs(paths: list[Path]) -> list[Path]:
    """Return the logs of one format, preferring Monitor files because they have every episode."""
    tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
    return [*filter(is_monitor_file, tables)] or [*filter(is_event_log, paths)] or tables


def _select_fallback_logs(paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.name in FALLBACK_LOG_NAMES]


def _contains_episodes(path: Path, options: ReadOptions) -> bool:
    """Return whether `path` is a run's log, rather than a summary or an unrelated table."""
    with suppress(InputError):
        return _read_logs([path], "", options)[0].run.row_kind is RowKind.RETURNS
    return False


def _is_self_contained(path: Path) -> bool:
    """Return whether the format of `path` keeps a whole run in one file."""
    return not is_event_log(path) and not is_monitor_file(path)


def _read_logs(paths: list[Path], name: str, options: ReadOptions) -> list[NamedRun]:
    """Read `paths`, which are one table or the files of one run, under the name `name`."""
    first_path = paths[0]
    if len({path.parent for path in paths}) > 1 or (paths[1:] and _is_self_contained(first_path)):
        raise InputError(
            f"{first_path} and {paths[-1]} would be logs of one seed; keep one of them, or import "
            "the directory that has one subdirectory per seed"
        )
    if first_path.suffix.lower() == ".npz":
        runs = [read_evaluation_run(first_path, options)]
    elif is_event_log(first_path):
        runs = [read_event_run(paths, options)]
    elif is_monitor_file(first_path):
        runs = [read_monitor_run(paths, options)]
    else:
        runs = read_table_runs(first_path, options)
    # The seed in a file's or directory's name overrides the number in the name of its only column.
    is_named_by_path = len(runs) == 1 and re.search(SEED_PATTERN, name)
    return [
        NamedRun(
            apply_config_files(run), name if run.name is None or is_named_by_path else run.name
        )
        for run in runs
    ]
