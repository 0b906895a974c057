"""A policy as it acts and as it is stored: its weights and its observation scaling."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from pgbench.core.networks import FunctionalNetwork, build_network, make_inputs
from pgbench.core.normalization import ObservationScaling
from pgbench.environments.spaces import Array, SpaceSpec
from pgbench.errors import InputError
from pgbench.plugins.network import get_policy_architecture
from pgbench.runs.loading import read_manifest, read_verified_file
from pgbench.runs.settings import resolve_acting_settings

FINGERPRINT_KEY = "fingerprint"


class Policy(NamedTuple):
    weights: Tensor
    scaling: ObservationScaling


def select_actions(
    network: FunctionalNetwork, policy: Policy, observations: Tensor, noise: Tensor
) -> Tensor:
    """Sample a ~ π(·|s) for one run's actors. Zero `noise` gives the deterministic action."""
    weights = policy.weights[: network.size]
    distribution, _ = network(
        weights, make_inputs(network, policy.scaling(observations), observations)
    )
    return distribution.sample(noise)


def export_policy(
    network: FunctionalNetwork, policy: Policy, has_plugin_body: bool
) -> dict[str, Array]:
    """Return the arrays of policy.safetensors: the whole network, and the observation scaling."""
    tensors = network.unflatten(policy.weights)
    tensors |= {f"observation.{name}": value for name, value in policy.scaling._asdict().items()}
    if has_plugin_body or network.module.has_plugin_head:
        tensors[FINGERPRINT_KEY] = _compute_fingerprint(network, policy)
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def _compute_fingerprint(network: FunctionalNetwork, policy: Policy) -> Tensor:
    """Evaluate the policy on fixed inputs, so that a later edit of a network plug-in shows."""
    shape = (4, *policy.scaling.mean.shape)
    inputs = torch.from_numpy(np.random.default_rng(0).random(shape, np.float32))
    return network(policy.weights, make_inputs(network, inputs, inputs))[0].parameters


def load_stored_policy(
    run_directory: Path, space_spec: SpaceSpec
) -> tuple[FunctionalNetwork, Policy]:
    """Return the first two arguments of `select_actions` for a finished run."""
    manifest = read_manifest(run_directory)
    settings = resolve_acting_settings(manifest["algorithm"], manifest["settings"])
    network = build_network(get_policy_architecture(space_spec, settings))
    content = read_verified_file(run_directory, "policy.safetensors", manifest)
    tensors = safetensors.torch.load(content)
    for name, shape in network.shapes.items():
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(
                f"the policy in {run_directory} does not fit its task or network as they are now"
            )
    policy = Policy(
        torch.cat([tensors[name].flatten() for name in network.shapes]),
        ObservationScaling(*(tensors[f"observation.{n}"] for n in ObservationScaling._fields)),
    )
    if FINGERPRINT_KEY in tensors and not torch.allclose(
        tensors[FINGERPRINT_KEY], _compute_fingerprint(network, policy), 1e-3, 1e-5, equal_nan=True
    ):
        raise InputError(f"the network of {run_directory} has been edited since it was trained")
    return network, policy
