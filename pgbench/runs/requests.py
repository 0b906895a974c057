"""requests/NAME.json lists the runs that an experiment or a command requested, for `status`."""

import os
from pathlib import Path
from typing import Any

from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.utils import files


def get_request_path(root: Path, name: str) -> Path:
    return root / "requests" / f"{name}.json"


def record_request(
    root: Path, name: str, title: str, runs: list[RunSpec], experiment_file: Path | None = None
) -> None:
    """Store the request `name` in `root`, with the user's `experiment_file` if it has one."""
    requested_runs = [
        {
            "folder": RunDirectory(Path(), run).path.as_posix(),
            "name": str(run),
            **run.budget._asdict(),
        }
        for run in runs
    ]
    request: dict[str, Any] = {"title": title, "runs": requested_runs}
    if experiment_file:
        # A relative path stays valid when a project is moved together with its results.
        request["experiment_file"] = os.path.relpath(experiment_file.resolve(), root.resolve())
    files.write_atomically(get_request_path(root, name), files.encode_json(request))


def read_experiment_file(root: Path, name: str) -> Path | None:
    """Return the absolute path of the experiment file that made the request `name`, if any."""
    path = get_request_path(root, name)
    relative_path = files.read_json(path).get("experiment_file") if path.exists() else None
    return (root / relative_path).resolve() if relative_path else None
