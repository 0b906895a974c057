"""REINFORCE, without and with a baseline (Sutton and Barto, sections 13.3 and 13.4):

for iteration = 1, 2, …
    run π until whole episodes cover `horizon` steps
    Aₜ = Gₜ, or Aₜ = Gₜ − V(sₜ) with a baseline        compute_return_advantages, …
    θ ← θ + α·∇E[log π(aₜ|sₜ)·Aₜ], by one Adam step     update_reinforce
    with a baseline, fit V(sₜ) to Gₜ                    update_reinforce_with_baseline

stepwise.py has the book's boxed algorithms, which take a plain gradient step per time step.
"""

lazy import torch

from pgbench.core.advantages import compute_baseline_advantages, compute_return_advantages
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_log_likelihood_objective
from pgbench.core.settings import (
    AdamSettings,
    AnnealingSettings,
    BaselineSettings,
    EpisodeSettings,
    EpochCount,
    LogStd,
    MinibatchSettings,
)
from pgbench.utils.validation import PositiveFloat
lazy from pgbench.core.agent import Agent, Metrics, fit_values
lazy from pgbench.core.batch import Batch
lazy from pgbench.core.optimizers import take_adam_step


class ReinforceSettings(AdamSettings, AnnealingSettings, EpisodeSettings):
    initial_log_std: LogStd = -0.7
    learning_rate: PositiveFloat = 3e-3


class ReinforceBaselineSettings(ReinforceSettings, MinibatchSettings, BaselineSettings):
    epochs: EpochCount = 1


def take_policy_gradient_step(
    agent: Agent, batch: Batch, settings: AdamSettings, learning_rate: float
) -> None:
    """Take one Adam step along the objective's gradient over the whole batch (eq. 13.8)."""
    loss, weights = agent.make_policy_loss(), agent.policy_weights
    optimizer = agent.get_optimizer("policy", weights, settings.adam_epsilon)
    agent.compile(take_adam_step, loss, weights, optimizer, torch.tensor(learning_rate))(batch)


def update_reinforce(agent: Agent, batch: Batch, settings: ReinforceSettings) -> Metrics:
    """Take one policy-gradient step at the scheduled learning rate."""
    learning_rate = settings.get_learning_rate(agent.remaining)
    take_policy_gradient_step(agent, batch, settings, learning_rate)
    return {"learning_rate": learning_rate}


def update_reinforce_with_baseline(
    agent: Agent, batch: Batch, settings: ReinforceBaselineSettings
) -> Metrics:
    """Update the policy, and then fit the critic to the batch's returns."""
    metrics = update_reinforce(agent, batch, settings)
    fit_values(agent, batch, settings, settings.value_learning_rate)
    return metrics


ALGORITHMS = (
    PolicyGradient(
        name="reinforce",
        settings_class=ReinforceSettings,
        advantage=compute_return_advantages,
        objective=compute_log_likelihood_objective,
        update=update_reinforce,
    ),
    PolicyGradient(
        name="reinforce-baseline",
        settings_class=ReinforceBaselineSettings,
        critic="state_value",
        advantage=compute_baseline_advantages,
        objective=compute_log_likelihood_objective,
        update=update_reinforce_with_baseline,
    ),
)
