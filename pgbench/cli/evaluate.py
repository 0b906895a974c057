"""python -m pgbench evaluate."""

import argparse
import math

import torch

from pgbench.evaluation.policy import TrainedPolicy, find_runs_with_policies, find_single_run
from pgbench.reporting.statistics import compute_student_margin
from pgbench.runs.labels import make_labels
from pgbench.utils.text import format_count


def run_evaluate_command(options: argparse.Namespace) -> None:
    """Print the mean return of each stored policy below `options.directory`."""
    torch.set_num_threads(1)
    runs = find_runs_with_policies(
        find_single_run(options.directory) if options.video else options.directory
    )
    action_mode = "deterministic" if options.deterministic else "sampled"
    labeled_runs = zip(make_labels(list(runs.values())), runs.items(), strict=True)
    for label, (run_directory, run) in sorted(labeled_runs, key=lambda pair: pair[0]):
        episodes = TrainedPolicy(run_directory).evaluate(
            options.episodes, options.deterministic, options.seed, options.video
        )
        returns = episodes["episode_return"]
        margin = (
            ""
            if math.isnan(half_width := compute_student_margin(returns))
            else f" ± {half_width:.1f} (95%)"
        )
        print(
            f"{label} on {run['task']}, seed {run['seed']}: mean return {returns.mean():.1f}"
            f"{margin} over {format_count(len(returns), 'episode')}, {action_mode} actions",
            flush=True,
        )
    if options.video:
        print(f"Recorded {options.video}")
