"""The short corridor's gradient by the theorem, by finite differences and by four estimators.

θ is the preference for right, so p = π(right) is its sigmoid. Each estimate uses one episode.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pgbench.environments.lecture import ShortCorridor
from pgbench.environments.spaces import Array
from pgbench.measurements import ESTIMATORS, Rows, exact
from pgbench.runs.spec import RunSpec

PROBABILITIES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
CLAIM_PROBABILITY = 0.3
"""Claims concern this p, where the gradient is far from 0."""
CRITIC_EPISODES = 100
FINITE_DIFFERENCE_STEP = 1e-5


class Episode(NamedTuple):
    states: Array
    actions: Array
    returns: Array


def compute_policy(theta: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(theta), theta]).softmax(0).expand(3, 2)


def measure_run(run: RunSpec, repeats: int) -> Rows:
    generator, rows = np.random.default_rng(run.seed), []
    for p in PROBABILITIES:
        theta = torch.tensor([math.log(p / (1 - p))], dtype=torch.float64)
        policy, jacobian = (
            compute_policy(theta).numpy(),
            torch.func.jacrev(compute_policy)(theta).numpy(),
        )
        exact_gradient = exact.compute_policy_gradient(ShortCorridor, policy, jacobian).item()
        samples = sample_gradient_estimates(policy, jacobian[..., 0], repeats, generator)
        results = {label: (float(x.mean()), float(x.var(ddof=1))) for label, x in samples.items()}
        for label, (mean, variance) in (
            {"finite differences": (compute_finite_difference(theta), 0)} | results
        ).items():
            row = {
                "label": label,
                "p": p,
                "exact": exact_gradient,
                "mean": mean,
                "variance": variance,
            }
            if p == CLAIM_PROBABILITY:
                row["relative error"] = mean / exact_gradient - 1
                row["log10 variance"] = math.log10(variance) if variance else None
            rows.append(row)
    return rows


def compute_finite_difference(theta: Tensor) -> float:
    """Return (J(θ + h) − J(θ − h)) / 2h."""
    upper, lower = (
        exact.compute_performance(ShortCorridor, compute_policy(theta + h).numpy())
        for h in (FINITE_DIFFERENCE_STEP, -FINITE_DIFFERENCE_STEP)
    )
    return (upper - lower) / (2 * FINITE_DIFFERENCE_STEP)


def sample_gradient_estimates(
    policy: Array, jacobian: Array, repeats: int, generator: np.random.Generator
) -> dict[str, Array]:
    """`jacobian` is ∇π(a|s). The critics are fitted to other episodes, with all states aliased."""
    critic_episodes = [sample_episode(policy, generator) for _ in range(CRITIC_EPISODES)]
    _, critic_actions, critic_returns = map(np.concatenate, zip(*critic_episodes, strict=True))
    v_hat, q_hat = (
        critic_returns.mean(),
        np.array([critic_returns[critic_actions == a].mean() for a in range(2)]),
    )
    q, scores = exact.compute_action_values(ShortCorridor, policy), jacobian / policy

    def estimate_from_episode(states: Array, actions: Array, returns: Array) -> tuple[float, ...]:
        return (
            (returns * scores[states, actions]).sum(),  # Σₜ Gₜ·∇ln π(Aₜ|Sₜ)
            ((returns - v_hat) * scores[states, actions]).sum(),  # Σₜ (Gₜ − v̂)·∇ln π(Aₜ|Sₜ)
            (q[states] * jacobian[states]).sum(),  # Σₜ Σₐ q(Sₜ, a)·∇π(a|Sₜ)
            (q_hat * jacobian[states]).sum(),
        )

    samples = np.array(
        [estimate_from_episode(*sample_episode(policy, generator)) for _ in range(repeats)]
    )
    return dict(zip(ESTIMATORS, samples.T, strict=True))


def sample_episode(policy: Array, generator: np.random.Generator) -> Episode:
    """Sample one episode with no time limit, as the theorem assumes."""
    state, steps = ShortCorridor.INITIAL_STATES[0], []
    while state != ShortCorridor.END:
        action = int(generator.random() < policy[state, 1])
        steps.append((state, action, ShortCorridor.REWARDS[state][action]))
        state = ShortCorridor.TRANSITIONS[state][action]
    states, actions, rewards = np.array(steps).T
    return Episode(states, actions, rewards[::-1].cumsum()[::-1])
