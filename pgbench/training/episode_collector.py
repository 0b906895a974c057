"""Collects one run's `episodes_per_update` episodes in parallel environments, one episode each."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgbench.compilation.compiler import compile_function
from pgbench.core.batch import Rollout
from pgbench.core.distributions import get_noise_shape, sample_noise
from pgbench.core.networks import FunctionalNetwork, build_network
from pgbench.core.normalization import ObservationScaling
from pgbench.core.settings import MAX_BATCH_SIZE, Settings
from pgbench.environments import tasks
from pgbench.environments.base import EnvState, VectorEnv
from pgbench.environments.spaces import Array
from pgbench.plugins.network import get_policy_architecture
from pgbench.training.collector import seed_envs
from pgbench.training.policy import Policy, select_actions
from pgbench.training.rollout_buffer import RolloutSpec


def select_shared_actions(
    network: FunctionalNetwork, policy: Policy, inputs: tuple[Tensor, Tensor]
) -> Tensor:
    """Select an action for each row of observations and noise, with the same weights."""
    return select_actions(network, policy, *inputs)


def select_candidate_actions(
    network: FunctionalNetwork, scaling: ObservationScaling, inputs: tuple[Tensor, Tensor, Tensor]
) -> Tensor:
    """Select an action for each row of weights, observations and noise."""

    def select_action(weights: Tensor, observation: Tensor, noise: Tensor) -> Tensor:
        return select_actions(network, Policy(weights, scaling), observation[None], noise[None])[0]

    return torch.func.vmap(select_action)(*inputs)


class StateReservoir:
    """A uniform sample of `size` of the simulator states that it is offered."""

    def __init__(self, size: int, generator: np.random.Generator) -> None:
        self.size, self.generator, self.offered_count = size, generator, 0
        self.samples: list[tuple[int, EnvState]] = []
        """Each state with its position in the order of the offers."""

    def offer(self, envs: VectorEnv, env_indices: Array) -> None:
        positions = self.offered_count + np.arange(len(env_indices))
        slots = np.where(positions < self.size, positions, self.generator.integers(positions + 1))
        for row in np.flatnonzero(slots < self.size).tolist():
            sample = int(positions[row]), envs.get_state(int(env_indices[row]))
            self.samples[slots[row] : slots[row] + 1] = [sample]
        self.offered_count += len(env_indices)


class EpisodeCollector:
    """It has the interface of `Collector`, for a pack of one run.

    Its rollout has one column, in which the episodes follow one another.
    """

    actor_count = 1

    def __init__(self, task: str, settings: Settings, is_compiled: bool) -> None:
        assert settings.parallel_episode_count
        self.env_count, self.is_compiled = settings.parallel_episode_count, is_compiled
        space_spec = tasks.inspect_task(task)[1]
        self.network = build_network(get_policy_architecture(space_spec, settings))
        self.envs = tasks.make_vector_env(task, self.env_count, settings.action_handling)
        self.active_indices: list[int] = []
        self.error: BaseException | None = None

    def start_run(self, index: int, spec: RolloutSpec, seed: np.random.SeedSequence) -> None:
        self.spec, self.active_indices = spec, [index]
        self.generator = seed_envs(self.envs, range(self.env_count), seed)

    def set_policy(self, index: int, policy: Policy) -> None:
        """`policy.weights` is one vector, or one row per candidate of an evolution strategy."""
        self.policy = policy

    def stop_run(self, index: int) -> BaseException | None:
        self.active_indices = []
        self.envs.deactivate(range(self.env_count))
        return next(filter(None, map(self.envs.get_error, range(self.env_count))), None)

    def can_checkpoint(self, index: int) -> bool:
        return self.error is None

    def collect(self, deadline: float = math.inf) -> int:
        """Run every episode to its end. A rollout is not interrupted at `deadline`."""
        envs, env_indices = self.envs, np.arange(self.env_count)
        reservoir = StateReservoir(self.spec.env_state_count, self.generator)
        actions = np.zeros((self.env_count, envs.space_spec.action_size), np.float32)
        final_observations = np.zeros_like(envs.observations)
        terminations, rows, step_count = np.zeros(self.env_count, bool), [], 0
        act = self._bind_policy(env_indices)
        while len(env_indices) and not self.error:
            if reservoir.size:
                reservoir.offer(envs, env_indices)
            observations = envs.observations[env_indices]
            noise = self._sample_noise(len(env_indices))
            actions[env_indices] = selected = act(torch.from_numpy(observations), noise).numpy()
            rewards, episode_ends = envs.step(actions)
            rows.append((env_indices, observations, selected, rewards[env_indices]))
            if (step_count := step_count + len(env_indices)) > MAX_BATCH_SIZE:
                self.error = RuntimeError(
                    f"an update's episodes took over {MAX_BATCH_SIZE:,} steps"
                )
            for env_index, is_terminal in episode_ends:
                self.error = self.error or envs.get_error(env_index)
                terminations[env_index] = is_terminal
                final_observations[env_index] = envs.observations[env_index]
            if episode_ends:
                ended_indices = [env_index for env_index, _ in episode_ends]
                envs.pause(ended_indices)
                env_indices = np.array(envs.active_indices, int)
                act = self._bind_policy(env_indices)
        self.rollout = _join_episodes(rows, terminations, final_observations, reservoir)
        if self.error:
            # No episode of an unfinished batch is logged, since the short ones end first.
            self.rollout.ended[:] = False
            self.rollout = self.rollout._replace(final_observations=final_observations[:1])
        else:
            envs.resume()
            for env_index in range(self.env_count):
                envs.reset(env_index)
        return 0

    def take_rollout(self, index: int) -> tuple[Rollout, BaseException | None]:
        return self.rollout, self.error

    def _bind_policy(self, env_indices: Array) -> Any:
        """Return a function from the observations and noise of `env_indices` to their actions."""
        weights, scaling = self.policy
        if weights.dim() == 1:
            act = compile_function(
                select_shared_actions, self.network, self.policy, enabled=self.is_compiled
            )
            return lambda observations, noise: act((observations, noise))
        act = compile_function(
            select_candidate_actions, self.network, scaling, enabled=self.is_compiled
        )
        candidates = weights[env_indices * len(weights) // self.env_count]
        return lambda observations, noise: act((candidates, observations, noise))

    def _sample_noise(self, row_count: int) -> Tensor:
        space_spec = self.envs.space_spec
        if self.spec.is_deterministic:
            return torch.zeros(row_count, *get_noise_shape(space_spec))
        return torch.from_numpy(sample_noise(space_spec, (row_count,), self.generator))

    def state_dict(self, index: int) -> dict[str, Any]:
        env_states = [*map(self.envs.get_state, range(self.env_count))]
        return {"generator": self.generator.bit_generator.state, "actors": env_states}

    def load_state_dict(self, index: int, state: dict[str, Any]) -> None:
        self.generator.bit_generator.state = state["generator"]
        for env_index, env_state in enumerate(state["actors"]):
            self.envs.set_state(env_index, env_state)


def _join_episodes(
    rows: list[tuple[Array, Array, Array, Array]],
    terminations: Array,
    final_observations: Array,
    reservoir: StateReservoir,
) -> Rollout:
    """Reorder the steps, which `rows` has by time, into one column of whole episodes."""
    env_indices, *arrays = map(np.concatenate, zip(*rows, strict=True))
    order = np.argsort(env_indices.astype(np.uint16), kind="stable")  # A radix sort.
    observations, actions, rewards = (array.take(order, 0)[:, None] for array in arrays)
    last_steps = np.bincount(env_indices).cumsum() - 1
    ended, terminated = np.zeros((2, len(order), 1), bool)
    ended[last_steps], terminated[last_steps, 0] = True, terminations
    env_states = {}
    if reservoir.samples:
        steps = np.argsort(order)
        env_states = {int(steps[position]): state for position, state in reservoir.samples}
    return Rollout(
        observations, actions, rewards, ended, terminated, final_observations, env_states
    )
