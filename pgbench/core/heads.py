"""A policy's output layers, which map features to a distribution over actions.

The modules' attribute names are the keys of stored policies, so they must not change.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pgbench.core.bounded_distributions import Beta, TanhGaussian
from pgbench.core.distributions import MASKED_LOGIT, Categorical, Distribution, Gaussian
from pgbench.environments.spaces import SpaceSpec

type HeadFactory = Callable[[int, SpaceSpec], nn.Module]
"""From the number of features and the task's spaces to a module."""
type HeadSpec = str | HeadFactory
"""The name of a built-in distribution, or a distribution plug-in."""

LOG_STD_RANGE = (-20, 2)


class CategoricalHead(nn.Module):
    """π(a|s) ∝ exp h(s, a, θ), for each component of the action."""

    def __init__(self, feature_count: int, choice_counts: tuple[int, ...]) -> None:
        super().__init__()
        is_valid = torch.arange(max(choice_counts)) < torch.tensor(choice_counts).unsqueeze(-1)
        self.padding = nn.Buffer(torch.where(is_valid, 0, MASKED_LOGIT), persistent=False)
        self.output = nn.Linear(feature_count, is_valid.numel())

    def forward(self, features: Tensor) -> Categorical:
        logits = self.output(features).unflatten(-1, self.padding.shape) + self.padding
        return Categorical(logits.log_softmax(-1))


class GaussianHead(nn.Module):
    """A mean that depends on the state, and a standard deviation that does not."""

    def __init__(self, feature_count: int, action_size: int) -> None:
        super().__init__()
        self.output = nn.Linear(feature_count, action_size)
        self.log_std = nn.Parameter(torch.zeros(action_size))

    def forward(self, features: Tensor) -> Distribution:
        mean = self.output(features)
        return Gaussian(mean, self.log_std.expand_as(mean))


class TanhGaussianHead(GaussianHead):
    def forward(self, features: Tensor) -> TanhGaussian:
        return TanhGaussian(*super().forward(features))


class StateDependentGaussianHead(nn.Module):
    """A mean, and an offset of log σ from its initial value, that both depend on the state."""

    def __init__(self, feature_count: int, action_size: int) -> None:
        super().__init__()
        self.output = nn.Linear(feature_count, 2 * action_size)
        self.log_std = nn.Buffer(torch.zeros(action_size))

    def forward(self, features: Tensor) -> Gaussian:
        mean, offset = self.output(features).chunk(2, -1)
        return Gaussian(mean, (self.log_std + offset).clamp(*LOG_STD_RANGE))


class BetaHead(nn.Module):
    """α and β are 1 + softplus of an output, so the density has one mode (Chou et al. 2017)."""

    def __init__(self, feature_count: int, action_size: int) -> None:
        super().__init__()
        self.output = nn.Linear(feature_count, 2 * action_size)

    def forward(self, features: Tensor) -> Beta:
        return Beta(*(1 + nn.functional.softplus(self.output(features))).chunk(2, -1))


BOX_HEADS: dict[str, Callable[[int, int], nn.Module]] = {
    "gaussian": GaussianHead,
    "state-dependent-gaussian": StateDependentGaussianHead,
    "tanh-gaussian": TanhGaussianHead,
    "beta": BetaHead,
}


def build_head(head: HeadSpec, feature_count: int, space_spec: SpaceSpec) -> nn.Module:
    if callable(head):
        return head(feature_count, space_spec)
    if space_spec.category_counts:
        return CategoricalHead(feature_count, space_spec.category_counts)
    return BOX_HEADS[head](feature_count, space_spec.action_size)
