"""Reward-weighted regression: weighted maximum likelihood on the policy's own actions."""

from typing import Annotated

import numpy as np
lazy import torch
lazy from scipy.optimize import minimize

from pgbench.core.advantages import (
    AdvantageEstimate,
    Trajectories,
    compute_episode_returns,
    compute_returns,
    get_episode_indices,
)
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_log_likelihood_objective
from pgbench.core.settings import AddedLater, EpisodeSettings, EpochCount, MinibatchSettings
from pgbench.environments.spaces import Array
from pgbench.utils.validation import PositiveFloat, PositiveFraction
lazy from pgbench.core.agent import Agent, Metrics
lazy from pgbench.core.batch import Batch
lazy from pgbench.core.optimizers import select_rows, shuffle_minibatches


class RwrSettings(MinibatchSettings, EpisodeSettings):
    learning_rate: PositiveFloat = 1e-3
    best_episode_fraction: Annotated[PositiveFraction | None, AddedLater(None)] = None
    """Fit only this fraction of the episodes, with equal weights, in place of weighting by Gₜ."""
    lbfgs_evaluations: Annotated[EpochCount | None, AddedLater(None)] = None
    """Fit by L-BFGS on the whole batch, with about this many evaluations, in place of Adam."""


def compute_rwr_weights(trajectories: Trajectories, settings: RwrSettings) -> AdvantageEstimate:
    """Return the sample weights: Gₜ − min G, or 1 in the best episodes and 0 in the others."""
    returns = compute_returns(trajectories, settings.gamma)
    if not settings.best_episode_fraction:
        return AdvantageEstimate(returns - returns.min(), value_targets=returns)
    episode_returns = compute_episode_returns(trajectories.rewards, trajectories.ended)
    best_count = max(1, round(settings.best_episode_fraction * len(episode_returns)))
    best_episodes = np.argsort(-episode_returns, kind="stable")[:best_count]
    is_best = np.isin(get_episode_indices(trajectories.ended), best_episodes)
    return AdvantageEstimate(is_best[:, None].astype(float), value_targets=returns)


def fit_by_lbfgs(agent: Agent, batch: Batch, evaluation_count: int) -> None:
    """Maximize the objective on the whole batch, with about `evaluation_count` evaluations."""
    compute_loss, weights = agent.make_policy_loss(), agent.policy_weights

    def compute_loss_and_gradient(values: Array) -> tuple[float, Array]:
        variable = torch.tensor(values, dtype=weights.dtype, requires_grad=True)
        with torch.enable_grad():
            loss = compute_loss(variable, batch)
            return loss.item(), torch.autograd.grad(loss, variable)[0].double().numpy()

    options = {"maxfun": evaluation_count}
    result = minimize(
        compute_loss_and_gradient, weights.numpy(), method="L-BFGS-B", jac=True, options=options
    )
    weights.copy_(torch.from_numpy(result.x))


def update_rwr(agent: Agent, batch: Batch, settings: RwrSettings) -> Metrics:
    """Maximize the weighted log-likelihood by L-BFGS, or by epochs of minibatch Adam."""
    if settings.best_episode_fraction:
        batch = select_rows(batch, batch.advantages > 0)
    if settings.lbfgs_evaluations:
        fit_by_lbfgs(agent, batch, settings.lbfgs_evaluations)
        return {}
    loss, learning_rate = agent.make_policy_loss(), settings.learning_rate
    optimizer = agent.get_optimizer("policy", agent.weights, settings.adam_epsilon)
    train_step = agent.compile_train_step(loss, agent.weights, optimizer, learning_rate)
    for _ in range(settings.epochs):
        for indices in shuffle_minibatches(batch.size, settings.minibatch, agent.generator):
            train_step(indices, batch)
    return {"learning_rate": learning_rate}


ALGORITHMS = (
    PolicyGradient(
        name="rwr",
        settings_class=RwrSettings,
        advantage=compute_rwr_weights,
        objective=compute_log_likelihood_objective,
        update=update_rwr,
    ),
)
