"""The train, measure and mirror jobs: python -m pgbench.pipeline RULE MARKER LOG."""

import itertools
import os
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from pgbench.compilation.errors import NOTICE_MARKER_VARIABLE
from pgbench.errors import InputError, exit_on_input_error
from pgbench.experiments.summaries import Record
from pgbench.pipeline.launch import LaunchDirectory
from pgbench.pipeline.training_job import IDENTITY_CHANGED, decode_packs
from pgbench.utils import files, process
lazy from pgbench.measurements import Measurement, MeasurementError
lazy from pgbench.runs.provenance import get_provenance
lazy from pgbench.runs.spec import RunSpec
lazy from pgbench.tracking.runs import upload_finished_runs
lazy from pgbench.training.packs import train_packs


def train_runs(
    root: Path, work: Record, report_fraction: Callable[[float], None], log_path: Path
) -> None:
    packs = decode_packs(work)
    for run in itertools.chain(*packs):
        append_to_log(log_path, f"Training {run} ({run.identity})")
    train_packs(packs, root, report_fraction)


def take_measurements(root: Path, work: Record) -> None:
    """Store each of `work["measurements"]`. One that fails is reported, and gets no file."""
    for name, key in work["measurements"].items():
        runs = [RunSpec.from_key(run_key) for run_key in key["runs"]]
        measurement = Measurement(key["kind"], runs, key["repeats"])
        if measurement.name != name:
            raise InputError(IDENTITY_CHANGED)
        try:
            record = key | get_provenance() | {"revision": runs[0].revision}
            record["rows"] = measurement.compute_rows()
        except MeasurementError as error:
            print(f"pgbench: {name} could not be measured: {error}", file=sys.stderr)
        else:
            path = root / "measurements" / f"{name}.json"
            files.write_atomically(path, files.encode_json(record))


def append_to_log(log_path: Path, message: str) -> None:
    """Write `message` to the job's log, and not to the terminal."""
    with log_path.open("a") as log_file:
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S} {message}", file=log_file)


def run_job(rule: str, marker_path: Path, log_path: Path) -> None:
    """Run the job whose declared output is ROOT/.plan/LAUNCH/RULE/NAME.done."""
    root, work = marker_path.parents[3], files.read_json(marker_path.with_suffix(".json"))
    append_to_log(log_path, f"Started {rule} {marker_path.stem}")
    if rule == "mirror":
        upload_finished_runs(root, work["uploads"], "offline")
    else:
        # Only these jobs run the user's code, so only they import from the user's directories.
        sys.path[:0] = work["module_directories"]
        os.environ.pop("PYTHONSAFEPATH", None)
        os.environ[NOTICE_MARKER_VARIABLE] = str(marker_path.parents[1] / "uncompiled-notice")
        progress_directory = LaunchDirectory(root, marker_path.parents[1].name).progress
        with progress_directory.report_job(f"{rule}-{marker_path.stem}") as report_fraction:
            if rule == "train":
                train_runs(root, work, report_fraction, log_path)
            else:
                take_measurements(root, work)
    append_to_log(log_path, "Finished")


if __name__ == "__main__":
    process.configure_process()
    with exit_on_input_error():
        run_job(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
