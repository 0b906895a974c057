"""One run's buffers in a pack: its action noise, and the steps that it has collected so far."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from pgbench.core.batch import Rollout
from pgbench.core.distributions import get_noise_shape, sample_noise
from pgbench.environments.base import EnvState, VectorEnv
from pgbench.environments.spaces import Array, SpaceSpec

MAX_EPISODE_LENGTH = 1_000_000
"""How many steps past its horizon a batch of whole episodes may wait for one to end."""


class RolloutSpec(NamedTuple):
    """How a run collects its rollouts."""

    horizon: int
    whole_episodes: bool
    """Whether a rollout continues past `horizon` to the end of its episode."""
    is_deterministic: bool
    env_state_count: int
    """How many simulator states to save, at uniformly chosen steps."""


class RolloutBuffer:
    def __init__(
        self, env_indices: range, spec: RolloutSpec, generator: np.random.Generator
    ) -> None:
        """`env_indices` are the run's actors in the pack's vector environment."""
        self.env_indices, self.spec, self.generator = env_indices, spec, generator
        self.env_slice = slice(env_indices.start, env_indices.stop)
        self.error: BaseException | None = None
        self.length = 0
        self.noise: Array = np.empty(0)
        self.segments: list[list[Array]] = []
        self.final_observations: dict[tuple[int, int], Array] = {}
        self.terminations: dict[tuple[int, int], bool] = {}
        """For each (step, actor) that ended an episode, whether the episode terminated."""
        self.pending_state_steps: list[int] = []
        """The steps whose simulator state is still to be saved, with the next one last."""
        self.env_states: dict[int, EnvState] = {}

    def prepare_segment(self, envs: VectorEnv) -> int:
        """Sample noise and save the simulator state, if due. Return how many steps may follow."""
        if not len(self.noise):
            self.noise = self._sample_noise(envs.space_spec)
        if self.spec.env_state_count and not self.length:
            steps = self.generator.choice(self.spec.horizon, self.spec.env_state_count, False)
            self.pending_state_steps = sorted(steps.tolist(), reverse=True)
        pending = self.pending_state_steps
        if pending and pending[-1] == self.length:
            self.env_states[pending.pop()] = envs.get_state(self.env_indices.start)
        return min(len(self.noise), pending[-1] - self.length) if pending else len(self.noise)

    def _sample_noise(self, space_spec: SpaceSpec) -> Array:
        # Blocks of a fixed size keep a run's random stream independent of its pack.
        horizon = self.spec.horizon
        shape = max(horizon, 128) if self.spec.whole_episodes else horizon, len(self.env_indices)
        if self.spec.is_deterministic:
            return np.zeros(shape + get_noise_shape(space_spec), np.float32)
        return sample_noise(space_spec, shape, self.generator)

    def add_segment(self, observations: Array, actions: Array, rewards: Array) -> None:
        """Append this run's columns of the pack's latest steps."""
        columns = self.env_slice
        self.segments.append([observations[:, columns], actions[:, columns], rewards[:, columns]])
        self.length += len(rewards)
        self.noise = self.noise[len(rewards) :]

    def is_complete_at(self, length: int) -> bool:
        """Return whether the rollout ends after `length` steps, as it does on an error."""
        if self.error or length < self.spec.horizon:
            return self.error is not None
        is_in_episode = self.spec.whole_episodes and (length - 1, 0) not in self.terminations
        if is_in_episode and length > self.spec.horizon + MAX_EPISODE_LENGTH:
            self.error = RuntimeError(f"an episode ran for over {MAX_EPISODE_LENGTH:,} steps")
        return not is_in_episode or self.error is not None

    def take_rollout(self, latest_observations: Array) -> Rollout:
        """Return the rollout, and start an empty one."""
        observations, actions, rewards = map(np.concatenate, zip(*self.segments, strict=True))
        ended, terminated = np.zeros((2, *rewards.shape), bool)
        for position, is_terminal in self.terminations.items():
            ended[position], terminated[position] = True, is_terminal
        by_position = self.final_observations
        for actor, env_index in enumerate(self.env_indices):
            by_position.setdefault((self.length - 1, actor), latest_observations[env_index])
        final_observations = np.array([by_position[position] for position in sorted(by_position)])
        rollout = Rollout(
            observations, actions, rewards, ended, terminated, final_observations, self.env_states
        )
        self.length, self.noise, self.segments = 0, self.noise[:0], []
        self.final_observations, self.terminations, self.env_states = {}, {}, {}
        return rollout

    @property
    def is_finite(self) -> bool:
        arrays = itertools.chain(self.final_observations.values(), *self.segments)
        return all(np.isfinite(array).all() for array in arrays)

    def state_dict(self) -> dict[str, Any]:
        """Include the unfinished rollout, which can take minutes. The keys are a stored format."""
        if self.segments:
            self.segments = [[*map(np.concatenate, zip(*self.segments, strict=True))]]
        return {
            "generator": self.generator.bit_generator.state,
            "plain": {
                "length": self.length,
                "noise": self.noise,
                "pieces": self.segments,
                "marks": self.pending_state_steps,
            },
            "endings": [
                (*position, is_terminal, self.final_observations[position])
                for position, is_terminal in self.terminations.items()
            ],
            "snapshots": list(self.env_states.items()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generator.bit_generator.state = state["generator"]
        fields = state["plain"]
        self.length, self.noise = fields["length"], fields["noise"]
        self.segments, self.pending_state_steps = fields["pieces"], fields["marks"]
        self.env_states = dict(state["snapshots"])
        for step, actor, is_terminal, observation in state["endings"]:
            self.terminations[step, actor] = is_terminal
            self.final_observations[step, actor] = observation
