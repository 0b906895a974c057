"""A2C (Mnih et al. 2016), alone and with ACER's trust region (Wang et al. 2017)."""

# Without this, NamedTuple would evaluate the annotations, and planning would import torch.
from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

lazy import torch
lazy from torch import Tensor

from pgbench.core.advantages import compute_gae
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import (
    ActorCriticLoss,
    compute_log_likelihood_objective,
    compute_value_loss,
)
from pgbench.core.settings import ActorCount, ActorCriticSettings, SampleCount
from pgbench.utils.validation import Fraction, NonNegativeFloat, PositiveFloat
lazy from pgbench.core.agent import Agent, Metrics
lazy from pgbench.core.batch import Batch
lazy from pgbench.core.distributions import Distribution
lazy from pgbench.core.networks import FunctionalNetwork
lazy from pgbench.core.optimizers import Loss, clip_gradient_norm, compute_gradient

RMSPROP_DECAY, RMSPROP_EPSILON = 0.99, 1e-5


class A2cSettings(ActorCriticSettings):
    horizon: SampleCount = 5
    actors: ActorCount = 16
    gae_lambda: Fraction = 1.0
    standardise_advantages: bool = False
    learning_rate: PositiveFloat = 7e-4
    value_coefficient: NonNegativeFloat = 0.5
    max_gradient_norm: PositiveFloat = 0.5
    """The gradient is clipped to this norm."""


class A2cTrustRegionSettings(A2cSettings):
    average_decay: Fraction = 0.99
    """The decay of the moving average of the policy's weights."""
    kl_slope: NonNegativeFloat = 1.0
    """ACER's δ: the bound on how fast a sample's step raises KL(π_average ‖ π)."""


def take_rmsprop_step(
    loss: Loss,
    weights: Tensor,
    square_avg: Tensor,
    learning_rate: Tensor,
    max_norm: Tensor,
    batch: Batch,
) -> None:
    """Apply θ ← θ − α·g / √(E[g²] + ε) in place, where g is the clipped gradient of `loss`."""
    gradient = compute_gradient(lambda variable: loss(variable, batch), weights)
    gradient = clip_gradient_norm(gradient, max_norm)
    square_avg.mul_(RMSPROP_DECAY).add_((1 - RMSPROP_DECAY) * gradient * gradient)
    weights.sub_(learning_rate * gradient / (square_avg + RMSPROP_EPSILON).sqrt())


def minimize_loss(agent: Agent, batch: Batch, settings: A2cSettings, loss: Loss) -> Metrics:
    """Take one RMSProp step on `loss` over the whole batch."""
    learning_rate = settings.get_learning_rate(agent.remaining)
    # E[g²] starts at 1, as in the A2C of OpenAI Baselines, so the first steps are small.
    square_avg = agent.kept("square", lambda: torch.ones_like(agent.weights))
    scalars = torch.tensor(learning_rate), torch.tensor(settings.max_gradient_norm)
    agent.compile(take_rmsprop_step, loss, agent.weights, square_avg, *scalars)(batch)
    return {"learning_rate": learning_rate}


def update_a2c(agent: Agent, batch: Batch, settings: A2cSettings) -> Metrics:
    """Take one step for the policy and the critic together."""
    return minimize_loss(agent, batch, settings, agent.make_actor_critic_loss(settings))


def project_gradients(g: Tensor, k: Tensor, delta: Tensor) -> Tensor:
    """Return z = g − max(0, (kᵀg − δ) / ‖k‖²)·k for each row: ACER's trust region."""
    excess = ((k * g).sum(-1, keepdim=True) - delta).clamp(min=0)
    return g - excess / k.square().sum(-1, keepdim=True).clamp(min=1e-30) * k


class ProjectedLoss(NamedTuple):
    """A loss that backpropagates z, in place of g, from the distribution's parameters φ."""

    base_loss: ActorCriticLoss
    policy: FunctionalNetwork
    average_weights: Tensor
    delta: Tensor

    def __call__(self, weights: Tensor, batch: Batch) -> Tensor:
        base_loss = self.base_loss
        distribution, values = base_loss.network(weights, batch.observations)
        average_distribution, _ = self.policy(self.average_weights, batch.observations)
        phi = distribution.parameters

        def compute_sample_gradients(batch_mean: Callable[[Distribution], Tensor]) -> Tensor:
            return phi.shape[0] * compute_gradient(
                lambda variable: batch_mean(distribution.with_parameters(variable)), phi
            )

        g = compute_sample_gradients(lambda new: base_loss.compute_policy_objective(batch, new))
        k = compute_sample_gradients(lambda new: average_distribution.kl(new).mean())
        objective = (phi * project_gradients(g, k, self.delta)).sum(-1).mean()
        value_loss = compute_value_loss(values, batch.value_targets)
        return base_loss.value_coefficient * value_loss - objective


def update_a2c_trust_region(
    agent: Agent, batch: Batch, settings: A2cTrustRegionSettings
) -> Metrics:
    """Take A2C's step, with each sample's gradient projected around an average policy."""
    average_weights = agent.kept("average", agent.policy_weights.clone)
    base_loss, delta = agent.make_actor_critic_loss(settings), torch.tensor(settings.kl_slope)
    loss = ProjectedLoss(base_loss, agent.policy, average_weights, delta)
    metrics = minimize_loss(agent, batch, settings, loss)
    average_weights.lerp_(agent.policy_weights, 1 - settings.average_decay)
    return metrics


ALGORITHMS = (
    PolicyGradient(
        name="a2c",
        settings_class=A2cSettings,
        critic="state_value",
        advantage=compute_gae,
        objective=compute_log_likelihood_objective,
        update=update_a2c,
    ),
    PolicyGradient(
        name="a2c-trust-region",
        settings_class=A2cTrustRegionSettings,
        critic="state_value",
        advantage=compute_gae,
        objective=compute_log_likelihood_objective,
        update=update_a2c_trust_region,
    ),
)
