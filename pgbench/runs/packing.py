"""Which runs train together in one process."""

import functools
import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from pgbench.core.settings import TYPICAL_EPISODE_LENGTH
from pgbench.environments.task_names import parse_task
from pgbench.environments.tasks import find_array_env, inspect_task
from pgbench.plugins.signatures import get_policy_key
from pgbench.runs.spec import RunSpec

type Pack = list[RunSpec]
type CostedPacks = list[tuple[float, Pack]]
"""The packs of one group of compatible runs, each with its estimated cost."""

MAX_RUNS = 24
MAX_BUFFERED_VALUES = 25_000_000
"""Observation values that a pack's rollout buffers may hold, so that it stays well under 1 GB."""

# Rough costs in microseconds. They size and order the packs, and give estimates of the time.
ENV_STEP_COSTS = {
    "Acrobot-v1": 0.5,
    "Ant-v5": 200,
    "CartPole-v1": 0.5,
    "HalfCheetah-v5": 25,
    "Hopper-v5": 52,
    "Humanoid-v5": 290,
    "HumanoidStandup-v5": 330,
    "InvertedDoublePendulum-v5": 32,
    "InvertedPendulum-v5": 10,
    "MountainCarContinuous-v0": 9,
    "Pendulum-v1": 0.5,
    "Pusher-v5": 35,
    "Reacher-v5": 13,
    "Swimmer-v5": 24,
    "Walker2d-v5": 77,
    "pgbench/TrpoCartPole-v0": 0.1,
    "pgbench/TrpoHopper-v0": 15,
    "pgbench/TrpoSwimmer-v0": 5,
    "pgbench/TrpoWalker-v0": 11,
}
DEFAULT_ENV_STEP_COST, LECTURE_ENV_STEP_COST = 50, 5
PACK_STEP_COST = 45
UPDATE_OVERHEAD_COST = 800
UNCOMPILED_SLOWDOWN = 18
JOB_START_COST = 5e6


def estimate_run_cost(run: RunSpec) -> float:
    """Return the microseconds that `run` adds to its pack."""
    values = vars(run.settings)
    step_cost = 3 + UPDATE_OVERHEAD_COST / max(run.settings.steps_per_update, 100)
    if isinstance(epochs := values.get("epochs"), int):
        # An epoch costs more if it trains the policy together with the critic.
        step_cost += epochs * (1.8 if "value_coefficient" in values else 1)
    step_cost += 3 if "cg_iterations" in values else 0
    step_cost *= 1 if run.should_compile else UNCOMPILED_SLOWDOWN
    env_step_cost = _get_env_step_cost(run.task)
    if interval := run.settings.evaluation_interval:
        steps_per_evaluation = run.settings.evaluation_episodes * TYPICAL_EPISODE_LENGTH
        spacing = max(interval, run.settings.rollout_size)
        step_cost += steps_per_evaluation / spacing * (env_step_cost + 3)
    return run.expected_steps * (env_step_cost + step_cost)


def estimate_pack_cost(pack: Pack) -> float:
    """Return the microseconds that training `pack` takes."""
    step_count = max(run.expected_steps for run in pack) / _get_env_count(pack[0])
    start_cost = JOB_START_COST * pack[0].should_compile
    return start_cost + PACK_STEP_COST * step_count + sum(map(estimate_run_cost, pack))


class ResourceEstimate(NamedTuple):
    seconds: float
    megabytes: int

    @property
    def priority(self) -> int:
        """Snakemake starts the job with the highest priority first, which is then the longest."""
        return int(self.seconds)


def estimate_resources(job: list[Pack]) -> ResourceEstimate:
    """Return what a cluster job needs for torch, the compiler, the rollouts and one update."""

    def count_values(pack: Pack) -> int:
        per_sample = _get_observation_size(pack) * (3 * len(pack) + 6)
        return _get_max_batch_size(pack) * (per_sample + 8 * sum(pack[0].settings.hidden))

    megabytes = 1500 + 4 * max(map(count_values, job)) // 10**6
    return ResourceEstimate(sum(map(estimate_pack_cost, job)) / 1e6, megabytes)


def make_jobs(runs: Iterable[RunSpec], cores: int) -> list[list[Pack]]:
    """Return one job per pack, except that packs shorter than a job's start share jobs."""
    packs = make_packs(runs, cores)
    short_packs = [pack for pack in packs if estimate_pack_cost(pack) < JOB_START_COST]
    shared_jobs = [short_packs[start::cores] for start in range(min(cores, len(short_packs)))]
    return [[pack] for pack in packs[: len(packs) - len(short_packs)]] + shared_jobs


def make_packs(runs: Iterable[RunSpec], cores: int) -> list[Pack]:
    """Return packs, longest first, as large as possible while all `cores` stay busy."""
    groups_by_key: dict[Hashable, Pack] = defaultdict(list)
    for run in runs:
        groups_by_key[_get_pack_key(run)].append(run)
    groups = [sorted(g, key=estimate_run_cost, reverse=True) for g in groups_by_key.values()]
    splits = [_split_group(g, math.ceil(len(g) / _get_max_pack_size(g))) for g in groups]

    def estimate_time() -> float:
        return estimate_makespan((cost for split in splits for cost, _ in split), cores)

    cores = max(1, min(cores, sum(map(len, groups))))  # A cluster may offer unlimited jobs.
    best_splits, best_time = list(splits), estimate_time()
    for _ in range(3 * (cores - 1)):
        divisible = [index for index, split in enumerate(splits) if len(split[0][1]) > 1]
        if not divisible:
            break
        longest = max(divisible, key=lambda index: splits[index][0][0])
        splits[longest] = _split_group(groups[longest], len(splits[longest]) + 1)
        if (time := estimate_time()) < best_time:
            best_splits, best_time = list(splits), time
    packs = (pack for split in best_splits for _, pack in split)
    return sorted(packs, key=estimate_pack_cost, reverse=True)


def estimate_makespan(costs: Iterable[float], cores: int) -> float:
    """Return when the last core stops, if each free core takes the longest remaining job."""
    return simulate_schedule(sorted(costs, reverse=True), cores)


def simulate_schedule(durations: Iterable[float], cores: int) -> float:
    """Return when the last core stops, if each free core takes the next of `durations`."""
    end_times = [0.0] * cores
    for duration in durations:
        heapq.heapreplace(end_times, end_times[0] + duration)
    return max(end_times)


@functools.cache
def _get_env_step_cost(task: str) -> float:
    """A task with arguments that an array implementation covers costs as much as its id."""
    env_id = parse_task(task)[0].name if find_array_env(task) else task
    default_cost = LECTURE_ENV_STEP_COST if task.startswith("pgbench/") else DEFAULT_ENV_STEP_COST
    return ENV_STEP_COSTS.get(env_id, default_cost)


def _get_pack_key(run: RunSpec) -> Hashable:
    """Runs can share a pack if they act alike. Each is updated separately, by any algorithm."""
    settings = run.settings
    if settings.parallel_episode_count:
        return run  # Its parallel episodes fill a pack.
    handling = settings.action_handling
    return run.task, get_policy_key(settings), settings.actor_count, handling, run.should_compile


def _get_env_count(run: RunSpec) -> int:
    return run.settings.parallel_episode_count or run.settings.actor_count


def _get_max_batch_size(runs: Pack) -> int:
    return max(run.settings.rollout_size for run in runs)


def _get_observation_size(runs: Pack) -> int:
    return math.prod(inspect_task(runs[0].task)[1].observation_shape)


def _get_max_pack_size(group: Pack) -> int:
    values_per_run = _get_max_batch_size(group) * _get_observation_size(group)
    return max(1, min(MAX_RUNS, MAX_BUFFERED_VALUES // values_per_run))


def _split_group(group: Pack, pack_count: int) -> CostedPacks:
    packs = [group[start::pack_count] for start in range(pack_count)]
    return [(estimate_pack_cost(pack), pack) for pack in packs]
