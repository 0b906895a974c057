"""The planner's schedule keeps 16 cores busy over the default target."""

import heapq
from types import SimpleNamespace

import numpy as np
import pytest
from snakemake.scheduling.greedy import Scheduler, SchedulerSettings

from pgbench.experiments.schema import read_experiment
from pgbench.experiments.targets import read_targets
from pgbench.pipeline.utilization import estimate_utilization, plan_training_jobs
from pgbench.runs.packing import simulate_schedule

CORES, MIN_BUSY_FRACTION = 16, 0.9
FURTHER_RUNS = """
tasks: [HalfCheetah-v5, Hopper-v5, InvertedDoublePendulum-v5, InvertedPendulum-v5, Reacher-v5,
  Swimmer-v5, Walker2d-v5]
seeds: 1000-1024
steps: 1_000_000
methods: [ppo, ppo-kl, trpo, a2c]
"""


@pytest.fixture(scope="module")
def default_experiments():
    return read_targets(None)["all"]


def simulate_snakemake(jobs, cores):
    """Return the wall time of `jobs` when Snakemake's own greedy scheduler selects them."""
    scheduler = Scheduler(None, SchedulerSettings(), None)
    pending = [
        SimpleNamespace(
            priority=job.resources.priority,
            seconds=job.resources.seconds,
            scheduler_resources={"_cores": 1},
            input=[],
        )
        for job in reversed(jobs)
    ]
    now, end_times = 0.0, []
    while pending:
        for job in scheduler.select_jobs(pending, pending, {"_cores": cores - len(end_times)}, {}):
            pending.remove(job)
            heapq.heappush(end_times, now + job.seconds)
        now = heapq.heappop(end_times)
    return max([now, *end_times])


def test_the_schedule_depends_on_the_order_of_the_jobs():
    assert simulate_schedule([2, 1, 1], cores=2) == 2
    assert simulate_schedule([1, 1, 2], cores=2) == 3


def test_the_default_target_keeps_the_cores_busy_in_snakemakes_order(default_experiments):
    utilization = estimate_utilization(CORES, default_experiments)
    runs = {run for experiment in default_experiments.values() for _, run in experiment.runs}
    assert utilization.run_count == len(runs)
    assert utilization.busy_fraction >= MIN_BUSY_FRACTION
    wall_seconds = simulate_snakemake(plan_training_jobs(default_experiments, CORES), CORES)
    assert wall_seconds == pytest.approx(utilization.wall_seconds, rel=1e-3)


def test_the_schedule_stays_near_optimal_if_the_estimates_are_wrong_by_a_factor_of_two(
    default_experiments,
):
    jobs, generator = plan_training_jobs(default_experiments, CORES), np.random.default_rng(0)
    estimates = np.array([job.resources.seconds for job in jobs])
    for _ in range(20):
        durations = estimates * 2 ** generator.uniform(-1, 1, len(jobs))
        # The longest job is one vine run, which no schedule can divide.
        lower_bound = max(durations.sum() / CORES, durations.max())
        assert lower_bound >= MIN_BUSY_FRACTION * simulate_schedule(durations, CORES)


def test_700_long_mujoco_runs_keep_the_cores_busy(default_experiments, tmp_path):
    (tmp_path / "further.yaml").write_text(FURTHER_RUNS)
    further = {"further": read_experiment(tmp_path / "further.yaml")}
    assert len(further["further"].runs) == 700
    for experiments in (further, default_experiments | further):
        assert estimate_utilization(CORES, experiments).busy_fraction >= MIN_BUSY_FRACTION
