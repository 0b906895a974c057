"""Action distributions. Each is a tuple of tensors with one row per state.

Actions have one row per state too, and `log_prob`, `entropy` and `kl` return one value per row.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from pgbench.compilation.kernels import register_result_type
from pgbench.environments.spaces import Array, SpaceSpec
from pgbench.errors import InputError

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
MASKED_LOGIT = -1e9
"""The logit of a choice that does not exist. It is finite, so that 0 times it is 0."""


class Distribution(Protocol):
    @property
    def parameters(self) -> Tensor: ...
    def with_parameters(self, parameters: Tensor) -> Distribution: ...
    def detach(self) -> Distribution: ...
    def sample(self, noise: Tensor, /) -> Tensor: ...
    def log_prob(self, actions: Tensor) -> Tensor: ...
    def entropy(self) -> Tensor: ...
    def kl(self, other: Any) -> Tensor: ...
    def __iter__(self) -> Iterator[Tensor]: ...


@register_result_type
class Gaussian(NamedTuple):
    """A normal distribution with a diagonal covariance matrix."""

    mean: Tensor
    log_std: Tensor

    @property
    def parameters(self) -> Tensor:
        """The mean and the log standard deviation, concatenated."""
        return torch.cat(self, -1)

    def with_parameters(self, parameters: Tensor) -> Gaussian:
        return Gaussian(*parameters.chunk(2, -1))

    def detach(self) -> Gaussian:
        return Gaussian(self.mean.detach(), self.log_std.detach())

    def sample(self, normal_noise: Tensor) -> Tensor:
        return self.mean + self.log_std.exp() * normal_noise

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) / self.log_std.exp()
        return (-0.5 * z * z - self.log_std - HALF_LOG_2PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + HALF_LOG_2PI).sum(-1)

    def kl(self, other: Distribution) -> Tensor:
        """Return KL(self ‖ other)."""
        assert isinstance(other, Gaussian)
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) / other.log_std.exp()
        return (0.5 * ((2 * log_ratio).exp() + z * z - 1) - log_ratio).sum(-1)


@register_result_type
class Categorical(NamedTuple):
    """An independent categorical distribution for each component of the action."""

    log_probs: Tensor
    """Of shape (batch_size, action_size, choice_count)."""

    @classmethod
    def from_logits(cls, logits: Tensor) -> Self:
        """`logits` may lack the axis of components. A logit of −inf excludes its choice."""
        logits = logits.unsqueeze(1) if logits.dim() == 2 else logits
        return cls(logits.clamp(min=MASKED_LOGIT).log_softmax(-1))

    @property
    def parameters(self) -> Tensor:
        """Logits that give this distribution."""
        return self.log_probs.flatten(1)

    def with_parameters(self, parameters: Tensor) -> Categorical:
        return Categorical(parameters.view_as(self.log_probs).log_softmax(-1))

    def detach(self) -> Categorical:
        return Categorical(self.log_probs.detach())

    def sample(self, gumbel_noise: Tensor) -> Tensor:
        return (self.log_probs + gumbel_noise).argmax(-1).float()

    def log_prob(self, actions: Tensor) -> Tensor:
        one_hot = actions.unsqueeze(-1) == torch.arange(self.log_probs.shape[-1])
        return (self.log_probs * one_hot).sum((-2, -1))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((-2, -1))

    def kl(self, other: Distribution) -> Tensor:
        """Return KL(self ‖ other)."""
        assert isinstance(other, Categorical)
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum((-2, -1))


class MissingKlError(InputError):
    """A distribution plug-in has no closed form of KL."""


class DistributionMixin:
    """The methods that any named tuple of tensors gets without defining them."""

    @property
    def parameters(self: Any) -> Tensor:
        """All the tensors, flattened and concatenated."""
        return torch.cat([tensor.unsqueeze(-1).flatten(1) for tensor in self], -1)

    def with_parameters(self: Any, parameters: Tensor) -> Any:
        chunks = parameters.split([math.prod(tensor.shape[1:]) for tensor in self], -1)
        pairs = zip(chunks, self, strict=True)
        return self._make(chunk.view_as(tensor).to(tensor.dtype) for chunk, tensor in pairs)

    def detach(self: Any) -> Any:
        return self._make(tensor.detach() for tensor in self)

    def kl(self, other: Any) -> Tensor:
        name = type(self).__name__
        raise MissingKlError(f"this algorithm needs KL in closed form, but {name} has no method kl")


def add_default_methods(distribution: Any) -> Distribution:
    """Return the named tuple `distribution`, with any methods of `DistributionMixin` it lacks."""
    return _extend_class(distribution.__class__)(*distribution)


@functools.cache
def _extend_class(tuple_class: type) -> type:
    if all(hasattr(tuple_class, name) for name in dir(DistributionMixin) if name[0] != "_"):
        return tuple_class
    return type(tuple_class.__name__, (tuple_class, DistributionMixin), {})


def get_noise_shape(space_spec: SpaceSpec) -> tuple[int, ...]:
    size = space_spec.action_size
    return (size, max(space_spec.category_counts)) if space_spec.category_counts else (size,)


def sample_noise(
    space_spec: SpaceSpec, batch_shape: tuple[int, ...], generator: np.random.Generator
) -> Array:
    """Return the noise that `sample` takes: Gumbel for discrete actions, and otherwise normal."""
    shape = batch_shape + get_noise_shape(space_spec)
    if space_spec.category_counts:
        return generator.gumbel(size=shape).astype(np.float32)
    return generator.standard_normal(shape, np.float32)
