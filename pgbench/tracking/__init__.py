"""Upload training runs and reports to Weights & Biases. The local files are the primary copy.

This module holds what job planning needs, and does not import wandb.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pgbench.errors import make_unknown_name_error
from pgbench.runs.store import RunDirectory
from pgbench.tracking.user_settings import get_destination_suffix, read_user_setting

Mode = Literal["offline", "online", "disabled"]
MODES: dict[str, Mode] = {
    "offline": "offline",
    "online": "online",
    "disabled": "disabled",
    # The W&B SDK also accepts these names.
    "dryrun": "offline",
    "run": "online",
    "shared": "online",
}
UploadRequest = dict[str, Any]
"""A run's key and source hashes, with `identity`, `run_directory` and `tags`, as JSON values."""


def resolve_mode(requested_mode: str | None) -> Mode:
    """Return `requested_mode`, or else the user's W&B `mode` setting, or else "offline"."""
    mode = requested_mode or read_user_setting("mode") or "offline"
    if mode not in MODES:
        raise make_unknown_name_error("W&B mode", mode, MODES)
    return MODES[mode]


def get_marker_path(directory: Path, mode: Mode) -> Path:
    """Return the file in `directory` that records a complete upload to the current project."""
    return directory / f".mirrored-{mode}{get_destination_suffix()}"


def get_report_marker_path(root: Path, experiment: str, mode: Mode) -> Path:
    return root / "wandb" / f".sent-{mode}{get_destination_suffix()}-{experiment}"


def read_uploaded_report_hash(root: Path, experiment: str, mode: Mode) -> bytes | None:
    """Return the hash of the summary of `experiment` that was last uploaded in `mode`."""
    marker_path = get_report_marker_path(root, experiment, mode)
    return marker_path.read_bytes() if marker_path.exists() else None


def has_upload_marker(directory: Path, mode: Mode) -> bool:
    """Return whether `directory` was uploaded in `mode`, or online, which needs no offline copy."""
    return (
        get_marker_path(directory, mode).exists() or get_marker_path(directory, "online").exists()
    )


def is_uploaded(run_directory: RunDirectory, mode: Mode) -> bool:
    """Return whether `mode` has nothing left to upload for the run in `run_directory`."""
    if mode == "disabled":
        return True
    return has_upload_marker(run_directory.path, mode) and run_directory.is_done


def make_upload_request(run_directory: RunDirectory, tags: Sequence[str]) -> UploadRequest:
    """Describe a run completely, so that the uploader never imports the run's task."""
    run = run_directory.run
    return {
        **run.key,
        **run.code_hashes,
        "identity": run.identity,
        "run_directory": str(run_directory.path),
        "tags": list(tags),
    }
