"""Advantage estimators. Every array has the shape (step_count, actor_count)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pgbench.core.settings import GaeSettings, PolicyGradientSettings
from pgbench.environments.spaces import Array


class Trajectories(NamedTuple):
    rewards: Array
    values: Array
    """V(sₜ), or q̂(sₜ, ·) along a third axis."""
    next_values: Array
    """V(sₜ₊₁) in the same episode, or 0 after termination."""
    ended: Array
    """Whether step t was the last of its episode."""


class AdvantageEstimate(NamedTuple):
    advantages: Array
    value_targets: Array


type AdvantageEstimator = Callable[[Trajectories, Any], AdvantageEstimate]


def compute_returns(trajectories: Trajectories, gamma: float) -> Array:
    """Return Gₜ = Σₗ γˡ·rₜ₊ₗ, up to the end of each episode (Sutton and Barto, eq. 3.8)."""
    return discounted_sums(trajectories.rewards, gamma, trajectories.ended)


def get_episode_indices(ended: Array) -> Array:
    """Return the index of each step's episode, for a batch of whole episodes in one column."""
    return ended.cumsum() - ended.ravel()


def compute_episode_returns(rewards: Array, ended: Array) -> Array:
    """Return each episode's undiscounted return, for a batch of whole episodes in one column."""
    return np.bincount(get_episode_indices(ended), rewards.ravel())


def get_time_steps(ended: Array) -> Array:
    """Return t: the steps since the start of each episode, or of the batch."""
    steps = np.arange(len(ended))[:, None]
    starts = np.zeros(ended.shape, int)
    starts[1:] = ended[:-1] * steps[1:]
    return steps - np.maximum.accumulate(starts)


def compute_return_advantages(
    trajectories: Trajectories, settings: PolicyGradientSettings
) -> AdvantageEstimate:
    """Return Aₜ = Gₜ, with no baseline and no centering (Sutton and Barto, eq. 13.8)."""
    returns = compute_returns(trajectories, settings.gamma)
    return AdvantageEstimate(returns, value_targets=returns)


def compute_baseline_advantages(
    trajectories: Trajectories, settings: PolicyGradientSettings
) -> AdvantageEstimate:
    """Return Aₜ = Gₜ − V(sₜ) (Sutton and Barto, eq. 13.11)."""
    returns = compute_returns(trajectories, settings.gamma)
    return AdvantageEstimate(returns - trajectories.values, value_targets=returns)


def td_errors(trajectories: Trajectories, gamma: float) -> Array:
    """Return the temporal-difference errors δₜ = rₜ + γ·V(sₜ₊₁) − V(sₜ) (PPO, eq. 12)."""
    return trajectories.rewards + gamma * trajectories.next_values - trajectories.values


def compute_gae(trajectories: Trajectories, settings: GaeSettings) -> AdvantageEstimate:
    """Return Aₜ = Σₗ (γλ)ˡ·δₜ₊ₗ, restarted after each episode (PPO, eq. 11).

    The value targets are Aₜ + V(sₜ).
    """
    errors = td_errors(trajectories, settings.gamma)
    advantages = discounted_sums(errors, settings.gamma * settings.gae_lambda, trajectories.ended)
    return AdvantageEstimate(advantages, value_targets=advantages + trajectories.values)


def normalize_advantages(advantages: Array) -> Array:
    """Shift and scale `advantages` to mean 0 and standard deviation 1."""
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def discounted_sums(terms: Array, discount: float, ended: Array) -> Array:
    """Return Σₗ discountˡ·termsₜ₊ₗ, up to the end of the episode or of the batch."""
    final_values = np.zeros(terms.shape[1])
    return solve_linear_recurrence(terms[::-1], discount * ~ended[::-1], final_values)[::-1]


def solve_linear_recurrence(terms: Array, factors: Array, initial_values: Array) -> Array:
    """Return yₜ = termsₜ + factorsₜ·yₜ₋₁ along the first axis, with y₋₁ = `initial_values`."""
    # A parallel scan: each pass doubles the number of steps summed, so 2048 steps take 11 passes.
    # A long batch is complete once the passes cover its longest episode.
    sums, factors = terms.astype(np.float64), factors.astype(np.float64)
    sums[0] += factors[0] * initial_values
    offset = 1
    while offset < len(sums) and (offset < 512 or factors[offset:].any()):
        sums[offset:] += factors[offset:] * sums[:-offset]
        factors[offset:] = factors[offset:] * factors[:-offset]
        offset *= 2
    return sums
