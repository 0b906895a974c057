"""Upload each training run as one W&B run, from its checkpoints and then from its tables."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from pgbench.runs import checkpoints
from pgbench.runs.loading import read_manifest, read_table
from pgbench.runs.spec import Budget
from pgbench.runs.summary import summarize_run
from pgbench.tracking import (
    Mode,
    UploadRequest,
    get_marker_path,
    has_upload_marker,
    migration,
    sdk,
    transaction_logs,
)
from pgbench.tracking.history import HistoryRow, compute_history
from pgbench.tracking.naming import describe_training_run

MAX_CONSECUTIVE_FAILURES = 3
"""One rejected run must not block the others, but an invalid API key fails every run."""


class RunUpload:
    """The upload of one training run, which can begin while that run trains."""

    def __init__(self, root: Path, request: UploadRequest, mode: Mode) -> None:
        self.root, self.request, self.mode = root, request, mode
        self.run_directory = Path(request["run_directory"])
        self.budget = Budget(**request["budget"])
        self.lock = FileLock(self.run_directory / ".mirror.lock", timeout=0)
        self.wandb_run: sdk.wandb.Run | None = None
        self.next_row_index = 0
        self.checkpoint_mtime = 0

    def poll(self) -> bool:
        """Upload new data while training continues. Return whether the upload is complete."""
        # Another command may hold the lock, and a checkpoint is deleted when its run ends.
        with suppress(Timeout, FileNotFoundError):
            manifest = self._read_manifest()
            # A failure may be from an earlier command, in which case this command retries the run.
            if manifest and manifest["status"] != "failed":
                self._upload_result(manifest)
                return True
            self._upload_checkpoint()
        return False

    def finish(self) -> None:
        """Upload the run's result after training has stopped, even if the run failed."""
        try:
            with suppress(Timeout, FileNotFoundError):
                if manifest := self._read_manifest():
                    self._upload_result(manifest)
        finally:
            if self.wandb_run:  # At exit the SDK would report this incomplete run as finished.
                self.wandb_run.finish(exit_code=1)
            self.lock.release(force=True)

    def _read_manifest(self) -> dict[str, Any] | None:
        has_ended = (self.run_directory / "manifest.json").exists()
        return read_manifest(self.run_directory) if has_ended else None

    def _upload_checkpoint(self) -> None:
        checkpoint_path = self.run_directory / checkpoints.FILE_NAME
        mtime = checkpoint_path.stat().st_mtime_ns
        if mtime != self.checkpoint_mtime:
            metrics = checkpoints.load_checkpoint(checkpoint_path)["log"]
            episodes, updates = pd.DataFrame(metrics["episodes"]), pd.DataFrame(metrics["updates"])
            # Later updates may still fall into the last row's bin.
            self._log_rows(compute_history(episodes, updates, self.budget)[:-1])
            self.checkpoint_mtime = mtime

    def _upload_result(self, manifest: dict[str, Any]) -> None:
        with self.lock:
            if has_upload_marker(self.run_directory, self.mode):
                return
            episodes = read_table(self.run_directory, "episodes", manifest)
            updates = read_table(self.run_directory, "updates", manifest)
            wandb_run = self._log_rows(compute_history(episodes, updates, self.budget))
            provenance = {key: manifest[key] for key in ("commit", "compiled")}
            wandb_run.config.update(provenance, allow_val_change=True)
            final_score = summarize_run(self.run_directory)["final_score"]
            wandb_run.summary.update({"status": manifest["status"], "final_score": final_score})
            self.wandb_run = None
            sdk.finish_run(wandb_run, failed=manifest["status"] == "failed")
            log_path = Path(wandb_run.settings.sync_file)
            transaction_logs.record_row_count(log_path, self.next_row_index)
            get_marker_path(self.run_directory, self.mode).touch()
        self.lock.release(force=True)

    def _log_rows(self, rows: Sequence[HistoryRow]) -> sdk.wandb.Run:
        """Log those of `rows` that the W&B run lacks, starting it if necessary, and return it."""
        if self.wandb_run is None:
            self.wandb_run = self._start_wandb_run()
        for index in range(self.next_row_index, len(rows)):
            self.wandb_run.log(rows[index], step=index, commit=True)
            self.next_row_index = index + 1
        return self.wandb_run

    def _start_wandb_run(self) -> sdk.wandb.Run:
        """Start or resume the W&B run, and set `next_row_index` to the first row that it lacks."""
        self.lock.acquire()
        if manifest := self._read_manifest():
            migration.restore_training_run_id(self.root, self.run_directory, manifest)
        description = describe_training_run(self.request)
        wandb_run = sdk.start_run(self.root, self.mode, description, self.run_directory)
        wandb_run.define_metric("*", step_metric="global_step")
        if wandb_run.offline:
            self.next_row_index = transaction_logs.count_delivered_rows(
                self.root, wandb_run.id, wandb_run.project
            )
        else:
            self.next_row_index = wandb_run.step
        return wandb_run


def upload_finished_runs(root: Path, requests: Sequence[UploadRequest], mode: Mode) -> None:
    """Upload the runs in `requests` that have ended, writing W&B's files below `root`."""
    finish_uploads(RunUpload(root, request, mode) for request in requests)


def finish_uploads(
    uploads: Iterable[RunUpload], report_progress: Callable[[], None] = lambda: None
) -> bool:
    """Finish each of `uploads`. Return False if repeated failures stopped the loop."""
    failure_count = 0
    for upload in uploads:
        failure_count += 1
        report_progress()
        with sdk.report_upload_errors():
            upload.finish()
            failure_count = 0
        if failure_count == MAX_CONSECUTIVE_FAILURES:
            return False
    return True
