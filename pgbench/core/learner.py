"""One policy-gradient update: rollout → advantages → update rule → diagnostics."""

import functools
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgbench.core import networks
from pgbench.core.advantages import Trajectories, get_time_steps, normalize_advantages
from pgbench.core.agent import Agent, Metrics
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.batch import Batch, Rollout
from pgbench.core.diagnostics import compute_diagnostics
from pgbench.core.distributions import Distribution
from pgbench.core.initialization import initialize_weights, set_initial_distribution
from pgbench.core.normalization import ObservationNormalizer, RewardScaler
from pgbench.core.optimizers import Adam
from pgbench.core.settings import PolicyGradientSettings
from pgbench.core.torch_optimizer import TorchOptimizer
from pgbench.environments.spaces import Array
from pgbench.errors import InputError


class PolicyGradientLearner:
    """The state of one run that its updates read and change."""

    def __init__(
        self,
        algorithm: PolicyGradient,
        task: str,
        settings: PolicyGradientSettings,
        policy_architecture: networks.Architecture,
        generator: np.random.Generator,
        is_compiled: bool,
    ) -> None:
        self.algorithm, self.task, self.settings = algorithm, task, settings
        self.space_spec = policy_architecture.space_spec
        policy_architecture = policy_architecture._replace(learn_log_std=settings.learn_log_std)
        widths = settings.critic_widths
        architecture = policy_architecture._replace(
            critic=algorithm.critic,
            shares_hidden_layers=settings.shares_hidden_layers,
            critic_body=None if widths is None else networks.Mlp(widths, settings.activation),
        )
        self.network = networks.build_network(architecture)
        self.weights = initialize_weights(architecture, settings.initialisation, generator)
        set_initial_distribution(self.network.unflatten(self.weights), settings)
        _, *coefficient_names = inspect.signature(algorithm.objective).parameters
        self.agent = Agent(
            network=self.network,
            policy=networks.build_network(policy_architecture),
            weights=self.weights,
            objective=algorithm.objective,
            coefficients={n: torch.tensor(getattr(settings, n)) for n in coefficient_names},
            generator=generator,
            is_compiled=is_compiled,
            loss_plugin=algorithm.loss_plugin,
        )
        if factory := algorithm.optimizer_plugin:
            self.agent.torch_optimizer = TorchOptimizer(factory, self.network, self.weights)
        self.acting_weights = self.agent.policy_weights
        self.observation_normalizer = ObservationNormalizer(self.space_spec, settings)
        self.reward_scaler = RewardScaler(settings.actor_count, settings.gamma)

    def update(self, rollout: Rollout, progress_remaining: float) -> Metrics:
        """Update the weights and the observation statistics, and return the values to log."""
        algorithm, agent = self.algorithm, self.agent
        agent.remaining = progress_remaining
        sampling_metrics: Metrics = {}
        if algorithm.branch_sampler:
            batch, sampling_metrics = algorithm.branch_sampler.sample_batch(self, rollout)
            old_values = torch.zeros(batch.size)
        else:
            batch, old_values = self.build_batch(rollout)
        metrics = algorithm.update(agent, batch, self.settings)
        agent.recompute_advantages = None  # It holds the rollout's memory.
        metrics |= compute_diagnostics(agent, batch, old_values)
        self.observation_normalizer.apply_statistics()
        if algorithm.adapt_coefficients:
            for name, value in algorithm.adapt_coefficients(metrics, self.settings).items():
                agent.coefficients[name].fill_(value)
        return metrics | sampling_metrics

    def build_batch(self, rollout: Rollout) -> tuple[Batch, Tensor]:
        """Return the batch of the rollout's steps, and their values V(s)."""
        size, normalizer = rollout.rewards.size, self.observation_normalizer
        options = self.settings.batch_options
        observations = rollout.observations.reshape(size, *self.space_spec.observation_shape)
        # The authors' code applies the new statistics first, so π_old is not quite the policy that
        # acted. That biases the gradient by the mean advantage, so it is safe only if that mean is
        # 0, or while the untrained policy ignores its inputs. There it is also necessary, because
        # a step on raw inputs would grow once they are normalized.
        is_first_batch = normalizer.is_empty
        normalizer.update_statistics(observations)
        if options.normalize_advantages or options.apply_statistics_first or is_first_batch:
            normalizer.apply_statistics()
        inputs = self.make_inputs(np.concatenate([observations, rollout.final_observations]))
        distribution, values = self.agent.predict(inputs)

        if options.scale_rewards:
            rewards = self.reward_scaler.scale_rewards(rollout.rewards, rollout.ended)
            rollout = rollout._replace(rewards=rewards)
        advantages, value_targets = self.estimate_advantages(rollout, values)
        batch = Batch(
            observations=inputs[:size],
            actions=torch.from_numpy(rollout.actions.reshape(size, -1)),
            old=copy_distribution(distribution, size),
            advantages=advantages,
            value_targets=value_targets,
            time_steps=flatten_samples(get_time_steps(rollout.ended)),
        )
        self.agent.recompute_advantages = functools.partial(
            self.recompute_advantages, rollout, inputs, batch.observations
        )
        return batch, values[:size]

    def make_inputs(self, observations: Array) -> Tensor:
        """Return the network's inputs for the task's `observations`."""
        scaled = self.observation_normalizer.normalize(observations)
        return networks.make_inputs(self.network, scaled, torch.from_numpy(observations))

    def estimate_advantages(self, rollout: Rollout, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the advantages and the value targets, with one row per sample."""
        trajectories = self.build_trajectories(rollout, values.numpy().astype(np.float64))
        advantages, value_targets = self.algorithm.advantage(trajectories, self.settings)
        if self.settings.batch_options.normalize_advantages:
            advantages = normalize_advantages(advantages)
        return flatten_samples(advantages), flatten_samples(value_targets)

    def recompute_advantages(
        self, rollout: Rollout, inputs: Tensor, batch_observations: Tensor, batch: Batch
    ) -> Batch:
        """Return `batch`, the batch of `rollout`, with the estimates of the current critic."""
        if batch.observations is not batch_observations:
            raise InputError("recompute_advantages needs the whole batch, in its original order")
        advantages, targets = self.estimate_advantages(rollout, self.agent.predict(inputs)[1])
        return batch._replace(advantages=advantages, value_targets=targets)

    def build_trajectories(self, rollout: Rollout, values: Array) -> Trajectories:
        """`values` are those of the rollout's observations, and then of its final observations.

        The rollout's rewards are already scaled.
        """
        options, rewards = self.settings.batch_options, rollout.rewards
        current_values = values[: rewards.size].reshape(rewards.shape + values.shape[1:])
        next_values = np.empty_like(current_values)
        next_values[:-1] = current_values[1:]
        next_values[rollout.final_steps] = values[rewards.size :]
        next_values[rollout.terminated if options.bootstrap_time_limits else rollout.ended] = 0
        return Trajectories(rewards, current_values, next_values, rollout.ended)

    def state_dict(self) -> dict[str, Any]:
        """Return the state for a checkpoint. Its keys are part of the stored format."""
        agent = self.agent
        return {
            "generator": agent.generator.bit_generator.state,
            "arrays": self._get_state_arrays(),
            "observer": self.observation_normalizer.state_dict(),
            "memory": {name: _to_array(tensor) for name, tensor in agent.buffers.items()},
            "memory_attributes": {
                name: {
                    "dtype": str(tensor.dtype).removeprefix("torch."),
                    "requires_grad": tensor.requires_grad,
                    "grad": _to_array(tensor.grad)
                    if tensor.is_leaf and tensor.grad is not None
                    else None,
                }
                for name, tensor in agent.buffers.items()
            },
            "optimisers": {
                name: [tensor.numpy() for tensor in optimizer]
                for name, optimizer in agent.optimizers.items()
            },
            "torch_optimizer": agent.torch_optimizer and agent.torch_optimizer.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        agent = self.agent
        agent.generator.bit_generator.state = state["generator"]
        for array, saved_array in zip(self._get_state_arrays(), state["arrays"], strict=True):
            array[...] = saved_array
        self.observation_normalizer.load_state_dict(state["observer"])
        agent.buffers = {name: torch.tensor(array) for name, array in state["memory"].items()}
        for name, attributes in state["memory_attributes"].items():
            agent.buffers[name] = tensor = agent.buffers[name].to(
                getattr(torch, attributes["dtype"])
            )
            tensor.requires_grad_(attributes["requires_grad"])
            if attributes["grad"] is not None:
                tensor.grad = torch.tensor(attributes["grad"], dtype=tensor.dtype)
        for name, arrays in state["optimisers"].items():
            agent.optimizers[name] = Adam(*map(torch.tensor, arrays))
        if agent.torch_optimizer:
            agent.torch_optimizer.load_state_dict(state["torch_optimizer"])

    def _get_state_arrays(self) -> list[Array]:
        """Return views of the weights, the coefficients and the reward statistics."""
        tensors = self.weights, *self.agent.coefficients.values()
        return [*(tensor.numpy() for tensor in tensors), *self.reward_scaler.get_state_arrays()]


def copy_distribution(distribution: Distribution, row_count: int) -> Distribution:
    """Copy the first rows, because log σ is a view of the weights that the update will change."""
    return type(distribution)(*(tensor[:row_count].clone() for tensor in distribution))


def flatten_samples(array: Array) -> Tensor:
    """Reshape (step_count, actor_count, …) to one row per sample."""
    return torch.from_numpy(array.astype(np.float32, order="C").reshape(-1, *array.shape[2:]))


def _to_array(tensor: Tensor) -> Array:
    """NumPy has no bfloat16, whose values float32 holds exactly."""
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
