"""What an update rule works on: one run's network, weights, objective and optimizer state."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgbench.compilation.compiler import compile_function, print_fallback_reason
from pgbench.core.batch import Batch, ObjectiveInput, ValueBatch
from pgbench.core.distributions import Distribution
from pgbench.core.networks import FunctionalNetwork, get_critic, get_scaled_observations
from pgbench.core.objectives import ActorCriticLoss, BoundLoss, CriticLoss, Objective, PolicyLoss
from pgbench.core.optimizers import (
    Adam,
    Loss,
    Optimizer,
    compute_gradient,
    shuffle_minibatches,
    take_minibatch_step,
)
from pgbench.core.settings import ActorCriticSettings, MinibatchSettings
from pgbench.core.torch_optimizer import TorchOptimizer

type Metrics = dict[str, float]
"""Values to log for an update, by column name."""


@dataclass
class Agent:
    network: FunctionalNetwork
    policy: FunctionalNetwork
    """The same network without its critic."""
    weights: Tensor
    objective: Objective
    coefficients: dict[str, Tensor]
    """The objective's settings, such as ε, as tensors, so that new values need no compiling."""
    generator: np.random.Generator
    is_compiled: bool
    optimizers: dict[str, Adam] = field(default_factory=dict)
    buffers: dict[str, Tensor] = field(default_factory=dict)
    """Any other state that the update rule keeps between updates."""
    remaining: float = 1.0
    """The fraction of the budget that was left when this batch began."""
    loss_plugin: BoundLoss | None = None
    torch_optimizer: TorchOptimizer | None = None
    recompute_advantages: Callable[[Batch], Batch] | None = None
    """Returns the latest batch with the advantages and value targets of the current critic."""

    @functools.cached_property
    def policy_weights(self) -> Tensor:
        return self.weights[: self.policy.size]

    @functools.cached_property
    def critic_weights(self) -> Tensor:
        return self.weights[self.policy.size :]

    def get_optimizer(self, name: str, weights: Tensor, epsilon: float) -> Adam:
        """Return the Adam state called `name`, creating it for `weights` on first use."""
        if name not in self.optimizers:
            self.optimizers[name] = Adam.create(len(weights), epsilon)
        return self.optimizers[name]

    def kept(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """Return the checkpointed tensor called `name`, creating it with `make` on first use."""
        if (key := str(name)) not in self.buffers:
            if not isinstance(tensor := make(), Tensor):
                raise TypeError(f"agent.kept({name!r}) needs a tensor, not {type(tensor).__name__}")
            self.buffers[key] = tensor
        return self.buffers[key]

    def score(self, step: ObjectiveInput) -> Tensor:
        """Evaluate the objective on `step`."""
        return self.objective(step, **self.coefficients)

    def predict(self, observations: Tensor) -> tuple[Distribution, Tensor]:
        """Return π(·|s) and V(s) at the current weights."""
        return self.compile(FunctionalNetwork.__call__, self.network, self.weights)(observations)

    def make_policy_loss(self) -> PolicyLoss:
        return PolicyLoss(self.policy, self.objective, self.coefficients)

    def make_actor_critic_loss(self, settings: ActorCriticSettings) -> ActorCriticLoss:
        c1, c2 = torch.tensor(settings.value_coefficient), settings.entropy_coefficient
        return ActorCriticLoss(
            self.network, self.objective, self.coefficients, c1, torch.tensor(c2) if c2 else None
        )

    def compile[T](self, function: Callable[..., T], *bound_arguments: Any) -> Callable[..., T]:
        """Bind the first arguments of `function`, and compile it if this run is compiled."""
        return compile_function(function, *bound_arguments, enabled=self.is_compiled)

    def report_uncompiled(self, description: str) -> None:
        """If this run is compiled, print once that the code in `description` is not."""
        if self.is_compiled:
            print_fallback_reason(description)

    def compile_train_step(
        self, loss: Loss, weights: Tensor, optimizer: Optimizer, learning_rate: float
    ) -> Callable[[Tensor, Any], None]:
        """Return `train_step(indices, batch)`, which takes one step on those rows' loss."""
        return self.compile(
            take_minibatch_step, loss, weights, optimizer, torch.tensor(learning_rate)
        )


def policy_gradient(agent: Agent, batch: Batch) -> Tensor:
    """Return g, the gradient of the objective over the whole batch (PPO, eq. 1)."""
    loss, weights = agent.make_policy_loss(), agent.policy_weights
    return agent.compile(compute_objective_gradient, loss, weights)(batch)


def compute_objective_gradient(loss: PolicyLoss, weights: Tensor, batch: Batch) -> Tensor:
    return compute_gradient(lambda variable: -loss(variable, batch), weights)


def fit_values(
    agent: Agent, batch: Batch, settings: MinibatchSettings, learning_rate: float
) -> None:
    """Fit the critic to `batch.value_targets` by minibatch Adam, leaving the policy unchanged."""
    loss, weights = CriticLoss(get_critic(agent.network)), agent.critic_weights
    optimizer = agent.get_optimizer("critic", weights, settings.adam_epsilon)
    train_step = agent.compile_train_step(loss, weights, optimizer, learning_rate)
    observations = get_scaled_observations(agent.network, batch.observations)
    value_batch = ValueBatch(observations, batch.actions, batch.value_targets)
    for _ in range(settings.epochs):
        for indices in shuffle_minibatches(batch.size, settings.minibatch, agent.generator):
            train_step(indices, value_batch)
