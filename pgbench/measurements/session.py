"""Runs the training loop for one run, so that a measurement can inspect it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from pgbench.algorithms.vine import BranchError
from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.core.batch import Rollout
from pgbench.core.learner import PolicyGradientLearner
from pgbench.environments.spaces import Array
from pgbench.measurements import MeasurementError
from pgbench.runs.spec import RunSpec
from pgbench.training.loop import TrainingLoop
from pgbench.utils.user_code import format_user_error


class MeasurementSession:
    """It sees the same episodes as the stored run of that seed, and stores nothing."""

    def __init__(self, loop: TrainingLoop) -> None:
        self.loop, self.trainer = loop, loop.trainers[0]

    @property
    def learner(self) -> PolicyGradientLearner:
        assert isinstance(self.trainer.learner, PolicyGradientLearner)
        return self.trainer.learner

    def collect_rollout(self) -> Rollout:
        """Return the current policy's next rollout, without updating on it."""
        self.loop.collector.collect()
        rollout, env_error = self.loop.collector.take_rollout(0)
        self.trainer.record_rollout(rollout, env_error)
        self._raise_error()
        return rollout

    def iterate_updates(self) -> Iterator[None]:
        """Spend the run's budget, pausing after each update."""
        while self.trainer.progress < 1:
            self.loop.step()
            self._raise_error()
            yield

    def get_action_probabilities(self, observations: ArrayLike) -> Array:
        """Return π(a|s) of a Discrete task, with one row per observation."""
        inputs = self.learner.make_inputs(np.array(observations, np.float32))
        distribution, _ = self.learner.network(self.learner.weights, inputs)
        return distribution.log_probs[:, 0].exp().double().numpy()

    def _raise_error(self) -> None:
        if isinstance(error := self.trainer.error, CompilerUnavailableError):
            raise error
        if error:
            raise MeasurementError(format_user_error(error))


@contextmanager
def open_session(run: RunSpec) -> Iterator[MeasurementSession]:
    with TrainingLoop([run], run.should_compile) as loop:
        try:
            yield MeasurementSession(loop)
        except BranchError as error:
            raise MeasurementError(format_user_error(error.error)) from None
