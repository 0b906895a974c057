"""Gradients and Adam on a flat weight vector, as functions that compile together."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pgbench.compilation.compiler import map_tensors
from pgbench.environments.spaces import Array

BETA_1, BETA_2 = 0.9, 0.999


class Loss(Protocol):
    def __call__(self, weights: Tensor, batch: Any) -> Tensor: ...


class Optimizer(Protocol):
    """A tuple of tensors, so that it can be an argument of a compiled function."""

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: Tensor) -> None: ...


def compute_gradient(function: Callable[[Tensor], Tensor], weights: Tensor) -> Tensor:
    """Return the gradient of the scalar `function` at `weights`."""
    variable = weights.detach().requires_grad_()
    return torch.autograd.grad(function(variable), variable)[0]


class Adam(NamedTuple):
    exp_avg: Tensor
    exp_avg_sq: Tensor
    step_count: Tensor
    bias_corrections: Tensor
    """Those of the next step. Computed within the step, they would be repeated for each weight."""
    epsilon: Tensor

    @classmethod
    def create(cls, weight_count: int, epsilon: float) -> Adam:
        step_count = torch.zeros((), dtype=torch.float64)
        moments = torch.zeros(weight_count), torch.zeros(weight_count)
        corrections = compute_bias_corrections(step_count + 1)
        return cls(*moments, step_count, corrections, torch.tensor(epsilon))

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: Tensor) -> None:
        """Apply θ ← θ − α·m̂ / (√v̂ + ε) in place (Kingma and Ba 2015, algorithm 1)."""
        self.exp_avg.mul_(BETA_1).add_((1 - BETA_1) * gradient)
        self.exp_avg_sq.mul_(BETA_2).add_((1 - BETA_2) * gradient * gradient)
        correction_1, correction_2 = self.bias_corrections
        denominator = (correction_2 * self.exp_avg_sq).sqrt() + self.epsilon
        weights.sub_(learning_rate * correction_1 * self.exp_avg / denominator)
        self.step_count.add_(1)
        self.bias_corrections.copy_(compute_bias_corrections(self.step_count + 1))


def compute_bias_corrections(step: Tensor) -> Tensor:
    """Return 1 / (1 − β₁ᵗ) and 1 / (1 − β₂ᵗ) for t = `step`."""
    return (1 / (1 - torch.tensor([BETA_1, BETA_2], dtype=step.dtype) ** step)).float()


class AdamW(NamedTuple):
    adam: Adam
    weight_decay: Tensor
    """λ for each weight, which is 0 for a frozen one."""

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: Tensor) -> None:
        """Apply θ ← (1 − α·λ)·θ, and then Adam's step (Loshchilov and Hutter 2019)."""
        weights.mul_(1 - learning_rate * self.weight_decay)
        self.adam.step(weights, gradient, learning_rate)


def clip_gradient_norm(gradient: Tensor, max_norm: Tensor) -> Tensor:
    """Scale `gradient` down to the norm `max_norm` if it is longer."""
    return gradient * (max_norm / gradient.square().sum().sqrt()).clamp(max=1)


class ClippedOptimizer(NamedTuple):
    optimizer: Optimizer
    max_norm: Tensor

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: Tensor) -> None:
        self.optimizer.step(weights, clip_gradient_norm(gradient, self.max_norm), learning_rate)


def take_adam_step(
    loss: Loss, weights: Tensor, optimizer: Optimizer, learning_rate: Tensor, batch: Any
) -> None:
    """Take one Adam step on `loss(weights, batch)`."""
    gradient = compute_gradient(lambda variable: loss(variable, batch), weights)
    optimizer.step(weights, gradient, learning_rate)


def take_minibatch_step(
    loss: Loss,
    weights: Tensor,
    optimizer: Optimizer,
    learning_rate: Tensor,
    indices: Tensor,
    batch: Any,
) -> None:
    """Take one optimizer step on the rows of `batch` at `indices`."""
    take_adam_step(loss, weights, optimizer, learning_rate, select_rows(batch, indices))


def select_rows[T](batch: T, indices: Any) -> T:
    """Index every tensor of `batch` with `indices`."""
    return map_tensors(lambda rows: rows[indices], batch)


def shuffle_minibatches(
    batch_size: int, minibatch_size: int, generator: np.random.Generator
) -> Iterator[Tensor]:
    """Yield the indices of one epoch's minibatches, dropping any remainder.

    The samples of a batch that is smaller than one minibatch are repeated to fill it.
    """
    indices = generator.permutation(np.arange(max(batch_size, minibatch_size)) % batch_size)
    used_count = len(indices) - len(indices) % minibatch_size
    return iterate_rows(indices[:used_count].reshape(-1, minibatch_size))


def iterate_rows(rows: Array) -> Iterator[Tensor]:
    """Yield each row of integers in the same tensor, on which a compiled step can be replayed."""
    tensor, buffer = _get_index_buffer(rows.shape[1])
    for buffer[:] in rows:
        yield tensor


@functools.cache
def _get_index_buffer(size: int) -> tuple[Tensor, Array]:
    return (tensor := torch.zeros(size, dtype=torch.int64)), tensor.numpy()
