"""python -m pgbench train."""

import argparse
import os
from pathlib import Path

from pgbench.algorithms.registry import normalize_algorithm_name
from pgbench.environments.tasks import normalize_task_name
from pgbench.errors import InputError, prefix_errors
from pgbench.experiments import sweeps
from pgbench.pipeline.parallel_training import plan_packs, train_runs
from pgbench.plugins.notebook import RUN_DIRECTORIES_VARIABLE
from pgbench.runs import forecast
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.requests import record_request
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import MAX_RUNS, UNITS, BudgetKeys, RunSpec, parse_seeds, require_distinct
from pgbench.runs.store import RunDirectory
from pgbench.runs.user_labels import parse_label, write_label
from pgbench.tracking import is_uploaded, make_upload_request, resolve_mode
from pgbench.tracking.uploader import Uploader
from pgbench.utils.hashing import compute_digest
from pgbench.utils.process import parse_core_count
from pgbench.utils.text import format_count, format_settings
from pgbench.utils.yaml_reader import read_yaml
lazy from pgbench.runs.summary import format_outcome, summarize_run
lazy from pgbench.tracking.runs import upload_finished_runs


def run_train_command(options: argparse.Namespace) -> None:
    cores = parse_core_count(options.cores)
    user_label = None if options.label is None else parse_label(options.label)
    labeled_runs = parse_requested_runs(options, user_label)
    mode, root = resolve_mode(options.wandb), options.out
    runs = [run for _, run in labeled_runs]
    directories = [RunDirectory(root, run) for run in runs]
    pending_runs = {directory.run: None for directory in directories if not directory.is_done}
    if options.dry_run:
        rows = (
            (label, run, "to train" if run in pending_runs else "done")
            for label, run in labeled_runs
        )
        print(forecast.format_run_list(rows))
        packs, process_count = plan_packs(list(pending_runs), cores)
        print(forecast.format_time_estimate([[pack] for pack in packs], process_count))
        return
    request_title = " ".join(["train", runs[0].algorithm, runs[0].task, *options.set])
    if user_label:
        request_title = f"{user_label}: {request_title}"
        for directory in directories:
            write_label(directory.path, user_label)
    record_request(root, f"train.{compute_digest([run.key for run in runs])}", request_title, runs)
    if output_path := os.environ.get(RUN_DIRECTORIES_VARIABLE):
        Path(output_path).write_bytes(b"\0".join(bytes(d.path) for d in directories))
    if reused_count := sum(run not in pending_runs for run in runs):
        print(f"Reusing {reused_count} of {format_count(len(runs), 'run')}, trained earlier.")

    uploads = [make_upload_request(d, ()) for d in directories if not is_uploaded(d, mode)]
    uploader = Uploader(root, uploads, mode) if uploads and mode == "online" else None
    offline_uploads = uploads if mode == "offline" else []
    title = f"{user_label or runs[0].algorithm} on {runs[0].task}"
    train_runs(pending_runs, root, cores, title, offline_uploads)

    summaries = [summarize_run(directory.path) for directory in directories]
    for (label, _), summary in zip(labeled_runs, summaries, strict=True):
        print(format_outcome(summary | {"algorithm": label}))
    print(f"Saved under {directories[0].path.parent}", flush=True)
    if uploader:
        uploader.finish()
    trained_identities = {run.identity for run in pending_runs}
    if reused_uploads := [u for u in offline_uploads if u["identity"] not in trained_identities]:
        upload_finished_runs(root, reused_uploads, mode)
    if any(summary["status"] == "failed" for summary in summaries):
        raise SystemExit(1)


def parse_requested_runs(
    options: argparse.Namespace, user_label: str | None = None
) -> list[tuple[str, RunSpec]]:
    """Return each run with a label: `user_label` or its algorithm, and any swept values."""
    algorithm = normalize_algorithm_name(options.algorithm)
    overrides = _parse_overrides(options.set)
    settings_by_label = {
        f"{user_label or algorithm} {format_settings(point)}".strip(): resolve_settings(
            algorithm, overrides | point
        )
        for point in sweeps.expand_grid(algorithm, {}, overrides)
    }
    with prefix_errors("--seeds"):
        seeds = parse_seeds(options.seeds)
    if len(settings_by_label) * len(seeds) > MAX_RUNS:
        raise InputError(f"the settings and seeds make more than the limit of {MAX_RUNS:,} runs")
    amounts = {unit: getattr(options, unit) for unit in UNITS if getattr(options, unit) is not None}
    budget = BudgetKeys.parse(amounts or {"steps": 1_000_000}).budget
    task = normalize_task_name(options.task)
    for settings in settings_by_label.values():
        check_compatibility(algorithm, task, settings)
    return [
        (label, RunSpec(algorithm, task, seed, budget, settings))
        for label, settings in settings_by_label.items()
        for seed in seeds
    ]


def _parse_overrides(assignments: list[str]) -> dict[str, object]:
    require_distinct("setting", [assignment.partition("=")[0] for assignment in assignments])
    overrides = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        with prefix_errors(f"--set {assignment}"):
            if not value:
                raise InputError("write NAME=VALUE, such as epochs=5")
            overrides[name] = read_yaml(value)
    return overrides
