"""A network's initial weights."""

import math

import numpy as np
import torch
from torch import Tensor

from pgbench.core.networks import Architecture, build_network, build_seeded_module
from pgbench.core.settings import Initialization, PolicyGradientSettings
from pgbench.environments.spaces import Array

OUTPUT_GAINS = {"head.output.weight": 0.01, "critic.1.weight": 1}
"""The policy's gain is so small that all states start with the same distribution."""
POLICY_OUTPUT_NAMES = ("head.output.weight", "head.output.bias")


def sample_unit_norm_weights(shape: torch.Size, generator: np.random.Generator) -> Array:
    """Return Gaussian weights, scaled to norm 1 per unit, as in the PPO authors' code."""
    weights = generator.standard_normal(shape)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def sample_orthogonal_weights(shape: torch.Size, generator: np.random.Generator) -> Array:
    left, _, right = np.linalg.svd(generator.standard_normal(shape), full_matrices=False)
    return left @ right


def initialize_weights(
    architecture: Architecture, initialization: Initialization, generator: np.random.Generator
) -> Tensor:
    """Return a flat weight vector with zero biases.

    A plug-in keeps its own initialization, except for a distribution's layer named `output`.
    """
    sample_weights, hidden_gain = {
        "unit-norm": (sample_unit_norm_weights, 1),
        "orthogonal": (sample_orthogonal_weights, math.sqrt(2)),
    }[initialization]
    network, plugin_state = build_network(architecture), {}
    plugin_prefixes: tuple[str, ...] = ("head.",) if architecture.has_plugin_head else ()
    plugin_prefixes += ("body.", "critic.0.") if architecture.has_plugin_body else ()
    if plugin_prefixes:
        seed = int(generator.integers(2**63))
        plugin_state = build_seeded_module(architecture, seed).state_dict()
    weights = torch.zeros(network.size)
    for name, parameter in network.unflatten(weights).items():
        if name.startswith(plugin_prefixes) and name not in POLICY_OUTPUT_NAMES:
            parameter.copy_(plugin_state[name])
        elif name.endswith("weight"):
            gain = OUTPUT_GAINS.get(name, hidden_gain)
            parameter.copy_(torch.from_numpy(gain * sample_weights(parameter.shape, generator)))
    return weights


def set_initial_distribution(
    parameters: dict[str, Tensor], settings: PolicyGradientSettings
) -> None:
    """Apply `initial_log_std` and `initial_probabilities` to the policy's head, in place."""
    if "head.log_std" in parameters:
        parameters["head.log_std"].fill_(settings.initial_log_std)
    if settings.initial_probabilities:
        parameters["head.output.bias"].copy_(torch.tensor(settings.initial_probabilities).log())
