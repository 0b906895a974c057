"""Upload experiments' summaries, figures and tables in a W&B run named `report`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from pgbench.tracking import Mode, get_report_marker_path, read_uploaded_report_hash, sdk
from pgbench.tracking.artifacts import make_summary_artifact
from pgbench.tracking.curves import group_seeds, upload_mean_curve
from pgbench.tracking.naming import RunDescription
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest


def upload_report(
    root: Path,
    experiments: Sequence[str],
    mode: Mode,
    report_progress: Callable[[], None] = lambda: None,
) -> None:
    """Upload those of `experiments` whose summary below `root` changed since its last upload."""
    summary_hashes = {name: files.hash_file(_get_summary_path(root, name)) for name in experiments}
    changed_hashes = {
        name: summary_hash
        for name, summary_hash in summary_hashes.items()
        if read_uploaded_report_hash(root, name, mode) != summary_hash
    }
    if not changed_hashes:
        return
    description = RunDescription("report", tags=list(changed_hashes), job_type="report")
    report_digest = compute_digest({name: value.decode() for name, value in changed_hashes.items()})
    state_directory = root / "wandb" / ".reports" / report_digest
    with sdk.open_run(root, mode, description, state_directory) as report_run:
        for name, summary_hash in changed_hashes.items():
            _remove_stale_markers(root, name, summary_hash)
            _upload_experiment(report_run, root, name, mode, report_progress)
    for name, summary_hash in changed_hashes.items():
        files.write_atomically(get_report_marker_path(root, name, mode), summary_hash)


def _upload_experiment(
    report_run: sdk.wandb.Run,
    root: Path,
    experiment: str,
    mode: Mode,
    report_progress: Callable[[], None],
) -> None:
    summary_path = _get_summary_path(root, experiment)
    summary = files.read_json(summary_path)
    if summary["mirror_curves"]:
        for runs in group_seeds(summary["runs"]):
            upload_mean_curve(root, experiment, runs, mode)
            report_progress()
    report_run.log(_load_media(report_run, root, experiment))
    artifact = make_summary_artifact(summary_path, experiment, summary["trial"], mode)
    report_run.log_artifact(artifact)
    if mode == "online":
        artifact.wait()
    report_progress()


def _load_media(report_run: sdk.wandb.Run, root: Path, experiment: str) -> dict[str, object]:
    """Return the figures and tables of `experiment` by their keys in `report_run`."""
    media: dict[str, object] = {}
    for path in sorted((root / "figures" / experiment).glob("*.png")):
        media[f"{experiment}/{path.stem}"] = sdk.wandb.Image(str(path))
    for path in sorted((root / "tables" / experiment).glob("*.json")):
        key, content = f"{experiment}/{path.stem}", json.loads(path.read_bytes())
        media[key] = table = sdk.wandb.Table(content["columns"], content["data"])
        if report_run.offline:
            # The SDK would log an unbound table as an artifact, which records an absolute path.
            table.bind_to_run(report_run, key, report_run.step)
    return media


def _get_summary_path(root: Path, experiment: str) -> Path:
    return root / "summaries" / f"{experiment}.json"


def _remove_stale_markers(root: Path, experiment: str, summary_hash: bytes) -> None:
    """Remove the markers of other summaries, which even a partial upload supersedes."""
    for mode in ("online", "offline"):
        if read_uploaded_report_hash(root, experiment, mode) != summary_hash:
            get_report_marker_path(root, experiment, mode).unlink(missing_ok=True)
