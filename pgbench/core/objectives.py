"""The objectives and losses that several algorithms share.

An objective is maximized. It takes an `ObjectiveInput`, and then any settings by name. A loss is
minimized, and is a function of the weights and a batch.
"""

# Without this, NamedTuple would evaluate the annotations, and planning would import torch.
from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

lazy from torch import Tensor

lazy from pgbench.core.batch import Batch, LossInput, ObjectiveInput, ValueBatch
lazy from pgbench.core.distributions import Distribution
lazy from pgbench.core.networks import FunctionalNetwork, select_action_values

type Objective = Callable[..., Tensor]


def compute_log_likelihood_objective(step: ObjectiveInput) -> Tensor:
    """Return E[log π(a|s)·A], whose gradient is the policy gradient (PPO, eq. 2)."""
    return (step.new.log_prob(step.actions) * step.advantage).mean()


def compute_surrogate(step: ObjectiveInput) -> Tensor:
    """Return E[r·A], where r = π(a|s) / π_old(a|s) (TRPO, eq. 14; PPO, eq. 6)."""
    return (step.ratio * step.advantage).mean()


def compute_value_loss(values: Tensor, targets: Tensor) -> Tensor:
    """Return E[(V(s) − V_target)²], which is L^VF in PPO's eq. 9."""
    return (values - targets).square().mean()


class BoundLoss(NamedTuple):
    """A loss plug-in, with its float settings as tensors."""

    function: Callable[..., Tensor]
    coefficients: dict[str, Tensor]

    def __call__(
        self, step: ObjectiveInput, minibatch: LossInput, current_coefficients: dict[str, Tensor]
    ) -> Tensor:
        """`current_coefficients` are the objective's, which a run may have adapted."""
        values = {n: current_coefficients.get(n, value) for n, value in self.coefficients.items()}
        return self.function(step, minibatch, **values)


class PolicyLoss(NamedTuple):
    """The negative objective, as a function of the policy's weights."""

    policy: FunctionalNetwork
    objective: Objective
    coefficients: dict[str, Tensor]

    def __call__(self, weights: Tensor, batch: Batch) -> Tensor:
        distribution, _ = self.policy(weights, batch.observations)
        return -self.objective(batch.compare(distribution), **self.coefficients)


class CriticLoss(NamedTuple):
    """L^VF, as a function of the critic's weights."""

    critic: FunctionalNetwork

    def __call__(self, weights: Tensor, batch: ValueBatch) -> Tensor:
        values = select_action_values(self.critic(weights, batch.observations), batch.actions)
        return compute_value_loss(values, batch.value_targets)


class ActorCriticLoss(NamedTuple):
    """−(L − c₁·L^VF + c₂·S), with any objective as L and the entropy as S (PPO, eq. 9)."""

    network: FunctionalNetwork
    objective: Objective
    coefficients: dict[str, Tensor]
    value_coefficient: Tensor
    entropy_coefficient: Tensor | None
    """None in place of 0, so that compilation drops the term."""

    def __call__(self, weights: Tensor, batch: Batch) -> Tensor:
        distribution, values = self.network(weights, batch.observations)
        value_loss = self.value_coefficient * compute_value_loss(values, batch.value_targets)
        return value_loss - self.compute_policy_objective(batch, distribution)

    def compute_policy_objective(self, batch: Batch, distribution: Distribution) -> Tensor:
        """Return L + c₂·S."""
        objective = self.objective(batch.compare(distribution), **self.coefficients)
        if self.entropy_coefficient is None:
            return objective
        return objective + self.entropy_coefficient * distribution.entropy().mean()
