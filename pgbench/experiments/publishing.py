"""python -m pgbench publish: adds finished runs to experiments/published/."""

from pathlib import Path

from pgbench.errors import InputError
from pgbench.experiments import published
from pgbench.experiments.looks import LookSchedule
from pgbench.experiments.schema import list_builtin_experiments, load_builtin_experiment
from pgbench.experiments.summaries import Record
from pgbench.measurements import Measurement
from pgbench.runs.identity import get_revision_hash
from pgbench.runs.loading import find_runs
from pgbench.runs.migration import migrate_record
from pgbench.runs.provenance import is_clean_commit
from pgbench.runs.summary import summarize_run
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest
from pgbench.utils.paths import PACKAGE_DIRECTORY
from pgbench.utils.text import format_count


def publish_results(results_directory: Path, replace: bool) -> None:
    """Add the directory's runs. If `replace` is true, they supersede those already published."""
    if not (PACKAGE_DIRECTORY.parent / ".git").exists():
        raise InputError("publish writes to the repository, so run it in a clone")
    run_directories = _find_publishable_runs(results_directory)
    for name in list_builtin_experiments():
        experiment, old_records = load_builtin_experiment(name), published.read_records(name)
        runs, sources = [], [name, *published.list_compatible_experiments(experiment)]
        for _, run in (*experiment.runs, *LookSchedule(experiment).possible_runs):
            record = published.get_record(run, sources)
            if (replace or not record) and (path := run_directories.get(compute_digest(run.key))):
                record = summarize_run(path, experiment.score_window)
            runs.append(record)
        records = {published.get_record_key(run): run for run in filter(None, runs)}
        measurements = []
        for measurement in experiment.measurements:
            record = published.get_record(measurement, [name])
            if replace or not record:
                record = _find_measurement(measurement, records, results_directory) or record
            measurements.append(record)
        has_runs = bool(records)
        records |= {published.get_record_key(m): m for m in filter(None, measurements)}
        if unused_count := len(old_records.keys() - records.keys()):
            action = "they are dropped" if replace else "--replace drops them"
            print(f"{name} no longer has {unused_count} of its published results; {action}")
        kept_records = records if replace else old_records | records
        if (has_runs or old_records) and kept_records != old_records:
            published.write_records(name, list(kept_records.values()))
        planned_count = len(experiment.runs)
        added_count = sum(map(bool, runs[planned_count:]))
        print(
            f"{name}: {sum(map(bool, runs[:planned_count]))} of {planned_count} runs"
            + (f", and {added_count} of later looks" if added_count else "")
        )
        if has_runs and None in measurements:
            print(f"  It lacks {format_count(measurements.count(None), 'measurement')}.")


def _find_publishable_runs(results_directory: Path) -> dict[str, Path]:
    """Return, by key, the runs of a clean commit and of verified code at the current revision."""
    run_directories, rejected = {}, []
    manifests = find_runs(results_directory / "runs")
    for path, manifest in sorted(manifests.items(), key=lambda item: item[1]["ended"]):
        if "imported" in manifest:
            continue
        is_verified = manifest.get("code") == get_revision_hash(manifest["revision"])
        if not (is_verified and _is_current_and_committed(manifest)):
            rejected.append(path)
        elif manifest["status"] != "failed":
            run_directories[published.get_record_key(manifest)] = path
    if rejected:
        print(
            f"Left out {format_count(len(rejected), 'run')} of unverified or retired code, or of "
            f"no clean commit, such as {rejected[-1]}. To publish those, delete them, run "
            "`make golden`, commit, and train them again."
        )
    return run_directories


def _find_measurement(
    measurement: Measurement, run_records: dict[str, Record], results_directory: Path
) -> Record | None:
    """Return the publishable measurement of the published runs, or else of the current code."""
    keys = (compute_digest(run.key) for run in measurement.runs)
    identities = [run_records.get(key, {}).get("identity", "") for key in keys]
    for name in (measurement.format_name(identities), measurement.name):
        if (path := results_directory / "measurements" / f"{name}.json").exists():
            if _is_current_and_committed(record := migrate_record(files.read_json(path))):
                return record
            print(f"Left out {path}, of no clean commit. Delete it, commit, and measure again.")
    return None


def _is_current_and_committed(record: Record) -> bool:
    return published.has_current_revision(record) and is_clean_commit(record.get("commit"))
