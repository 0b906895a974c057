"""The `report` command: summarize a directory's standalone runs, then update its pages."""

import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from pgbench.errors import InputError
from pgbench.experiments.outputs import SUFFIXES
from pgbench.experiments.summaries import get_summary_path
from pgbench.pipeline.config import contains_braces, normalize_directory
from pgbench.pipeline.snakemake_command import EXPERIMENT_VARIABLE, build_snakemake_command
from pgbench.reporting.discovery import summarize_by_budget
from pgbench.reporting.summary_file import STANDALONE_PATTERN, list_summary_paths, read_summary
from pgbench.runs.loading import find_runs, find_trial_directories
from pgbench.runs.records import Manifests
from pgbench.utils import files


def write_directory_report(directory: Path) -> Path:
    """Update the report on all experiments and runs below `directory`, and return its path."""
    runs, trials = find_runs(directory, trials=False), find_trial_directories(directory)
    if not (runs or trials or list_summary_paths(directory)):
        raise InputError(f"no run has ended below {directory}")
    with FileLock(directory / ".report.lock"):
        _update_standalone_summaries(directory, runs)
    _build_pages(directory, [trial.name for trial in trials])
    return directory / "report.html"


def _update_standalone_summaries(directory: Path, runs: Manifests) -> None:
    """Store a summary per budget of the `runs` that no experiment shows, if it has changed."""
    standalone_names, experiment_identities = set(), set()
    for path in list_summary_paths(directory):
        if path.match(STANDALONE_PATTERN):
            standalone_names.add(path.stem)
        else:
            local_runs = [run for run in read_summary(path)["runs"] if "published" not in run]
            experiment_identities |= {run["identity"] for run in local_runs}
    summaries = summarize_by_budget(runs, experiment_identities)
    for name, summary in summaries.items():
        path, content = get_summary_path(directory, name), files.encode_json(summary)
        if not path.exists() or path.read_bytes() != content:
            files.write_atomically(path, content)
    for name in standalone_names - summaries.keys():
        get_summary_path(directory, name).unlink()
    for kind in SUFFIXES:
        for output_directory in directory.glob(f"{kind}/{STANDALONE_PATTERN}/"):
            if output_directory.name not in summaries:
                shutil.rmtree(output_directory)


def _build_pages(directory: Path, trial_names: list[str]) -> None:
    """Have Snakemake update the pages of `directory` and of its trials. This never trains."""
    # Snakemake's metadata in the working directory shows which of the pipeline's files are current.
    results, working_directory = normalize_directory(directory), Path.cwd()
    if contains_braces(results) or not Path(".snakemake").is_dir():
        results, working_directory = Path(), directory
    pages = [str(results / name / "report.html") for name in ("", *trial_names)]
    options = ["--profile=none", "--config", f"results={results}", "wandb=disabled"]
    environment = {name: os.environ[name] for name in os.environ if name != EXPERIMENT_VARIABLE}
    completed = subprocess.run(
        build_snakemake_command([*options, "--", *pages]),
        cwd=working_directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if completed.returncode:
        lines = completed.stderr.splitlines()
        causes = [line.removeprefix("pgbench: ") for line in lines if line.startswith("pgbench: ")]
        raise InputError(causes[0] if causes else f"the report failed:\n{completed.stderr}")
