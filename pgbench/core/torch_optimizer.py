"""A `torch.optim` optimizer on a flat weight vector. Its step is not compiled."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pgbench.compilation.compiler import map_tensors
from pgbench.core.algorithm import OptimizerFactory
from pgbench.core.networks import FunctionalNetwork


class GradientBuffer(NamedTuple):
    """An optimizer that only stores the gradient, so that computing it can be compiled."""

    gradient: Tensor

    def step(self, weights: Tensor, gradient: Tensor, learning_rate: Tensor) -> None:
        self.gradient.copy_(gradient)


class TorchOptimizer:
    """The optimizer gets each trainable tensor in its own shape, as a view of `weights`."""

    def __init__(
        self, factory: OptimizerFactory, network: FunctionalNetwork, weights: Tensor
    ) -> None:
        self.factory, self.buffer = factory, GradientBuffer(torch.zeros_like(weights))
        self.parameters: list[nn.Parameter] = []
        gradients = network.unflatten(self.buffer.gradient)
        for name, tensor in network.unflatten(weights).items():
            if name not in network.frozen_names:
                self.parameters.append(nn.Parameter(tensor))
                self.parameters[-1].grad = gradients[name]
        self.optimizer: torch.optim.Optimizer | None = None
        """Created by the first `step`, so that an error fails one run and not its whole pack."""

    def step(self, learning_rate: float) -> None:
        """Apply the gradient in `self.buffer`."""
        self.optimizer = self.optimizer or self.factory(self.parameters, learning_rate)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()

    def state_dict(self) -> dict[str, Any] | None:
        if not self.optimizer:
            return None
        to_array: Callable[[Tensor], Any] = functools.partial(Tensor.numpy, force=True)
        state = map_tensors(to_array, self.optimizer.state_dict())
        return state | {"state": list(state["state"].items())}  # JSON has no integer keys.

    def load_state_dict(self, state: dict[str, Any] | None) -> None:
        if state:
            values = _convert_arrays(state)
            self.optimizer = self.factory(self.parameters, values["param_groups"][0]["lr"])
            self.optimizer.load_state_dict(values | {"state": dict(values["state"])})


def _convert_arrays(value: Any) -> Any:
    """Convert each array in nested lists and dicts to a tensor."""
    if isinstance(value, dict):
        return {key: _convert_arrays(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_convert_arrays, value)]
    return torch.tensor(value) if isinstance(value, np.ndarray) else value
