"""Trust Region Policy Optimization (Schulman et al. 2015, arXiv 1502.05477), section 6:

for iteration = 1, 2, …
    run π_old, and estimate the advantage of each action
    maximize E[r·A] subject to E[KL(π_old ‖ π)] ≤ δ, as in appendix C:
        s ≈ F⁻¹·g, by conjugate gradient                solve_conjugate_gradient
        scale s until the quadratic model of KL is δ    scale_to_trust_region
        shrink it until E[r·A] improves and KL ≤ δ      run_line_search

`trpo-single-path` uses discounted returns as advantages, as the paper does. `trpo` uses GAE and a
learned critic, as its authors' later code does.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
lazy import torch
lazy from torch import Tensor

from pgbench.core.advantages import (
    AdvantageEstimate,
    Trajectories,
    compute_gae,
    compute_returns,
    get_time_steps,
)
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_surrogate
from pgbench.core.settings import (
    AddedLater,
    AnnealingSettings,
    EpisodeSettings,
    GaeSettings,
    Initialization,
    LogStd,
    MinibatchSettings,
    PolicyGradientSettings,
    SampleCount,
)
from pgbench.environments.spaces import Array
from pgbench.utils.validation import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
lazy from pgbench.core.agent import Agent, Metrics, fit_values, policy_gradient
lazy from pgbench.core.batch import Batch, ObjectiveInput, split_rows
lazy from pgbench.core.distributions import Categorical, Distribution, Gaussian
lazy from pgbench.core.networks import FunctionalNetwork

LineSearchSteps = Annotated[NonNegativeInt, Field(le=1000)]
type MatrixProduct = Callable[[Tensor], Tensor]
"""v ↦ F·v, for a matrix F that is never formed."""
type FisherSamples = tuple[Tensor, Tensor]
"""The observations and the actions from which F is estimated."""


class FisherSettings(PolicyGradientSettings):
    """The natural gradient F⁻¹·g."""

    cg_iterations: PositiveInt = Field(10, le=10_000)
    """Conjugate-gradient iterations."""
    cg_damping: NonNegativeFloat = 0.1
    """Added to the diagonal of the Fisher matrix."""
    fisher_stride: PositiveInt = 5
    """Fisher-vector products use every n-th sample."""


class TrustRegionSettings(FisherSettings):
    max_kl: PositiveFloat = 0.01
    """The trust region δ."""
    line_search_steps: LineSearchSteps = 10
    """Candidates that the line search tries. With 0, the full step is taken unchecked."""
    line_search_shrink: PositiveFloat = Field(0.8, lt=1)
    """The length of each candidate step, relative to the previous one."""
    kl_tolerance: PositiveFloat = 1.0
    """The line search accepts a KL up to this multiple of δ."""


class ReturnSettings(PolicyGradientSettings, EpisodeSettings):
    """Advantages from the discounted returns of whole episodes, with no critic."""

    baseline: Annotated[Literal["none", "time"], AddedLater("none")] = "none"
    """The paper's text has no baseline. `time` is the one that its Figure 4 appears to use."""


class SinglePathSettings(TrustRegionSettings, ReturnSettings):
    horizon: SampleCount = 5000
    fisher_stride: PositiveInt = 10


class TrpoSettings(GaeSettings, MinibatchSettings, AnnealingSettings, TrustRegionSettings):
    horizon: SampleCount = 1024
    initialisation: Initialization = "orthogonal"
    initial_log_std: LogStd = -0.5
    learning_rate: PositiveFloat = 1e-3


def compute_time_baseline(returns: Array, time_steps: Array) -> Array:
    """Return b(t), the mean of Gₜ over the episodes that reach t, for each step's t.

    It is held constant from the last t that at least five episodes reach, or all, if fewer ran.
    """
    counts = np.bincount(time_steps.ravel())
    means = np.bincount(time_steps.ravel(), returns.ravel()) / counts
    last_time_step = np.count_nonzero(counts >= min(5, int(counts[0]))) - 1
    return means[np.minimum(time_steps, last_time_step)]


def compute_single_path_advantages(
    trajectories: Trajectories, settings: ReturnSettings
) -> AdvantageEstimate:
    """Return Aₜ = Gₜ (section 5.1), or Aₜ = (Gₜ − b(t)) / std(G) with the time baseline."""
    returns = compute_returns(trajectories, settings.gamma)
    if settings.baseline == "none":
        return AdvantageEstimate(returns, value_targets=returns)
    baseline = compute_time_baseline(returns, get_time_steps(trajectories.ended))
    return AdvantageEstimate((returns - baseline) / (returns.std() + 1e-8), value_targets=returns)


def multiply_by_jacobian(outputs: Tensor, inputs: Tensor, vector: Tensor) -> Tensor:
    """Return J·v, where J = ∂`outputs` / ∂`inputs`."""
    # Backpropagation gives Jᵀ·u, which is linear in u, so differentiating vᵀJᵀu by u gives J·v.
    u = torch.zeros_like(outputs, requires_grad=True)
    (transposed_product,) = torch.autograd.grad(outputs, inputs, u, create_graph=True)
    return torch.autograd.grad(transposed_product, u, vector, retain_graph=True)[0]


def multiply_by_kl_hessian(new: Distribution, inputs: Tensor, vector: Tensor) -> Tensor:
    """Return H·v = ∇(∇KL·v), where H is the Hessian of E[KL(π_old ‖ π)] by `inputs` at π_old."""
    kl = new.detach().kl(new).mean()
    (kl_gradient,) = torch.autograd.grad(kl, inputs, create_graph=True)
    return torch.autograd.grad(kl_gradient, inputs, vector)[0]


def compute_fisher_vector_product(
    policy: FunctionalNetwork, weights: Tensor, vector: Tensor, samples: FisherSamples
) -> Tensor:
    """Return F·v, where F is the Hessian of KL by θ (appendix C.1).

    That is Jᵀ·M·J·v, with μ the parameters of π(·|s), J = ∂μ/∂θ, and M the Hessian of KL by μ.
    """
    observations, _ = samples
    weights = weights.detach().requires_grad_()
    distribution, _ = policy(weights, observations)
    if not isinstance(distribution, Gaussian | Categorical):  # Its μ might be constrained.
        return multiply_by_kl_hessian(distribution, weights, vector)
    mu = distribution.parameters
    product = multiply_by_jacobian(mu, weights, vector)
    product = multiply_by_kl_hessian(distribution.with_parameters(mu), mu, product)
    return torch.autograd.grad(mu, weights, product)[0]


def make_damped_fisher(
    agent: Agent,
    batch: Batch,
    settings: FisherSettings,
    fisher_vector_product: Callable[..., Tensor] = compute_fisher_vector_product,
) -> MatrixProduct:
    """Return v ↦ (F + `cg_damping`·I)·v, with F estimated from a subset of the batch."""
    stride = settings.fisher_stride
    observations, actions = batch.observations[::stride], batch.actions[::stride]
    chunks = split_rows(observations, actions)
    multiply = agent.compile(fisher_vector_product, agent.policy, agent.policy_weights)
    return lambda vector: (
        sum(fraction * multiply(vector, samples) for fraction, samples in chunks)
        + settings.cg_damping * vector
    )


def solve_conjugate_gradient(fisher: MatrixProduct, gradient: Tensor, iterations: int) -> Tensor:
    """Return s ≈ F⁻¹·g, using only products with F."""
    solution, residual, direction = torch.zeros_like(gradient), gradient, gradient
    squared_residual = float(gradient @ gradient)
    tolerance = 1e-12 * squared_residual
    for _ in range(iterations):
        product = fisher(direction)
        curvature = float(direction @ product)
        if squared_residual <= tolerance or curvature <= 0:
            break
        step_size = squared_residual / curvature
        solution = solution + step_size * direction
        residual = residual - step_size * product
        squared_residual, previous = float(residual @ residual), squared_residual
        direction = residual + squared_residual / previous * direction
    return solution


def scale_to_trust_region(direction: Tensor, fisher: MatrixProduct, max_kl: float) -> Tensor:
    """Return √(2δ / sᵀFs)·s, the step at which the quadratic model of KL equals δ."""
    curvature = direction @ fisher(direction)
    if curvature <= 0:
        return torch.zeros_like(direction)
    return (2 * max_kl / curvature).sqrt() * direction


def run_line_search(
    weights: Tensor, step: Tensor, is_acceptable: Callable[[], bool], max_steps: int, shrink: float
) -> tuple[int, bool]:
    """Move `weights` by the longest acceptable fraction of `step`, or leave them unchanged.

    Return the number of candidates tried, and whether one was accepted. With `max_steps` = 0, the
    full step is taken unchecked.
    """
    if not max_steps:
        weights.add_(step)
        return 0, True
    initial_weights = weights.clone()
    for index in range(max_steps):
        weights.copy_(initial_weights + shrink**index * step)
        if is_acceptable():
            return index + 1, True
    weights.copy_(initial_weights)
    return max_steps, False


def take_trust_region_step(
    agent: Agent,
    batch: Batch,
    settings: TrustRegionSettings,
    fisher_vector_product: Callable[..., Tensor] = compute_fisher_vector_product,
    compute_constraint: Callable[[ObjectiveInput], Tensor] = lambda step: step.kl,
) -> Metrics:
    """Update the policy to maximize the objective subject to KL ≤ δ (eq. 14)."""
    fisher = make_damped_fisher(agent, batch, settings, fisher_vector_product)
    gradient = policy_gradient(agent, batch)
    direction = solve_conjugate_gradient(fisher, gradient, settings.cg_iterations)
    full_step = scale_to_trust_region(direction, fisher, settings.max_kl)
    old_objective = agent.score(batch.compare(batch.old))

    def is_acceptable() -> bool:
        candidate = batch.compare(agent.predict(batch.observations)[0])
        is_in_region = compute_constraint(candidate) <= settings.kl_tolerance * settings.max_kl
        return bool(is_in_region and agent.score(candidate) > old_objective)

    candidate_count, is_accepted = run_line_search(
        agent.policy_weights,
        full_step,
        is_acceptable,
        settings.line_search_steps,
        settings.line_search_shrink,
    )
    return {"line_search_steps": candidate_count, "step_accepted": is_accepted}


def update_trpo(agent: Agent, batch: Batch, settings: TrpoSettings) -> Metrics:
    """Take a trust-region step, and then fit the critic."""
    metrics = take_trust_region_step(agent, batch, settings)
    learning_rate = settings.get_learning_rate(agent.remaining)
    fit_values(agent, batch, settings, learning_rate)
    return metrics | {"learning_rate": learning_rate}


ALGORITHMS = (
    PolicyGradient(
        name="trpo",
        settings_class=TrpoSettings,
        critic="state_value",
        advantage=compute_gae,
        objective=compute_surrogate,
        update=update_trpo,
    ),
    PolicyGradient(
        name="trpo-single-path",
        settings_class=SinglePathSettings,
        advantage=compute_single_path_advantages,
        objective=compute_surrogate,
        update=take_trust_region_step,
    ),
)
