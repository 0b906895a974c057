"""Starts a learner from the policy of a stored run."""

from pathlib import Path

import numpy as np
import safetensors.torch

from pgbench.core.learner import PolicyGradientLearner
from pgbench.core.normalization import ObservationNormalizer, ObservationScaling
from pgbench.runs.loading import read_manifest, read_verified_file
from pgbench.training.policy import load_stored_policy


def load_initial_policy(learner: PolicyGradientLearner, directory: Path) -> None:
    """Copy the policy and the observation statistics in `directory`, and any matching critic."""
    manifest = read_manifest(directory)
    _, policy = load_stored_policy(directory, learner.space_spec)
    learner.acting_weights.copy_(policy.weights)
    _load_statistics(learner.observation_normalizer, policy.scaling, manifest["spent"]["steps"])

    stored = safetensors.torch.load(read_verified_file(directory, "policy.safetensors", manifest))
    critic = learner.network.unflatten(learner.weights)
    stored_shapes, shapes = (
        {name: tensor.shape for name, tensor in tensors.items() if name.startswith("critic.")}
        for tensors in (stored, critic)
    )
    # A critic of unscaled returns would be orders of magnitude off for scaled ones, and vice versa.
    has_scaled_values = manifest["settings"].get("scale_rewards", False)
    if (
        stored_shapes == shapes
        and has_scaled_values == learner.settings.batch_options.scale_rewards
    ):
        for name in shapes:
            critic[name].copy_(stored[name])


def _load_statistics(
    normalizer: ObservationNormalizer, scaling: ObservationScaling, sample_count: int
) -> None:
    """Continue the running statistics as if `scaling` came from `sample_count` observations."""
    mean, std = scaling.mean.double().numpy(), scaling.std.double().numpy()
    normalizer.load_state_dict([np.array(sample_count), mean, std**2, mean, std])
    normalizer.scaling.limit.copy_(scaling.limit)
