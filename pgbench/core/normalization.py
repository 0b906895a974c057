"""Running statistics of observations and returns, updated once per batch."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pgbench.core.advantages import solve_linear_recurrence
from pgbench.core.settings import Settings
from pgbench.environments.spaces import Array, SpaceSpec

REWARD_LIMIT = 10.0


class RunningMeanStd:
    """The mean and variance of all samples so far, or 0 and 1 before the first."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = np.zeros(1)
        self.mean = np.zeros(shape)
        self.variance = np.ones(shape)

    def get_state_arrays(self) -> list[Array]:
        return [self.count, self.mean, self.variance]

    def update(self, samples: Array) -> None:
        # NumPy sums several times faster with the samples along the last axis.
        columns = np.moveaxis(samples, 0, -1).astype(np.float64, order="C")
        mean = columns.sum(-1) / len(samples)
        columns -= mean[..., None]
        variance = np.square(columns, out=columns).sum(-1) / len(samples)
        self.count += len(samples)
        weight, delta = len(samples) / self.count.item(), mean - self.mean
        self.mean += weight * delta
        self.variance[:] = (1 - weight) * (self.variance + weight * delta**2) + weight * variance

    def get_std(self, min_std: float) -> Array:
        return np.maximum(np.sqrt(self.variance), min_std)


class ObservationScaling(NamedTuple):
    """The map from a task's observations to a network's inputs. Policies store its field names."""

    mean: Tensor
    std: Tensor
    limit: Tensor

    def __call__(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.std).clamp(-self.limit, self.limit)


class ObservationNormalizer:
    """A run's observation statistics, and the scaling that was last derived from them."""

    def __init__(self, space_spec: SpaceSpec, settings: Settings) -> None:
        shape, self.min_std = space_spec.observation_shape, settings.min_observation_std
        has_fixed_scale = space_spec.is_image or space_spec.is_one_hot
        self.is_enabled = settings.normalise_observations and not has_fixed_scale
        self.is_frozen = settings.freeze_observation_statistics
        self.is_applied, limit = False, settings.observation_clip_range
        is_clipped = self.is_enabled and (settings.clip_frozen_observations or not self.is_frozen)
        self.statistics = RunningMeanStd(shape)
        self.scaling = ObservationScaling(
            torch.zeros(shape),
            torch.full(shape, 255.0 if space_spec.is_image else 1.0),
            torch.tensor(limit if is_clipped else np.inf),
        )
        self.mean, self.std = self.scaling.mean.numpy(), self.scaling.std.numpy()
        self.apply_statistics()

    @property
    def is_empty(self) -> bool:
        return not self.statistics.count.item()

    def update_statistics(self, observations: Array) -> None:
        """Add `observations` to the statistics, without changing the scaling yet."""
        if self.is_enabled and not (self.is_frozen and self.is_applied):
            self.statistics.update(observations)

    def apply_statistics(self) -> None:
        """Set the scaling to the current statistics."""
        if self.is_enabled:
            self.is_applied = not self.is_empty
            self.mean[:], self.std[:] = self.statistics.mean, self.statistics.get_std(self.min_std)

    def normalize(self, observations: Array) -> Tensor:
        return self.scaling(torch.from_numpy(observations))

    def state_dict(self) -> list[Array]:
        return [*self.statistics.get_state_arrays(), self.mean, self.std]

    def load_state_dict(self, state: list[Any]) -> None:
        for array, saved_array in zip(self.state_dict(), state, strict=True):
            array[...] = saved_array
        self.is_applied = bool(self.mean.any() or (self.std != 1).any())


class RewardScaler:
    """Divides rewards by the standard deviation of Rₜ = rₜ + γ·Rₜ₋₁, restarted each episode."""

    def __init__(self, actor_count: int, gamma: float) -> None:
        self.gamma = gamma
        self.last_returns = np.zeros(actor_count)
        self.statistics = RunningMeanStd((1,))

    def get_state_arrays(self) -> list[Array]:
        return [self.last_returns, *self.statistics.get_state_arrays()]

    def update_running_returns(self, rewards: Array, ended: Array) -> Array:
        """Return Rₜ for each step, continuing from the previous batch."""
        continues = ~np.roll(ended, 1, axis=0)
        continues[0] = True
        returns = solve_linear_recurrence(rewards, self.gamma * continues, self.last_returns)
        self.last_returns[:] = returns[-1] * ~ended[-1]
        return returns

    def scale_rewards(self, rewards: Array, ended: Array) -> Array:
        self.statistics.update(self.update_running_returns(rewards, ended).reshape(-1, 1))
        return np.clip(rewards / self.statistics.get_std(1e-4), -REWARD_LIMIT, REWARD_LIMIT)
