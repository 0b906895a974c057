"""The base class of tasks that are reimplemented over arrays, so one call steps all instances."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from pgbench.environments.base import Env, EnvState, EpisodeEnd, NotRestorableError, VectorEnv
from pgbench.environments.spaces import ActionHandling, Array, EnvSpaces

MANY_INDICES = 8
"""Above this count, filtering indices with NumPy is faster than with a loop."""


class ArrayEnv(VectorEnv):
    """Gymnasium's own environment supplies the constants and the time limit."""

    states: Array
    """The complete physical state, with one row per instance."""
    known_arguments: frozenset[str] = frozenset()
    """The keyword arguments of `gymnasium.make` that this class implements."""

    @classmethod
    def supports(cls, env: Env) -> bool:
        """Return whether this class reproduces `env`, which has only `known_arguments`."""
        return True

    def __init__(self, env: Env, env_count: int, handling: ActionHandling) -> None:
        super().__init__(EnvSpaces.from_env(env), env_count, handling)
        self.reference_env: Any = env.unwrapped
        self.time_limit = (env.spec and env.spec.max_episode_steps) or 0
        """0 if the caller enforces the time limit."""
        self.generators: dict[int, np.random.Generator] = {}
        self.step_count = 0
        self.truncation_steps = [0] * env_count
        self.not_terminated = np.zeros(env_count, bool)

    @abstractmethod
    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        """Update `states` and `observations`. Return rewards and termination flags."""

    @abstractmethod
    def sample_initial_state(self, env_index: int) -> Array:
        """Sample the instance's initial state as Gymnasium does, and return its observation."""

    def close(self) -> None:
        self.reference_env.close()

    def seed(self, env_index: int, seed: int) -> None:
        self.generators[env_index] = np.random.default_rng(seed)
        self.errors.pop(env_index, None)
        self.reset(env_index)

    def reset(self, env_index: int) -> None:
        self.observations[env_index] = self.sample_initial_state(env_index)
        self.truncation_steps[env_index] = self.step_count + self.time_limit

    def deactivate(self, env_indices: Sequence[int]) -> None:
        super().deactivate(env_indices)
        for env_index in env_indices:
            self.reset(env_index)

    def step(self, actions: Array) -> tuple[Array, list[EpisodeEnd]]:
        rewards, terminated = self.step_dynamics(self.convert_actions(actions))
        self.step_count += 1
        ended_indices, episode_ends = terminated.nonzero()[0].tolist(), []
        if self.step_count in self.truncation_steps:
            ended_indices = sorted(
                {
                    *ended_indices,
                    *(
                        index
                        for index, step in enumerate(self.truncation_steps)
                        if step == self.step_count
                    ),
                }
            )
        if len(ended_indices) > MANY_INDICES:  # Paused instances terminate again at every step.
            ended_indices = np.array(ended_indices)[~self.is_paused[ended_indices]].tolist()
        for env_index in ended_indices:
            if env_index in self.active_indices:
                episode_ends.append(EpisodeEnd(env_index, bool(terminated[env_index])))
            elif not self.is_paused[env_index]:
                self.reset(env_index)
        return rewards, episode_ends

    def get_state(self, env_index: int) -> EnvState:
        return {
            "generator": self.generators[env_index].bit_generator.state,
            "steps_left": self.truncation_steps[env_index] - self.step_count,
            "state": self.states[env_index].copy(),
            "observation": self.observations[env_index].copy(),
        }

    def set_state(self, env_index: int, state: EnvState) -> None:
        if "state" not in state:
            raise NotRestorableError("its checkpoint predates the task's array implementation")
        self.generators[env_index] = np.random.default_rng(0)
        self.generators[env_index].bit_generator.state = state["generator"]
        self.truncation_steps[env_index] = self.step_count + state["steps_left"]
        self.states[env_index] = state["state"]
        self.observations[env_index] = state["observation"]
