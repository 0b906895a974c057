"""python -m pgbench status: which runs are done, running, failed and left."""

from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock, Timeout
lazy from tabulate import tabulate

from pgbench.errors import InputError
from pgbench.runs import checkpoints
from pgbench.runs.loading import DamagedRunError, find_runs, verify_run_files
from pgbench.runs.user_labels import read_label
from pgbench.utils import files

STATES = ("done", "diverged", "failed", "running", "left")
UNREQUESTED_TITLE = "other runs"


class StatusRow(TypedDict):
    """The columns of `pgbench.status`."""

    request: str
    run: str
    state: str
    """One of STATES, or "damaged"."""
    progress: float
    cause: str | None
    folder: Path


def get_status(results_directory: Path) -> list[StatusRow]:
    """Return a row for each run that was requested or has ended below `results_directory`."""
    manifests, rows = find_runs(results_directory), []
    for path in sorted(results_directory.glob("**/requests/*.json")):
        request, root = files.read_json(path), path.parents[1]
        title = "/".join([*root.relative_to(results_directory).parts, request["title"]])
        for run in request["runs"]:
            directory = root / run["folder"]
            rows.append(_make_row(title, run["name"], directory, manifests.get(directory), run))
    requested = {row["folder"] for row in rows}
    for directory, manifest in manifests.items():
        if directory not in requested:
            name = f"{manifest['algorithm']} on {manifest['task']}, seed {manifest['seed']}"
            rows.append(_make_row(UNREQUESTED_TITLE, name, directory, manifest, manifest["budget"]))
    if not rows:
        raise InputError(f"no run has been started below {results_directory}")
    return rows


def _make_row(
    title: str, name: str, directory: Path, manifest: dict[str, Any] | None, budget: dict[str, Any]
) -> StatusRow:
    if manifest and manifest["status"] != "failed":
        state = "done" if manifest["status"] == "finished" else "diverged"
        progress, cause = 1.0, manifest["cause"]
        try:
            verify_run_files(directory, manifest)
        except DamagedRunError as error:
            state, progress, cause = "damaged", 0.0, str(error)
    else:
        state = "running" if _is_locked(directory) else "failed" if manifest else "left"
        try:
            checkpoint = checkpoints.load_checkpoint(directory / checkpoints.FILE_NAME)
            progress = checkpoint["log"]["spent"][budget["unit"]] / budget["amount"]
        except FileNotFoundError:
            progress = 0.0
        cause = manifest["cause"] if manifest and state == "failed" else None
    if label := read_label(directory):
        name = f"{label}: {name}"
    return StatusRow(
        request=title, run=name, state=state, progress=progress, cause=cause, folder=directory
    )


def _is_locked(run_directory: Path) -> bool:
    if not (run_directory / ".lock").exists():
        return False
    try:
        with FileLock(run_directory / ".lock", timeout=0):
            return False
    except Timeout:
        return True


def format_status(rows: list[StatusRow]) -> str:
    """Return a table with a line per request, followed by the cause of each problem."""
    states, table = list(dict.fromkeys([*STATES, *(row["state"] for row in rows)])), []
    for request in dict.fromkeys(row["request"] for row in rows):
        request_rows = [row for row in rows if row["request"] == request]
        counts = Counter(row["state"] for row in request_rows)
        progress = sum(row["progress"] for row in request_rows) / len(request_rows)
        table.append([request, *(counts[state] for state in states), f"{int(100 * progress)}%"])
    problems = {
        row["folder"]: f"{row['run']}: {row['state']}: {row['cause']}"
        for row in rows
        if row["cause"]
    }
    alignment = ("left", *["right"] * (len(states) + 1))
    text = tabulate(table, ["", *states, "trained"], disable_numparse=True, colalign=alignment)
    return "\n".join([text, *problems.values()])
