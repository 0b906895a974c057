"""Policy and value networks, and their use as functions of one flat weight vector θ.

The modules' attribute names are the keys of stored policies, so they must not change.
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pgbench.core.algorithm import CriticKind
from pgbench.core.distributions import Distribution, add_default_methods
from pgbench.core.heads import HeadSpec, build_head
from pgbench.core.settings import Activation
from pgbench.environments.spaces import SpaceSpec
from pgbench.utils.randomness import preserve_rng_state, seed_global_rngs

type BodyFactory = Callable[[tuple[int, ...]], tuple[nn.Module, int]]
"""From an observation's shape to a module and the number of features that it returns."""
type BodySpec = Mlp | BodyFactory
"""The built-in hidden layers, or a network plug-in."""

ACTIVATIONS = {"tanh": nn.Tanh, "softplus": nn.Softplus, "relu": nn.ReLU}


class Mlp(NamedTuple):
    widths: tuple[int, ...]
    activation: Activation


class Architecture(NamedTuple):
    space_spec: SpaceSpec
    body: BodySpec
    critic: CriticKind = "none"
    shares_hidden_layers: bool = False
    learn_log_std: bool = True
    head: HeadSpec = "gaussian"
    critic_body: Mlp | None = None
    """The hidden layers of a state-value critic, if they differ from the policy's."""

    @property
    def has_plugin_body(self) -> bool:
        return callable(self.body)

    @property
    def has_plugin_head(self) -> bool:
        return callable(self.head)


def build_body(observation_shape: tuple[int, ...], body: BodySpec) -> tuple[nn.Module, int]:
    """Return a module from observations to features, and the number of features."""
    if callable(body):
        return body(observation_shape)
    widths = (math.prod(observation_shape), *body.widths)
    activation = ACTIVATIONS[body.activation]
    layers = [(nn.Linear(*pair), activation()) for pair in itertools.pairwise(widths)]
    return nn.Sequential(nn.Flatten(), *itertools.chain(*layers)), widths[-1]


class ActorCritic(nn.Module):
    """π(·|s), and V(s) or q̂(s, ·). Without a critic, V is 0. The critic's weights come last."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        space_spec, body, critic = architecture.space_spec, architecture.body, architecture.critic
        self.shares_hidden_layers = architecture.shares_hidden_layers
        self.has_plugin_head = architecture.has_plugin_head
        shape = space_spec.observation_shape
        self.body, feature_count = build_body(shape, body)
        self.head = build_head(architecture.head, feature_count, space_spec)
        if not architecture.learn_log_std and "log_std" in self.head.state_dict():
            self.head.log_std.requires_grad_(False)
        self.critic = None
        if critic == "action_value":
            output = nn.Linear(feature_count, space_spec.category_counts[0])
            self.critic = nn.Sequential(build_body(shape, body)[0], output)
        elif critic == "state_value":
            layers: nn.Module = nn.Sequential()
            if not self.shares_hidden_layers:
                layers, feature_count = build_body(shape, architecture.critic_body or body)
            self.critic = nn.Sequential(layers, nn.Linear(feature_count, 1), nn.Flatten(0))

    def forward(self, inputs: Tensor) -> tuple[Distribution, Tensor]:
        """`inputs` come from `make_inputs`."""
        observations = inputs[:, 0] if self.has_plugin_head else inputs
        features = self.body(observations)
        if self.has_plugin_head:
            distribution = add_default_methods(self.head(features, inputs[:, 1]))
        else:
            distribution = self.head(features)
        if self.critic is None:
            return distribution, features.new_zeros(features.shape[0])
        return distribution, self.critic(features if self.shares_hidden_layers else observations)


class FunctionalNetwork:
    """A module as a function f(θ, observations), with all its weights in the one vector θ."""

    def __init__(self, module: nn.Module, compilation_key: Hashable) -> None:
        """`compilation_key` holds everything that the module was built from."""
        self.module, self.compilation_key = module, compilation_key
        # Buffers are included, since each run has its own. A tensor with two names counts once.
        names = {tensor: name for name, tensor in module.state_dict(keep_vars=True).items()}
        tensors = {name: tensor for tensor, name in names.items() if tensor.is_floating_point()}
        self.shapes = {name: tensor.shape for name, tensor in tensors.items()}
        self.frozen_names = sorted(n for n, tensor in tensors.items() if not tensor.requires_grad)
        self.has_tied_weights = len(names) < len(module.state_dict())
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.size = sum(self.sizes)

    @functools.cached_property
    def trainable_mask(self) -> Tensor:
        """1 for each weight that training may change, and 0 for the others."""
        is_trainable = torch.tensor([name not in self.frozen_names for name in self.shapes])
        return is_trainable.float().repeat_interleave(torch.tensor(self.sizes))

    def unflatten(self, weights: Tensor) -> dict[str, Tensor]:
        """Return views of `weights`, by the module's parameter names."""
        chunks = zip(self.shapes.items(), weights.split(self.sizes), strict=True)
        return {name: chunk.view(shape) for (name, shape), chunk in chunks}

    def __call__(self, weights: Tensor, observations: Tensor) -> Any:
        parameters = self.unflatten(weights)
        parameters |= {name: parameters[name].detach() for name in self.frozen_names}
        return torch.func.functional_call(
            self.module, parameters, observations, tie_weights=self.has_tied_weights
        )


def make_inputs(network: FunctionalNetwork, scaled: Tensor, unscaled: Tensor) -> Tensor:
    """Return the network's inputs, which are the `scaled` observations.

    A distribution plug-in also reads the `unscaled` ones, since scaling would destroy an action
    mask. Its inputs have both, along a new axis 1.
    """
    if not network.module.has_plugin_head:
        return scaled
    return torch.stack([scaled, unscaled.to(scaled.dtype)], 1)


def get_scaled_observations(network: FunctionalNetwork, inputs: Tensor) -> Tensor:
    return inputs[:, 0].contiguous() if network.module.has_plugin_head else inputs


def replace_scaled_observations(
    network: FunctionalNetwork, inputs: Tensor, scaled: Tensor
) -> Tensor:
    return make_inputs(network, scaled, inputs[:, 1]) if network.module.has_plugin_head else scaled


def build_seeded_module(architecture: Architecture, seed: int) -> ActorCritic:
    with preserve_rng_state():
        seed_global_rngs(seed)
        return ActorCritic(architecture)


@functools.cache
def build_network(architecture: Architecture) -> FunctionalNetwork:
    """Return one object per architecture, so that runs share the kernels compiled from it."""
    return FunctionalNetwork(build_seeded_module(architecture, 0), architecture)


@functools.cache
def get_critic(network: FunctionalNetwork) -> FunctionalNetwork:
    return FunctionalNetwork(network.module.get_submodule("critic"), (network, "critic"))


def select_action_values(values: Tensor, actions: Tensor) -> Tensor:
    """Return q̂(s, a) of the actions taken. State values V(s) are returned unchanged."""
    if values.dim() == 1:
        return values
    return (values * (actions == torch.arange(values.shape[1]))).sum(1)
