"""The variants of single-path TRPO that its paper's Figure 4 compares it with."""

lazy import torch
lazy from torch import Tensor

from pgbench.algorithms.trpo import (
    FisherSamples,
    FisherSettings,
    LineSearchSteps,
    ReturnSettings,
    SinglePathSettings,
    compute_single_path_advantages,
    make_damped_fisher,
    multiply_by_jacobian,
    solve_conjugate_gradient,
    take_trust_region_step,
)
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_surrogate
from pgbench.core.settings import LearningRateSettings, SampleCount
from pgbench.utils.validation import PositiveFloat, PositiveInt
lazy from pgbench.core.agent import Agent, Metrics, policy_gradient
lazy from pgbench.core.batch import Batch, ObjectiveInput
lazy from pgbench.core.networks import FunctionalNetwork


class MaxKlSettings(SinglePathSettings):
    max_kl: PositiveFloat = 0.1
    line_search_steps: LineSearchSteps = 25


class NaturalGradientSettings(FisherSettings, LearningRateSettings, ReturnSettings):
    horizon: SampleCount = 5000
    fisher_stride: PositiveInt = 10
    learning_rate: PositiveFloat = 0.03


def compute_empirical_fisher_product(
    policy: FunctionalNetwork, weights: Tensor, vector: Tensor, samples: FisherSamples
) -> Tensor:
    """Return F·v = E[∇log π·(∇log πᵀv)], from the covariance of the gradients (TRPO, section 6)."""
    observations, actions = samples
    weights = weights.detach().requires_grad_()
    log_probs = policy(weights, observations)[0].log_prob(actions)
    projections = multiply_by_jacobian(log_probs, weights, vector)
    return torch.autograd.grad((projections * log_probs).mean(), weights)[0]


def update_empirical_fisher(agent: Agent, batch: Batch, settings: SinglePathSettings) -> Metrics:
    """Take a trust-region step with the empirical Fisher matrix in place of the analytic one."""
    return take_trust_region_step(agent, batch, settings, compute_empirical_fisher_product)


def compute_max_kl(step: ObjectiveInput) -> Tensor:
    """Return maxₛ KL(π_old ‖ π) (TRPO, eq. 11)."""
    return step.old.kl(step.new).max()


def update_max_kl(agent: Agent, batch: Batch, settings: MaxKlSettings) -> Metrics:
    """Shrink the step of the mean KL until no state's KL exceeds δ."""
    return take_trust_region_step(agent, batch, settings, compute_constraint=compute_max_kl)


def update_natural_gradient(
    agent: Agent, batch: Batch, settings: NaturalGradientSettings
) -> Metrics:
    """Apply θ ← θ + α·F⁻¹·g, a fixed KL penalty of 1/α in place of the constraint (section 7)."""
    fisher = make_damped_fisher(agent, batch, settings)
    gradient = policy_gradient(agent, batch)
    direction = solve_conjugate_gradient(fisher, gradient, settings.cg_iterations)
    agent.policy_weights.add_(settings.learning_rate * direction)
    return {"learning_rate": settings.learning_rate}


ALGORITHMS = (
    PolicyGradient(
        name="trpo-empirical-fim",
        settings_class=SinglePathSettings,
        advantage=compute_single_path_advantages,
        objective=compute_surrogate,
        update=update_empirical_fisher,
    ),
    PolicyGradient(
        name="trpo-max-kl",
        settings_class=MaxKlSettings,
        advantage=compute_single_path_advantages,
        objective=compute_surrogate,
        update=update_max_kl,
    ),
    PolicyGradient(
        name="natural-gradient",
        settings_class=NaturalGradientSettings,
        advantage=compute_single_path_advantages,
        objective=compute_surrogate,
        update=update_natural_gradient,
    ),
)
