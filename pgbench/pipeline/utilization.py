"""How busy the planner's schedule keeps a number of cores, according to its cost estimates."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from pgbench.experiments.targets import Experiments, read_targets
from pgbench.pipeline.planner import JobPlanner, LaunchSettings, TrainingJob
from pgbench.runs.packing import simulate_schedule


class Utilization(NamedTuple):
    busy_fraction: float
    """The jobs' total time, divided by the product of the core count and `wall_seconds`."""
    wall_seconds: float
    longest_job_seconds: float
    job_count: int
    run_count: int


def plan_training_jobs(experiments: Experiments, cores: int) -> list[TrainingJob]:
    """Return the jobs that train `experiments` from scratch, in the order that they start.

    Training jobs have no inputs, so Snakemake gives each free core the job of highest priority.
    An experiment with `max_seeds` contributes the runs of its first look.
    """
    with tempfile.TemporaryDirectory() as root:
        settings = LaunchSettings("simulation", cores, "disabled", reuse_published=False)
        planner = JobPlanner(Path(root), dict(experiments), None, settings)
        planner.add_experiments(list(experiments))
    return sorted(planner.training_jobs.values(), key=lambda job: -job.resources.priority)


def estimate_utilization(cores: int, experiments: Experiments | None = None) -> Utilization:
    """Simulate the training of `experiments`, by default those of the target `all`."""
    jobs = plan_training_jobs(experiments or read_targets(None)["all"], cores)
    durations = [job.resources.seconds for job in jobs]
    wall_seconds = simulate_schedule(durations, cores)
    run_count = sum(len(pack) for job in jobs for pack in job.packs)
    busy_fraction = sum(durations) / (cores * wall_seconds)
    return Utilization(busy_fraction, wall_seconds, max(durations), len(jobs), run_count)
