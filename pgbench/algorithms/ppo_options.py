"""Options that implementations of PPO add to the paper's algorithm. All are off by default.

Each changes one of three things: the loss of a minibatch, the optimizer's step, or the epochs.
"""

# Without this, NamedTuple would evaluate the annotations, and planning would import torch.
from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple, Self

from pydantic import model_validator
lazy import torch
lazy from torch import Tensor

from pgbench.core.objectives import ActorCriticLoss, BoundLoss, compute_value_loss
from pgbench.core.settings import (
    ActorCriticSettings,
    AddedLater,
    MinibatchSettings,
    OptimizerName,
)
from pgbench.utils.validation import NonNegativeFloat, PositiveFloat
lazy from pgbench.core.agent import Agent
lazy from pgbench.core.batch import Batch, LossInput
lazy from pgbench.core.networks import get_scaled_observations, replace_scaled_observations
lazy from pgbench.core.optimizers import AdamW, ClippedOptimizer, Optimizer

Flag = Annotated[bool, AddedLater(False)]
OptionalLimit = Annotated[PositiveFloat | None, AddedLater(None)]
DEFAULT_WEIGHT_DECAY = 0.01


class PpoOptions(ActorCriticSettings, MinibatchSettings):
    normalize_minibatch_advantages: Flag = False
    """Give each minibatch's advantages mean 0 and standard deviation 1."""
    value_clip_range: OptionalLimit = None
    """The value loss does not reward moving V(s) further than this from V_old(s)."""
    max_gradient_norm: OptionalLimit = None
    """The gradient of each minibatch is clipped to this norm."""
    optimizer: Annotated[OptimizerName, AddedLater("adam")] = "adam"
    """`adam`, `adamw`, or a `torch.optim` class as module:Name."""
    weight_decay: Annotated[NonNegativeFloat, AddedLater(DEFAULT_WEIGHT_DECAY)] = (
        DEFAULT_WEIGHT_DECAY
    )
    """The decoupled weight decay of `adamw`."""
    early_stop_kl: OptionalLimit = None
    """Skip the remaining epochs once the batch's mean KL exceeds this."""
    recompute_advantages: Flag = False
    """Estimate the advantages and the value targets again before each epoch."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.normalize_minibatch_advantages and self.minibatch == 1:
            raise ValueError("normalize_minibatch_advantages needs a minibatch of at least 2")
        # A step rule plug-in may have its own setting of this name.
        is_builtin = self.optimizer == "adam" and "step_rule" not in vars(self)
        if is_builtin and self.weight_decay != DEFAULT_WEIGHT_DECAY:
            raise ValueError("weight_decay would have no effect with adam; set optimizer to adamw")
        return self


def normalize_minibatch_advantages(advantages: Tensor) -> Tensor:
    """Return (A − mean) / std, with the sample standard deviation."""
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def compute_clipped_value_loss(
    values: Tensor, old_values: Tensor, targets: Tensor, clip_range: Tensor
) -> Tensor:
    """Return E[max((V − V_target)², (V_old + clip(V − V_old, −c, c) − V_target)²)]."""
    clipped_values = old_values + (values - old_values).clamp(-clip_range, clip_range)
    return torch.maximum((values - targets).square(), (clipped_values - targets).square()).mean()


class MinibatchLoss(NamedTuple):
    """`base_loss`, with the options that change it, and then any loss plug-in."""

    base_loss: ActorCriticLoss
    normalizes_advantages: bool
    value_clip_range: Tensor | None
    plugin: BoundLoss | None

    def __call__(self, weights: Tensor, batch: Batch) -> Tensor:
        base_loss, network, targets = self.base_loss, self.base_loss.network, batch.value_targets
        if self.normalizes_advantages:
            batch = batch._replace(advantages=normalize_minibatch_advantages(batch.advantages))
        distribution, values = network(weights, batch.observations)
        if self.value_clip_range is None:
            value_loss = compute_value_loss(values, targets)
        else:
            assert batch.old_values is not None
            value_loss = compute_clipped_value_loss(
                values, batch.old_values, targets, self.value_clip_range
            )
        weighted_value_loss = base_loss.value_coefficient * value_loss
        loss = weighted_value_loss - base_loss.compute_policy_objective(batch, distribution)
        if self.plugin is None:
            return loss
        assert batch.old_values is not None
        minibatch = LossInput(
            observations=get_scaled_observations(network, batch.observations),
            values=values,
            old_values=batch.old_values,
            value_targets=targets,
            default_loss=loss,
            predict=lambda observations: network(
                weights, replace_scaled_observations(network, batch.observations, observations)
            ),
        )
        return self.plugin(batch.compare(distribution), minibatch, base_loss.coefficients)


def make_minibatch_loss(agent: Agent, settings: PpoOptions) -> MinibatchLoss:
    clip_range = settings.value_clip_range
    return MinibatchLoss(
        agent.make_actor_critic_loss(settings),
        settings.normalize_minibatch_advantages,
        torch.tensor(clip_range) if clip_range else None,
        agent.loss_plugin,
    )


def make_train_step(
    agent: Agent, loss: MinibatchLoss, settings: PpoOptions, learning_rate: float
) -> Callable[[Tensor, Batch], None]:
    """Return `train_step(indices, batch)`, which takes one optimizer step on those rows' loss."""
    optimizer: Optimizer
    if torch_optimizer := agent.torch_optimizer:
        optimizer = torch_optimizer.buffer
    else:
        optimizer = agent.get_optimizer("network", agent.weights, settings.adam_epsilon)
        if settings.optimizer == "adamw":
            optimizer = AdamW(optimizer, settings.weight_decay * agent.network.trainable_mask)
    if settings.max_gradient_norm:
        optimizer = ClippedOptimizer(optimizer, torch.tensor(settings.max_gradient_norm))
    compiled_step = agent.compile_train_step(loss, agent.weights, optimizer, learning_rate)
    if not torch_optimizer:
        return compiled_step

    def train_step(indices: Tensor, batch: Batch) -> None:
        compiled_step(indices, batch)
        torch_optimizer.step(learning_rate)
        agent.report_uncompiled(f"the step of the optimizer {settings.optimizer}")

    return train_step


def iterate_epochs(agent: Agent, batch: Batch, settings: PpoOptions) -> Iterator[Batch]:
    """Yield the batch of each epoch. Without any option, that is `batch`, `epochs` times."""
    if settings.value_clip_range or agent.loss_plugin:
        batch = batch._replace(old_values=agent.predict(batch.observations)[1])
    yield batch
    for _ in range(settings.epochs - 1):
        if settings.early_stop_kl:
            distribution, _ = agent.predict(batch.observations)
            if batch.compare(distribution).kl > settings.early_stop_kl:
                return
        if settings.recompute_advantages:
            assert agent.recompute_advantages
            batch = agent.recompute_advantages(batch)
        yield batch
