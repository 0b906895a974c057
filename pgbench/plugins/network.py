"""A user's torch.nn.Module in place of the built-in hidden layers, or of the policy's head."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pgbench.core.distributions import add_default_methods, get_noise_shape
from pgbench.core.heads import HeadSpec
from pgbench.core.networks import Architecture, BodySpec, Mlp
from pgbench.core.settings import Settings
from pgbench.environments.spaces import SpaceSpec
from pgbench.errors import InputError, prefix_errors
from pgbench.plugins.signatures import (
    get_distribution_name,
    get_plugin_arguments,
    get_plugins,
    takes_observation_shape,
)
from pgbench.utils import user_code
from pgbench.utils.scope import NO_RECURRENCE


def get_policy_architecture(space_spec: SpaceSpec, settings: Settings) -> Architecture:
    """Return the architecture of the policy that `settings` describe, without a critic."""
    plugins = {
        kind: (name, tuple(get_plugin_arguments(settings, kind).items()))
        for kind, name in get_plugins(settings)
    }
    body: BodySpec = Mlp(settings.hidden, settings.activation)
    head: HeadSpec = get_distribution_name(settings)
    if "network" in plugins:
        body = PluginBody(*plugins["network"])
    if "distribution" in plugins:
        head = PluginHead(*plugins["distribution"])
    return Architecture(space_spec, body, head=head)


@dataclass(frozen=True)
class PluginModule:
    name: str
    arguments: tuple[tuple[str, Any], ...]

    def create_module(self, *positional_arguments: Any) -> nn.Module:
        module_class = user_code.import_object(self.name)
        if not (isinstance(module_class, type) and issubclass(module_class, nn.Module)):
            raise InputError("it should be a subclass of torch.nn.Module")
        _refuse_recurrent_layers(module_class)
        module = module_class(*positional_arguments, **dict(self.arguments))
        _refuse_recurrent_layers(*map(type, module.modules()))
        return module


class PluginBody(PluginModule):
    def __call__(self, observation_shape: tuple[int, ...]) -> tuple[nn.Module, int]:
        """Return a new, validated module and the number of features that it returns."""
        with prefix_errors(f"network {self.name}"), user_code.wrap_user_errors():
            positional = [observation_shape] if takes_observation_shape(self.name) else []
            module, other = (self.create_module(*positional) for _ in range(2))
            feature_count = _validate_module(module, other, torch.rand(3, *observation_shape))
        return nn.Sequential(module, nn.Flatten()), feature_count


class PluginHead(PluginModule):
    def __call__(self, feature_count: int, space_spec: SpaceSpec) -> nn.Module:
        """Return a new, validated module from features and observations to a distribution."""
        with prefix_errors(f"distribution {self.name}"), user_code.wrap_user_errors():
            output_count = math.prod(get_noise_shape(space_spec))
            heads = [self.create_module(feature_count, output_count) for _ in range(2)]
            probe, other_probe = (_HeadProbe(head, space_spec) for head in heads)
            _validate_module(probe, other_probe, torch.rand(3, feature_count))
        return heads[0]


class _HeadProbe(nn.Module):
    """Checks a head's distribution, and returns its parameters and its action for zero noise."""

    def __init__(self, head: nn.Module, space_spec: SpaceSpec) -> None:
        super().__init__()
        self.head, self.space_spec = head, space_spec

    def forward(self, features: Tensor) -> Tensor:
        space_spec, row_count = self.space_spec, len(features)
        result = self.head(features, torch.ones(row_count, *space_spec.observation_shape))
        if not hasattr(result, "_fields") or not all(
            isinstance(field, Tensor) and field.shape[:1] == (row_count,) for field in result
        ):
            raise InputError(
                "forward should return a NamedTuple of tensors, each with a row per observation"
            )
        distribution = add_default_methods(result)
        actions = distribution.sample(torch.zeros(row_count, *get_noise_shape(space_spec)))
        _check_shape("sample", actions, (row_count, space_spec.action_size))
        _check_shape("log_prob", distribution.log_prob(actions), (row_count,))
        _check_shape("entropy", distribution.entropy(), (row_count,))
        if hasattr(result, "kl"):
            _check_shape("kl", distribution.kl(distribution), (row_count,))
        return torch.cat([distribution.parameters, actions], 1)


def _check_shape(method_name: str, result: Tensor, expected: tuple[int, ...]) -> None:
    if result.shape != expected or result.dtype != torch.float32:
        raise InputError(
            f"for {expected[0]} observations, {method_name} should return torch.float32 of shape "
            f"{expected}, not {result.dtype} of shape {tuple(result.shape)}"
        )


def _refuse_recurrent_layers(*layer_classes: type) -> None:
    for layer_class in layer_classes:
        if issubclass(layer_class, nn.RNNBase | nn.RNNCellBase):
            raise InputError(f"it has the layer {layer_class.__name__}: {NO_RECURRENCE}")


@torch.no_grad()
def _validate_module(module: nn.Module, other_instance: nn.Module, observations: Tensor) -> int:
    """Check that an output depends only on the weights and one observation. Return its size."""
    expected = _compute_features(module, observations)[0]

    def matches_expected(instance: nn.Module, inputs: Tensor) -> bool:
        actual = _compute_features(instance, inputs)[0]
        return torch.allclose(actual, expected, atol=1e-5, equal_nan=True)

    # Otherwise π_old would not be the policy that acted, and every ratio would be wrong.
    other_batch = torch.cat([observations[:1], 10 * torch.rand_like(observations[1:])])
    if not (matches_expected(module, other_batch) and matches_expected(module, observations[:1])):
        raise InputError(
            "its output should depend only on its weights and one observation, which dropout, "
            "batch normalization and hidden state break; LayerNorm is fine"
        )
    _compute_features(other_instance, observations)  # Initializes any lazy layers.
    state = {n: tensor for n, tensor in module.state_dict().items() if tensor.is_floating_point()}
    other_instance.load_state_dict(state, strict=False)
    if not matches_expected(other_instance, observations):
        raise InputError(
            "it draws random values that all seeds would have to share; "
            "keep them in a float buffer, with register_buffer"
        )
    return expected.numel()


def _compute_features(module: nn.Module, observations: Tensor) -> Tensor:
    features = module(observations)
    if not isinstance(features, Tensor) or features.dim() < 2 or len(features) != len(observations):
        raise InputError("forward should return one tensor, with a row for each observation")
    return features
