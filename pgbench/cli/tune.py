"""python -m pgbench tune. Each round and the confirmation are experiments of the workflow."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from pgbench.cli.pipeline import run_pipeline
from pgbench.pipeline.name_conflicts import choose_experiment_name
from pgbench.runs import forecast
from pgbench.runs.loading import TUNING_DIRECTORY
from pgbench.runs.packing import make_jobs
from pgbench.runs.requests import record_request
from pgbench.tracking import resolve_mode
from pgbench.tuning.schema import read_tuning
from pgbench.tuning.search import Search
from pgbench.utils.text import format_count


def run_tune_command(options: argparse.Namespace) -> None:
    tuning, mode = read_tuning(options.file), resolve_mode(options.wandb)
    root = options.out / TUNING_DIRECTORY
    search = Search(tuning, root, choose_experiment_name(root, options.file))
    print(
        f"The search has {format_count(tuning.run_count, 'run')}, in "
        f"{format_count(tuning.options.trials, 'trial')} per method. "
        f"The confirmation has {format_count(len(tuning.experiment.runs), 'run')}."
    )
    if options.dry_run:
        runs = [run for proposal in search.propose_round(0) for run in search.list_runs(*proposal)]
        cores = options.jobs or options.cores or os.process_cpu_count() or 1
        print(forecast.format_time_estimate(make_jobs(runs, cores), cores, "The first round"))
        return

    def list_arguments(experiment_file: Path, results: Path, wandb_mode: str) -> list[str]:
        arguments = []
        for name in ("cores", "jobs", "profile"):
            if value := getattr(options, name):
                arguments += [f"--{name}", str(value)]
        config = f"experiment={experiment_file}", f"results={results}", f"wandb={wandb_mode}"
        return [*arguments, "--config", *config]

    def train_experiment(experiment_file: Path) -> None:
        command = [sys.executable, "-P", "-m", "pgbench", "run", "--until", "train"]
        command += list_arguments(experiment_file, root, "disabled")
        if exit_code := subprocess.run(command).returncode:
            raise SystemExit(exit_code)

    record_request(root, search.name, search.name, [], options.file)  # This reserves the name.
    confirmation_file = search.run_rounds(train_experiment)
    print(f"Confirming on held-out seeds, with {confirmation_file}", flush=True)
    run_pipeline(list_arguments(confirmation_file, options.out, mode))
