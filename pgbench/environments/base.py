"""The interface of vector environments, as the training loop uses it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from pgbench.environments.spaces import (
    ActionHandling,
    Array,
    EnvSpaces,
    make_action_converter,
    make_space_spec,
)

Env = gymnasium.Env[Any, Any]
EnvState = dict[str, Any]


class TimeCounter:
    seconds = 0.0


SIMULATOR_TIMER = TimeCounter()
"""The time that this process has spent inside simulators."""


class EpisodeEnd(NamedTuple):
    env_index: int
    terminated: bool
    """False if only a time limit ended the episode."""


class NotRestorableError(Exception):
    """An environment did not return to its saved state."""


class VectorEnv(ABC):
    """Independent instances of one task, each with its own random generator.

    There is no automatic reset: after an episode ends, `observations` holds its final
    observation until the caller resets that instance.
    """

    def __init__(self, env_spaces: EnvSpaces, env_count: int, handling: ActionHandling) -> None:
        self.space_spec = make_space_spec(*env_spaces)
        self.convert_actions = make_action_converter(env_spaces.action_space, handling)
        self.observations: Array = np.zeros(
            (env_count, *self.space_spec.observation_shape),
            np.uint8 if self.space_spec.is_image else np.float32,
        )
        self.active_indices = list(range(env_count))
        self.is_paused = np.zeros(env_count, bool)
        self.errors: dict[int, Exception] = {}

    def compile(self) -> None:  # noqa: B027
        """Compile the dynamics, if this kind of environment can. That may change their rounding."""

    def deactivate(self, env_indices: Sequence[int]) -> None:
        """Stop stepping the instances in `env_indices` and reporting their episode ends."""
        self.active_indices = [index for index in self.active_indices if index not in env_indices]

    def pause(self, env_indices: Sequence[int]) -> None:
        """Stop stepping the instances in `env_indices` and reporting their ends, until `resume`."""
        self.is_paused[env_indices] = True
        self.active_indices = np.flatnonzero(~self.is_paused).tolist()

    def resume(self) -> None:
        """Step every instance again. Those that were paused must be reset first."""
        self.is_paused[:] = False
        self.active_indices = list(range(len(self.is_paused)))

    def get_error(self, env_index: int) -> Exception | None:
        """Return the error that occurred in the instance, if there was one."""
        return self.errors.get(env_index)

    @abstractmethod
    def close(self) -> None:
        """Release the resources of all instances."""

    @abstractmethod
    def seed(self, env_index: int, seed: int) -> None:
        """Begin the episode that Gymnasium's `reset(seed=seed)` begins."""

    @abstractmethod
    def reset(self, env_index: int) -> None:
        """Begin the next episode, continuing the instance's random generator."""

    @abstractmethod
    def step(self, actions: Array) -> tuple[Array, list[EpisodeEnd]]:
        """Apply the policies' actions, one row per instance. Return rewards and episode ends.

        The next step may overwrite the rewards.
        """

    @abstractmethod
    def get_state(self, env_index: int) -> EnvState:
        """Return the instance's state as JSON values and arrays."""

    @abstractmethod
    def set_state(self, env_index: int, state: EnvState) -> None:
        """Restore a result of `get_state`, or raise NotRestorableError."""


class PerInstanceVectorEnv(VectorEnv):
    """A vector environment whose instances each hold resources, which deactivation releases."""

    @abstractmethod
    def close_instance(self, env_index: int) -> None:
        """Release the resources of the instance, if it has any."""

    def close(self) -> None:
        for env_index in range(len(self.observations)):
            self.close_instance(env_index)

    def compile(self) -> None:
        """Compile the dynamics, if this kind of environment can. That may change their rounding."""

    def deactivate(self, env_indices: Sequence[int]) -> None:
        super().deactivate(env_indices)
        for env_index in env_indices:
            self.close_instance(env_index)
