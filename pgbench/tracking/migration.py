"""Recover the ids of W&B runs that pgbench 0.9.0 logged, which it did not store with the runs."""

import functools
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pgbench.tracking import sdk
from pgbench.tracking.naming import RunDescription
from pgbench.tracking.transaction_logs import TransactionLog, find_logs
from pgbench.utils import files


def restore_training_run_id(root: Path, run_directory: Path, manifest: Mapping[str, Any]) -> None:
    """Store the id in `run_directory`, if it has an upload marker but no id."""
    if any(run_directory.glob(".mirrored-*")):
        _restore_run_id(root, run_directory, {"identity": manifest["identity"]}, earliest_start=0)


def restore_mean_curve_id(
    root: Path,
    state_directory: Path,
    description: RunDescription,
    runs: Sequence[Mapping[str, Any]],
) -> None:
    """Store the id of a mean curve that was logged with the same config after `runs` ended."""
    keys = description.config.keys() & {*runs[0]["settings"], "task", "budget", "seeds", "label"}
    end_time = max(datetime.fromisoformat(run["ended"]).timestamp() for run in runs)
    _restore_run_id(root, state_directory, {key: description.config[key] for key in keys}, end_time)


def _restore_run_id(
    root: Path, state_directory: Path, expected_config: dict[str, Any], earliest_start: float
) -> None:
    id_path = state_directory / sdk.RUN_ID_FILE
    if id_path.exists():
        return
    for log in _find_old_logs(root.resolve()):
        # A setting that was added after 0.9.0 is absent from the logged config.
        shared_keys = expected_config.keys() & log.config.keys()
        is_same_kind = bool(shared_keys & {"identity", "seeds"})
        is_same_config = all(log.config[key] == expected_config[key] for key in shared_keys)
        if is_same_kind and is_same_config and log.start_time >= earliest_start:
            files.write_atomically(id_path, log.run_id.encode())
            return


@functools.cache
def _find_old_logs(root: Path) -> list[TransactionLog]:
    """Return the logs that 0.9.0 wrote below `root`, newest first. They have no `exp_name`."""
    logs = [log for log in find_logs(root) if "exp_name" not in log.config]
    return sorted(logs, key=lambda log: log.start_time, reverse=True)
