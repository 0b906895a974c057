"""Stable-Baselines3's Monitor files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pgbench.errors import InputError, prefix_errors
from pgbench.importers.csv_reader import NumberColumn, find_header, format_headings, read_csv
from pgbench.importers.headings import normalize_heading
from pgbench.importers.logged_run import Column, LoggedRun, ReadOptions, check_size, make_curve
from pgbench.importers.number_parsing import NumberType
from pgbench.importers.table_layout import find_selected_columns

MAX_CLOCK_JITTER_SECONDS = 1.0


@dataclass
class MonitorFile:
    """The episodes of one environment, in file order."""

    columns: dict[str, Column]
    """`r`, `l` and `t`, with `t_start` added to `t`."""
    restart_indices: Column
    """The rows at which a resumed job reset the clock."""
    has_start_time: bool
    tasks: set[str]


def is_monitor_file(path: Path) -> bool:
    with path.open("rb") as file:
        return b"t_start" in file.readline(1000) or path.name.lower().endswith("monitor.csv")


def read_monitor_run(paths: list[Path], options: ReadOptions) -> LoggedRun:
    """Return the run whose environments wrote `paths`. Steps are cumulative episode lengths."""
    source = paths[0] if len(paths) == 1 else paths[0].parent
    options.reject_columns(source, "step", "seed")
    monitors = []
    for path in paths:
        check_size(path)
        with prefix_errors(path):
            monitors.append(_read_file(path, options))
        if len(paths) > 1 and not monitors[-1].has_start_time:
            raise InputError(f"{path} has no t_start line, so its episodes cannot be ordered")
    tasks = frozenset(task for monitor in monitors for task in monitor.tasks)
    monitors = [monitor for monitor in monitors if len(monitor.columns["t"])]
    if not monitors:
        raise InputError(f"{source} has no finished episode")
    if len(paths) > 1:
        _check_single_run(paths, monitors)
    returns, lengths = _merge_episodes(monitors)
    with prefix_errors(source):
        curve = make_curve(lengths.cumsum(), returns, lengths)
    return LoggedRun(source, "Stable-Baselines3's Monitor files", curve, tasks=tasks)


def _find_columns(headings: list[str], options: ReadOptions) -> dict[str, int]:
    names = list(map(normalize_heading, headings))
    indices = {role: names.index(role) for role in "rlt" if names.count(role) == 1}
    if options.return_column is not None:
        indices.pop("r", None)
        for index in find_selected_columns(headings, options.return_column)[:1]:
            indices["r"] = index
    return indices


def _read_file(path: Path, options: ReadOptions) -> MonitorFile:
    header = find_header(path, lambda headings: len(_find_columns(headings, options)))
    indices = _find_columns(header.headings, options)
    if len(set(indices.values())) < 3:
        raise InputError(
            f"no line has the headings {options.return_column or 'r'}, l and t; --return-column "
            f"replaces r. Headings: {format_headings(header.headings)}"
        )
    number_columns = {
        index: NumberColumn(role, NumberType.INTEGER if role == "l" else NumberType.FLOAT)
        for role, index in indices.items()
    }
    table = read_csv(path, header, number_columns, (), (indices["r"], indices["t"]))
    for role, index in indices.items():
        table.require_values(index, role)
    columns = {role: table.columns[index] for role, index in indices.items()}

    # The JSON lines are matched as text, because a spreadsheet splits and quotes them.
    start_times, tasks = {}, set()
    for line_number, comment in table.comments.items():
        if match := re.search(r't_start"*:\s*(\d+(?:\.\d+)?)', comment):
            start_times[int(np.searchsorted(table.line_numbers, line_number))] = float(match[1])
        tasks.update(re.findall(r'env_id"*:\s*"+([^"]+)"', comment))
    restart_indices = _convert_to_wall_times(columns["t"], start_times)
    if len(restart_indices) > max(2, 0.75 * len(columns["t"])):
        raise InputError("t mostly decreases; restore the order in which the rows were written")
    return MonitorFile(columns, restart_indices, bool(start_times), tasks - {"None"})


def _convert_to_wall_times(times: Column, start_times: dict[int, float]) -> Column:
    """Add `start_times`, by first row, to `times` in place; return the rows that reset the clock.

    Monitor(override_existing=False) appends without a new `t_start`, so only `t` shows a restart.
    """
    indices = np.flatnonzero(times[1:] < times[:-1]) + 1
    previous, current = times[indices - 1], times[indices]
    indices = indices[(previous - current > MAX_CLOCK_JITTER_SECONDS) | (current < 0.9 * previous)]
    boundaries = [*start_times, len(times)]
    for (start, start_time), stop in zip(start_times.items(), boundaries[1:], strict=True):
        times[start:stop] += start_time
    return indices[times[indices] < times[indices - 1]]


def _check_single_run(paths: list[Path], monitors: list[MonitorFile]) -> None:
    """Require the files of a vector environment: named by rank, and written concurrently."""
    directory = paths[0].parent
    is_ranked = all(re.fullmatch(r"\d+\.monitor\.csv", path.name) for path in paths)
    times = [monitor.columns["t"] for monitor in monitors if len(monitor.columns["t"]) > 1]
    if not is_ranked or (times and max(map(np.min, times)) > min(map(np.max, times))):
        raise InputError(
            f"the Monitor files in {directory} are not the environments of one run; "
            "give each seed a subdirectory, and move evaluation files elsewhere"
        )
    restart_counts = sorted({len(monitor.restart_indices) for monitor in monitors})
    if len(restart_counts) > 1:
        raise InputError(
            f"t restarts {restart_counts[0]} times in one Monitor file in {directory} and "
            f"{restart_counts[-1]} times in another, so their episodes cannot be ordered"
        )


def _merge_episodes(monitors: list[MonitorFile]) -> tuple[Column, Column]:
    """Return all returns and lengths, ordered by job and then by time.

    Each column is removed from `monitors` as it is merged, to bound memory.
    """
    if len(monitors) == 1:
        del monitors[0].columns["t"]
        return monitors[0].columns["r"], monitors[0].columns["l"]

    def concatenate_column(role: str) -> Column:
        return np.concatenate([monitor.columns.pop(role) for monitor in monitors])

    for monitor in monitors:
        job_sizes = np.diff([0, *monitor.restart_indices, len(monitor.columns["t"])])
        jobs = np.arange(len(job_sizes), dtype=np.min_scalar_type(len(job_sizes)))
        monitor.columns["job"] = jobs.repeat(job_sizes)
    order = np.lexsort((concatenate_column("t"), concatenate_column("job")))
    return concatenate_column("r")[order], concatenate_column("l")[order]
