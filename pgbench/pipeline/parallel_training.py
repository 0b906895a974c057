"""Train a list of runs on several cores, without Snakemake."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pgbench.compilation.errors import NOTICE_MARKER_VARIABLE
from pgbench.experiments.summaries import Record
from pgbench.pipeline import worker_pool
from pgbench.pipeline.training_job import decode_packs, encode_packs
from pgbench.runs.packing import Pack, estimate_makespan, estimate_pack_cost, make_packs
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.tracking import UploadRequest
from pgbench.utils.progress import ProgressDirectory
from pgbench.utils.progress_display import display_jobs
lazy from pgbench.tracking.runs import upload_finished_runs
lazy from pgbench.training.packs import train_pack

PRELOADED_MODULES = [__name__, "pgbench.training.packs"]
WORKER_START_COST = 2e6
"""The microseconds that workers must save: they repeat the imports and the task's probe."""


def plan_packs(runs: Sequence[RunSpec], cores: int) -> tuple[list[Pack], int]:
    """Return the packs of `runs`, longest first, and the number of processes that train them."""
    serial_packs, packs = make_packs(runs, 1), make_packs(runs, cores)
    process_count = max(1, min(cores, len(packs)))
    parallel_cost = estimate_makespan(map(estimate_pack_cost, packs), process_count)
    if parallel_cost + WORKER_START_COST < sum(map(estimate_pack_cost, serial_packs)):
        return packs, process_count
    return serial_packs, 1


def train_runs(
    runs: Iterable[RunSpec],
    root: Path,
    cores: int,
    title: str,
    offline_uploads: Sequence[UploadRequest] = (),
) -> None:
    """Train those of `runs` that are not done into `root`, on at most `cores` cores.

    The display of the progress has the heading `title`. A run that is trained here and has a
    request in `offline_uploads` is then logged to W&B by the process that trained it.
    """
    pending_runs = [run for run in dict.fromkeys(runs) if not RunDirectory(root, run).is_done]
    if not pending_runs:
        return
    packs, process_count = plan_packs(pending_runs, cores)
    uploads = {request["identity"]: request for request in offline_uploads}
    jobs = [
        {
            "name": str(index),
            "uploads": [uploads[run.identity] for run in pack if run.identity in uploads],
            **encode_packs([pack]),
        }
        for index, pack in enumerate(packs)
    ]
    costs = {str(index): estimate_pack_cost(pack) for index, pack in enumerate(packs)}
    if process_count > 1:
        worker_pool.start_fork_server(PRELOADED_MODULES)
    with display_jobs(title, costs) as directory:
        if process_count > 1:
            function = functools.partial(_run_worker_job, root, directory.path)
            worker_pool.run_jobs(function, jobs, process_count)
        else:
            for job, pack in zip(jobs, packs, strict=True):
                _train_and_upload(root, directory, job, pack)


def _run_worker_job(root: Path, progress_path: Path, job: Record) -> None:
    os.environ[NOTICE_MARKER_VARIABLE] = str(progress_path / "uncompiled-notice")
    (pack,) = decode_packs(job)
    _train_and_upload(root, ProgressDirectory(progress_path), job, pack)


def _train_and_upload(root: Path, directory: ProgressDirectory, job: Record, pack: Pack) -> None:
    with directory.report_job(job["name"]) as report_fraction:
        train_pack(pack, root, report_fraction)
    if job["uploads"]:
        upload_finished_runs(root, job["uploads"], "offline")
