"""What the Snakemake command does before its first job and after its last."""

import atexit
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from pgbench.experiments.summaries import get_summary_path
from pgbench.pipeline.name_conflicts import back_up_foreign_summary
from pgbench.pipeline.planner import JobPlanner
from pgbench.runs.requests import record_request
from pgbench.tracking import UploadRequest, read_uploaded_report_hash
from pgbench.tracking.uploader import Uploader
from pgbench.utils import files
from pgbench.utils.progress import Progress
from pgbench.utils.progress_display import display_progress
lazy from pgbench.runs.summary import format_outcome


class Launch:
    """The execution of the jobs of `planners`. A dry run never creates one."""

    def __init__(self, planners: Iterable[JobPlanner], experiment_files: dict[str, Path]) -> None:
        """`experiment_files` maps the name of the user's experiment to its file."""
        self.planners = [planner for planner in planners if planner.summary_jobs]
        self.experiment_files = experiment_files
        self.uploaders: dict[JobPlanner, list[Uploader]] = defaultdict(list)
        self._display = ExitStack()

    def start(self) -> None:
        """Write the job files and the requests, and start the online uploads."""
        for planner in self.planners:
            planner.write_jobs()
            for name in planner.run_sources:
                experiment_file = None if planner.trial else self.experiment_files.get(name)
                if planner.summary_jobs[name].is_outdated:
                    back_up_foreign_summary(planner.root, name, experiment_file)
                runs = planner.list_local_runs(name)
                record_request(planner.root, name, name, runs, experiment_file)
            if planner.settings.wandb_mode == "online" and planner.run_sources:
                self._start_uploader(planner, planner.online_uploads)

    def start_look(self, planner: JobPlanner, name: str) -> None:
        """Decide the finished look of the experiment `name`, and start the next if it has one."""
        upload_count = len(planner.online_uploads)
        planner.finish_look(name)
        planner.write_jobs()
        runs = planner.list_local_runs(name)
        record_request(planner.root, name, name, runs, self.experiment_files.get(name))
        if added_uploads := planner.online_uploads[upload_count:]:
            self._start_uploader(planner, added_uploads)
        if name in planner.pending_looks:
            print(planner.format_time_estimate(), flush=True)

    def _start_uploader(self, planner: JobPlanner, requests: list[UploadRequest]) -> None:
        self.uploaders[planner].append(Uploader(planner.root, requests, "online"))

    def show_progress(self, read_job_fraction: Callable[[], float], is_training: bool) -> None:
        """Display the progress of training if `is_training`, and then `read_job_fraction()`."""

        def read_progress() -> Progress:
            directories = [planner.launch_directory.progress for planner in self.planners]
            is_compiling = any(directory.is_compiling() for directory in directories)
            if is_training and (fraction := self._read_training_fraction()) < 1:
                return Progress("training", fraction, is_compiling)
            return Progress("writing results", read_job_fraction(), is_compiling)

        self._display.enter_context(display_progress(read_progress))
        atexit.register(self.hide_progress)  # Snakemake skips its hooks after some errors.

    def hide_progress(self) -> None:
        self._display.close()

    def _read_training_fraction(self) -> float:
        """Return the completed fraction of the training jobs' estimated time."""
        total_seconds = seconds_left = 0.0
        for planner in self.planners:
            for name, job in planner.training_jobs.copy().items():  # A look may be adding jobs.
                fraction = planner.launch_directory.progress.read_fraction(f"train-{name}")
                total_seconds += job.resources.seconds
                seconds_left += job.resources.seconds * (1 - fraction)
        return 1 - seconds_left / total_seconds if seconds_left else 1.0

    def remove_job_files(self) -> None:
        for planner in self.planners:
            planner.launch_directory.remove()

    def finish_uploads(self, include_reports: bool) -> None:
        """Upload the remaining runs, and with `include_reports` the experiments' reports."""
        for planner in self.planners:
            mode = planner.settings.wandb_mode
            names = list(planner.run_sources) if include_reports else []
            if planner in self.uploaders:
                *earlier_uploaders, last_uploader = self.uploaders[planner]
                for uploader in earlier_uploaders:
                    uploader.finish()
                last_uploader.finish(names)
            elif mode != "disabled" and names:
                Uploader(planner.root, [], mode).finish(names)

    def print_unfinished_runs(self) -> int:
        """Print each run that diverged, failed or never changed. Return the number that failed."""
        failure_count = 0
        for planner in self.planners:
            for name in planner.run_sources:
                marker_path = planner.launch_directory.get_marker_path("summarize", name)
                if planner.summary_jobs[name].is_outdated and not marker_path.exists():
                    continue  # --until stopped the command before this summary.
                for run in files.read_json(get_summary_path(planner.root, name))["runs"]:
                    if run["cause"]:
                        print(f"pgbench: {run['label']}: {format_outcome(run)}", file=sys.stderr)
                    failure_count += run["status"] == "failed"
        return failure_count


def has_pending_uploads(planner: JobPlanner) -> bool:
    """Return whether `Launch.finish_uploads` has anything to send for `planner`."""
    mode = planner.settings.wandb_mode
    if mode == "disabled":
        return False
    for name in planner.run_sources:
        summary_path = get_summary_path(planner.root, name)
        uploaded_hash = read_uploaded_report_hash(planner.root, name, mode)
        if not summary_path.exists() or uploaded_hash != files.hash_file(summary_path):
            return True
    return bool(planner.online_uploads)
