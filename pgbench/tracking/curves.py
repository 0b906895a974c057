"""Upload the mean learning curves of an experiment that sets `mirror_curves`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pgbench.tracking import Mode, get_marker_path, has_upload_marker, migration, sdk
from pgbench.tracking.naming import describe_mean_curve
from pgbench.tracking.transaction_logs import find_logs
from pgbench.tracking.user_settings import get_project
from pgbench.utils.hashing import compute_digest

RunSummaries = Sequence[dict[str, Any]]


def group_seeds(runs: RunSummaries) -> list[RunSummaries]:
    """Group the local `runs` by method and task, omitting groups that contain a failed run."""
    groups = defaultdict(list)
    for run in runs:
        if "published" not in run:
            groups[run["label"], run["task"]].append(run)
    return [group for group in groups.values() if all(run["status"] != "failed" for run in group)]


def upload_mean_curve(root: Path, experiment: str, runs: RunSummaries, mode: Mode) -> None:
    """Upload the mean return over `runs` as one W&B run, unless that curve is already uploaded."""
    unit, amount = runs[0]["budget"]["unit"], runs[0]["budget"]["amount"]
    curves = [run["curves"][unit]["values"] for run in runs]
    identities = [run["identity"] for run in runs]
    curve_digest = compute_digest(experiment, runs[0]["label"], identities, curves)
    state_directory = root / "wandb" / ".curves" / curve_digest
    if has_upload_marker(state_directory, mode):
        return
    description = describe_mean_curve(experiment, runs)
    migration.restore_mean_curve_id(root, state_directory, description, runs)
    if mode == "offline" and _is_synced(root, state_directory):
        return
    mean_returns = np.array(curves, float).mean(axis=0)
    with sdk.open_run(root, mode, description, state_directory) as wandb_run:
        wandb_run.define_metric("*", step_metric=unit)
        for step, index in enumerate(np.flatnonzero(np.isfinite(mean_returns)).tolist()):
            row = {unit: (index + 1) * amount / len(mean_returns)}
            if unit == "steps":
                row["global_step"] = row[unit]
            row["charts/episodic_return"] = mean_returns[index]
            # A resumed run discards the steps that it already has.
            wandb_run.log(row, step=step, commit=True)
    get_marker_path(state_directory, mode).touch()


def _is_synced(root: Path, state_directory: Path) -> bool:
    """Return whether `wandb sync` has uploaded the run whose id is in `state_directory`."""
    id_path = state_directory / sdk.RUN_ID_FILE
    logs = find_logs(root, id_path.read_text(), get_project()) if id_path.exists() else []
    return any(log.synced_marker_path.exists() for log in logs)
