"""What an update did, measured on its whole batch."""

from torch import Tensor

from pgbench.core.agent import Agent, Metrics
from pgbench.core.batch import Batch
from pgbench.core.networks import FunctionalNetwork, select_action_values
from pgbench.core.objectives import Objective, compute_value_loss


def compute_diagnostics(agent: Agent, batch: Batch, old_values: Tensor) -> Metrics:
    """Compare the updated agent with the one that collected `batch` and predicted `old_values`."""
    evaluate = agent.compile(
        _evaluate_batch, agent.network, agent.objective, agent.coefficients, agent.weights
    )
    metrics = evaluate((batch, old_values))
    if "beta" in agent.coefficients:
        metrics["beta"] = agent.coefficients["beta"]
    return {name: value.item() for name, value in metrics.items()}


def _evaluate_batch(
    network: FunctionalNetwork,
    objective: Objective,
    coefficients: dict[str, Tensor],
    weights: Tensor,
    samples: tuple[Batch, Tensor],
) -> dict[str, Tensor]:
    batch, old_values = samples
    distribution, values = network(weights, batch.observations)
    step, targets = batch.compare(distribution), batch.value_targets
    metrics = {"kl": step.kl, "entropy": distribution.entropy().mean()}
    metrics["policy_loss"] = -objective(step, **coefficients)
    if network.module.critic:
        values = select_action_values(values, batch.actions)
        metrics["value_loss"] = compute_value_loss(values, targets)
        old_values = select_action_values(old_values, batch.actions)
        metrics["explained_variance"] = compute_explained_variance(old_values, targets)
    if "epsilon" in coefficients:
        metrics["clip_fraction"] = compute_clip_fraction(step.ratio, coefficients["epsilon"])
    return metrics


def compute_clip_fraction(ratio: Tensor, epsilon: Tensor) -> Tensor:
    """Return the fraction of samples with |r − 1| > ε."""
    return ((ratio - 1).abs() > epsilon).float().mean()


def compute_explained_variance(values: Tensor, targets: Tensor) -> Tensor:
    """Return 1 − Var(targets − values) / Var(targets), or NaN if the targets are constant."""
    variance = targets.var(correction=0)
    return (1 - (targets - values).var(correction=0) / variance).where(variance > 0, float("nan"))
