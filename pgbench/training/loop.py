"""The training loop, for a pack of runs in one single-threaded process. It stores nothing."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter, process_time
from typing import Self

import torch
from threadpoolctl import threadpool_limits

from pgbench.compilation import compiler
from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.environments.base import SIMULATOR_TIMER
from pgbench.environments.mujoco_timers import disable_mujoco_timers
from pgbench.runs.spec import RunSpec
from pgbench.training.collector import Collector
from pgbench.training.episode_collector import EpisodeCollector
from pgbench.training.trainer import AnyCollector, RunTrainer


@functools.cache
def configure_libraries() -> None:
    """Use one thread, so that results do not depend on the core count, and no MuJoCo timers."""
    disable_mujoco_timers()
    torch.set_num_threads(1)
    threadpool_limits(1, "blas")


def create_collector(runs: Sequence[RunSpec], is_compiled: bool) -> AnyCollector:
    if not runs[0].settings.parallel_episode_count:
        return Collector(runs[0].task, runs[0].settings, len(runs), is_compiled)
    (run,) = runs  # Its parallel episodes fill a pack.
    return EpisodeCollector(run.task, run.settings, is_compiled)


class TrainingLoop:
    """As a context manager, it closes its environments on exit."""

    def __init__(self, runs: Sequence[RunSpec], is_compiled: bool) -> None:
        configure_libraries()
        self.trainers: list[RunTrainer] = []
        with measure_time("start", self.trainers):
            self.collector = create_collector(runs, is_compiled)
            self.trainers += [
                RunTrainer(run, self.collector, index, is_compiled)
                for index, run in enumerate(runs)
            ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.collector.envs.close()

    @property
    def active_trainers(self) -> list[RunTrainer]:
        return [self.trainers[index] for index in self.collector.active_indices]

    def step(self, deadline: float = math.inf) -> RunTrainer | None:
        """Collect until one run's rollout is complete, update that run, and return its trainer.

        Return None if `deadline`, a `time.monotonic` value, comes first.
        """
        with measure_time("rollout", self.active_trainers):
            try:
                index = self.collector.collect(deadline)
            except CompilerUnavailableError as error:  # An EpisodeCollector compiles on first use.
                self.trainers[0].error = error
                return self.trainers[0]
            if index is None:
                return None
            rollout, env_error = self.collector.take_rollout(index)
        trainer = self.trainers[index]
        evaluate_if_due(trainer)  # The initial policy, before the first update replaces it.
        if not trainer.error:
            with measure_time("update", [trainer]):
                trainer.learn(rollout, env_error)
            evaluate_if_due(trainer)
        return trainer


def evaluate_if_due(trainer: RunTrainer) -> None:
    if trainer.is_evaluation_due:
        with measure_time("evaluation", [trainer]):
            trainer.evaluate()


@contextmanager
def measure_time(phase: str, trainers: Sequence[RunTrainer]) -> Iterator[None]:
    """Divide the block's time among `trainers`, timing compilation and simulation apart."""

    def read_clocks() -> Iterable[float]:
        return perf_counter(), compiler.compilation_seconds, SIMULATOR_TIMER.seconds, process_time()

    start_times = read_clocks()
    yield
    total, compiling, simulating, cpu = (
        end - start for start, end in zip(start_times, read_clocks(), strict=True)
    )
    phases = {
        phase: total - compiling - simulating,
        "compiling": compiling,
        "simulator": simulating,
    }
    for trainer in trainers:
        trainer.metrics.cpu_seconds += cpu / len(trainers)
        for name, seconds in phases.items():
            trainer.metrics.seconds[name] += seconds / len(trainers)
