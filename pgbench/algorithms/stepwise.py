"""Sutton and Barto's boxed REINFORCE: after an episode, one plain gradient step per time step."""

lazy import numpy as np
lazy import torch
lazy from torch import Tensor

from pgbench.core.advantages import compute_return_advantages
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import Objective, compute_log_likelihood_objective, compute_value_loss
from pgbench.core.settings import BaselineSettings, LearningRateSettings, SampleCount
from pgbench.utils.validation import PositiveFloat
lazy from pgbench.core.agent import Agent, Metrics
lazy from pgbench.core.batch import Batch
lazy from pgbench.core.networks import FunctionalNetwork
lazy from pgbench.core.optimizers import compute_gradient, iterate_rows, select_rows


class StepwiseSettings(LearningRateSettings):
    horizon: SampleCount = 1
    learning_rate: PositiveFloat = 2e-5


class StepwiseBaselineSettings(StepwiseSettings, BaselineSettings):
    value_learning_rate: PositiveFloat = 1e-4


def take_sample_step(
    network: FunctionalNetwork,
    objective: Objective,
    coefficients: dict[str, Tensor],
    weights: Tensor,
    learning_rates: Tensor,
    gamma: Tensor,
    index: Tensor,
    batch: Batch,
) -> None:
    """Apply δ = G − v̂(S), w += α_w·δ·∇v̂(S) and θ += α_θ·γᵗ·δ·∇ln π(A|S) (sections 13.3, 13.4).

    The sample is the row of `batch` at `index`. Without a critic, v̂ is 0.
    """
    sample = select_rows(batch, index)

    def compute_objective(variable: Tensor) -> Tensor:
        distribution, value = network(variable, sample.observations)
        delta = sample.advantages - value.detach()
        step = sample.compare(distribution)._replace(advantage=gamma**sample.time_steps * delta)
        return objective(step, **coefficients) - compute_value_loss(value, sample.value_targets) / 2

    weights.add_(learning_rates * compute_gradient(compute_objective, weights))


def update_stepwise(
    agent: Agent, batch: Batch, settings: StepwiseSettings, value_learning_rate: float = 0
) -> Metrics:
    """Take a step for each sample in order, each from the weights that the previous one left."""
    learning_rates = torch.full_like(agent.weights, settings.learning_rate)
    learning_rates[agent.policy.size :] = value_learning_rate
    train_step = agent.compile(
        take_sample_step,
        agent.network,
        agent.objective,
        agent.coefficients,
        agent.weights,
        learning_rates,
        torch.tensor(settings.gamma),
    )
    for index in iterate_rows(np.arange(batch.size)[:, None]):
        train_step(index, batch)
    return {"learning_rate": settings.learning_rate}


def update_stepwise_with_baseline(
    agent: Agent, batch: Batch, settings: StepwiseBaselineSettings
) -> Metrics:
    return update_stepwise(agent, batch, settings, settings.value_learning_rate)


ALGORITHMS = (
    PolicyGradient(
        name="reinforce-stepwise",
        settings_class=StepwiseSettings,
        advantage=compute_return_advantages,
        objective=compute_log_likelihood_objective,
        update=update_stepwise,
    ),
    # Its advantages are Gₜ too: each step subtracts v̂(S) as it is at that moment.
    PolicyGradient(
        name="reinforce-baseline-stepwise",
        settings_class=StepwiseBaselineSettings,
        critic="state_value",
        advantage=compute_return_advantages,
        objective=compute_log_likelihood_objective,
        update=update_stepwise_with_baseline,
    ),
)
