"""Steps a pack's environments together, and hands each run its rollout when that is complete.

No run waits for another: one whose rollout is complete is updated, and then continues.
"""

import math
from time import monotonic
from typing import Any

import numpy as np
import torch

from pgbench.compilation.compiler import vectorize_over_runs
from pgbench.core.batch import Rollout
from pgbench.core.distributions import get_noise_shape
from pgbench.core.networks import build_network
from pgbench.core.normalization import ObservationScaling
from pgbench.core.settings import Settings
from pgbench.environments import tasks
from pgbench.environments.base import EpisodeEnd, VectorEnv
from pgbench.plugins.network import get_policy_architecture
from pgbench.training.policy import Policy, select_actions
from pgbench.training.rollout_buffer import RolloutBuffer, RolloutSpec

MAX_SEGMENT_LENGTH = 256
WEIGHT_ALIGNMENT = 16
"""Each run's weights start at a multiple of this, because BLAS's rounding depends on alignment."""


def seed_envs(
    envs: VectorEnv, env_indices: range, seed: np.random.SeedSequence
) -> np.random.Generator:
    """Give each environment its own seed, and return a generator for the action noise."""
    noise_seed, *env_seeds = seed.spawn(1 + len(env_indices))
    for env_index, env_seed in zip(env_indices, env_seeds, strict=True):
        # Every simulator accepts a seed of 31 bits.
        envs.seed(env_index, int(env_seed.generate_state(1)[0]) >> 1)
    return np.random.default_rng(noise_seed)


class Collector:
    def __init__(self, task: str, settings: Settings, run_count: int, is_compiled: bool) -> None:
        """The runs agree with `settings` on the actors, hidden layers and action handling."""
        self.actor_count = settings.actor_count
        env_count = run_count * self.actor_count
        space_spec = tasks.inspect_task(task)[1]
        network = build_network(get_policy_architecture(space_spec, settings))
        self.envs = tasks.make_vector_env(task, env_count, settings.action_handling)
        self.buffers: dict[int, RolloutBuffer] = {}
        """By the run's index in the pack, for the runs that are still training."""
        self.ready_indices: list[int] = []

        shape = (run_count, *space_spec.observation_shape)
        self.policies = Policy(
            torch.zeros(run_count, network.size + -network.size % WEIGHT_ALIGNMENT),
            ObservationScaling(torch.zeros(shape), torch.ones(shape), torch.ones(run_count)),
        )
        self.noise = np.zeros((env_count, *get_noise_shape(space_spec)), np.float32)
        self.actions = np.zeros((env_count, space_spec.action_size), np.float32)
        observations, noise, actions = (
            torch.from_numpy(array).unflatten(0, (run_count, self.actor_count))
            for array in (self.envs.observations, self.noise, self.actions)
        )
        try:
            if is_compiled:
                self.envs.compile()
            self.select_actions = vectorize_over_runs(
                select_actions,
                network,
                stacked_arguments=[self.policies, observations, noise],
                out=actions,
                compiled=is_compiled,
            )
        except BaseException:
            self.envs.close()
            raise

    def start_run(self, index: int, spec: RolloutSpec, seed: np.random.SeedSequence) -> None:
        env_indices = range(index * self.actor_count, (index + 1) * self.actor_count)
        generator = seed_envs(self.envs, env_indices, seed)
        self.buffers[index] = RolloutBuffer(env_indices, spec, generator)

    @property
    def active_indices(self) -> list[int]:
        return list(self.buffers)

    def can_checkpoint(self, index: int) -> bool:
        """False after an environment error, so that a failed run is retried from before it."""
        return not self.get_error(index) and self.buffers[index].is_finite

    def set_policy(self, index: int, policy: Policy) -> None:
        self.policies.weights[index, : len(policy.weights)] = policy.weights
        for stacked_tensor, tensor in zip(self.policies.scaling, policy.scaling, strict=True):
            stacked_tensor[index] = tensor

    def stop_run(self, index: int) -> BaseException | None:
        """Close the run's environments, and return any error that this raised."""
        env_indices = self.buffers.pop(index).env_indices
        self.envs.deactivate(env_indices)
        return next(filter(None, map(self.envs.get_error, env_indices)), None)

    def collect(self, deadline: float = math.inf) -> int | None:
        """Step until a run's rollout is complete and return its index, or None at `deadline`."""
        while not self.ready_indices:
            self._collect_segment(deadline)
            self.ready_indices = [
                index
                for index, buffer in self.buffers.items()
                if buffer.is_complete_at(buffer.length)
            ]
            if not self.ready_indices and monotonic() >= deadline:
                return None
        return self.ready_indices.pop(0)

    def take_rollout(self, index: int) -> tuple[Rollout, BaseException | None]:
        """Return the run's complete rollout, and its environments' error, if any."""
        return self.buffers[index].take_rollout(self.envs.observations), self.get_error(index)

    def get_error(self, index: int) -> BaseException | None:
        buffer = self.buffers[index]
        env_errors = map(self.envs.get_error, buffer.env_indices)
        return buffer.error or next(filter(None, env_errors), None)

    def _collect_segment(self, deadline: float) -> None:
        envs, buffers = self.envs, self.buffers.values()
        length = min(MAX_SEGMENT_LENGTH, *[buffer.prepare_segment(envs) for buffer in buffers])
        noise = np.zeros((length, *self.noise.shape), np.float32)
        for buffer in buffers:
            noise[:, buffer.env_slice] = buffer.noise[:length]
        current_observations = envs.observations
        observations = np.empty((length, *current_observations.shape), current_observations.dtype)
        actions = np.empty((length, *self.actions.shape), np.float32)
        rewards = np.empty((length, len(current_observations)))

        for step in range(length):
            observations[step] = current_observations
            self.noise[...] = noise[step]
            self.select_actions()
            actions[step] = self.actions
            rewards[step], episode_ends = envs.step(self.actions)
            is_complete = bool(episode_ends) and self._end_episodes(episode_ends, step)
            if is_complete or (step % 16 == 15 and monotonic() >= deadline):
                length = step + 1
                break
        for buffer in buffers:
            buffer.add_segment(observations[:length], actions[:length], rewards[:length])

    def _end_episodes(self, episode_ends: list[EpisodeEnd], step: int) -> bool:
        """Record the episodes' ends and reset. Return whether that completed a rollout."""
        is_complete = False
        for env_index, is_terminal in episode_ends:
            index, actor = divmod(env_index, self.actor_count)
            buffer = self.buffers[index]
            if error := self.envs.get_error(env_index):
                buffer.error = error
            else:
                position = buffer.length + step, actor
                buffer.terminations[position] = is_terminal
                buffer.final_observations[position] = self.envs.observations[env_index].copy()
                self.envs.reset(env_index)
            is_complete |= buffer.is_complete_at(buffer.length + step + 1)
        return is_complete

    def state_dict(self, index: int) -> dict[str, Any]:
        buffer = self.buffers[index]
        return buffer.state_dict() | {"actors": [*map(self.envs.get_state, buffer.env_indices)]}

    def load_state_dict(self, index: int, state: dict[str, Any]) -> None:
        buffer = self.buffers[index]
        buffer.load_state_dict(state)
        for env_index, env_state in zip(buffer.env_indices, state["actors"], strict=True):
            self.envs.set_state(env_index, env_state)
        if buffer.is_complete_at(buffer.length):
            self.ready_indices.append(index)
