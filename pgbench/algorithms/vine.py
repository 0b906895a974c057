"""Vine TRPO: Q values from short rollouts that branch from a trajectory (TRPO, section 5.2)."""

from collections.abc import Sequence
from contextlib import closing
from typing import Self, cast

from pydantic import Field, model_validator
lazy import numpy as np
lazy import torch
lazy from torch import Tensor

from pgbench.algorithms.all_actions import compute_expected_q
from pgbench.algorithms.trpo import TrustRegionSettings, take_trust_region_step
from pgbench.core.advantages import compute_return_advantages, discounted_sums
from pgbench.core.algorithm import BranchSampler, PolicyGradient
from pgbench.core.settings import MAX_BATCH_SIZE, EpisodeSettings, SampleCount
from pgbench.utils.validation import PositiveInt
lazy from pgbench.core.agent import Metrics
lazy from pgbench.core.batch import Batch, ObjectiveInput, Rollout
lazy from pgbench.core.distributions import sample_noise
lazy from pgbench.core.learner import PolicyGradientLearner, copy_distribution
lazy from pgbench.environments import tasks
lazy from pgbench.environments.base import EnvState, NotRestorableError
lazy from pgbench.environments.spaces import Array

ARRAY_ENV_COUNT, GYMNASIUM_ENV_COUNT = 256, 16
"""How many branches are simulated together, by the kind of vector environment."""


class VineSettings(TrustRegionSettings, EpisodeSettings):
    horizon: SampleCount = 1024
    fisher_stride: PositiveInt = 1
    branch_states: SampleCount = 64
    """States of the batch that rollouts branch from, N."""
    branch_actions: PositiveInt = Field(4, ge=2, le=256)
    """Actions tried in each state, K. A Discrete task with at most K actions has all tried."""
    branch_length: SampleCount = 50
    """The maximum number of steps in a branch."""

    @property
    def steps_per_update(self) -> int:
        branch_steps = self.branch_states * self.branch_actions * self.branch_length
        return super().steps_per_update + branch_steps

    @model_validator(mode="after")
    def _check_branches(self) -> Self:
        if self.branch_states > self.horizon and not self.episodes_per_update:
            raise ValueError(f"branch_states {self.branch_states} is larger than the horizon")
        if (steps := self.steps_per_update) > MAX_BATCH_SIZE:
            raise ValueError(f"an update takes {steps:,} steps; the limit is {MAX_BATCH_SIZE:,}")
        return self


class BranchError(Exception):
    """The environment failed in a branch."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def compute_self_normalized_surrogate(step: ObjectiveInput) -> Tensor:
    """Return E[Σₖ rₖ·Qₖ / Σₖ rₖ], over the K actions tried in each state (eq. 16)."""
    ratios = step._replace(actions=step.actions.transpose(0, 1)).ratio.T
    return ((ratios * step.advantage).sum(1) / ratios.sum(1)).mean()


def sample_vine_batch(learner: PolicyGradientLearner, rollout: Rollout) -> tuple[Batch, Metrics]:
    """Return a batch with one row per branching state, holding K actions and their Q values."""
    settings, normalizer = _get_settings(learner), learner.observation_normalizer
    normalizer.update_statistics(rollout.observations[:, 0])
    normalizer.apply_statistics()
    steps, states = list(rollout.env_states), list(rollout.env_states.values())
    inputs = normalizer.normalize(rollout.observations[steps, 0])
    distribution, zeros = learner.agent.predict(inputs)

    choice_counts = learner.space_spec.category_counts
    if len(choice_counts) == 1 and choice_counts[0] <= settings.branch_actions:
        learner.agent.objective = compute_expected_q  # Every action is tried, so eq. 15 applies.
        actions = torch.arange(float(choice_counts[0])).expand(len(steps), -1).unsqueeze(-1)
    else:
        noise = _sample_policy_noise(learner, settings.branch_actions, len(steps))
        actions = distribution.sample(noise).transpose(0, 1)

    q_values, step_count = estimate_q_values(learner, states, actions)
    old = copy_distribution(distribution, len(steps))
    batch = Batch(inputs, actions.contiguous(), old, q_values, zeros, zeros)
    return batch, {"branch_steps": step_count}


def estimate_q_values(
    learner: PolicyGradientLearner, states: Sequence[EnvState], actions: Tensor
) -> tuple[Tensor, int]:
    """Return Q(sₙ, aₙₖ), the discounted return of taking aₙₖ in sₙ and then following the policy.

    Also return the number of environment steps that this took.
    """
    env_count = ARRAY_ENV_COUNT if learner.task in tasks.ARRAY_ENVS else GYMNASIUM_ENV_COUNT
    chunk_size = max(1, env_count // actions.shape[1])
    q_values, total_step_count = [], 0
    for start in range(0, len(states), chunk_size):
        chunk = slice(start, start + chunk_size)
        rewards, step_count = simulate_branches(learner, states[chunk], actions[chunk])
        returns = discounted_sums(rewards, learner.settings.gamma, np.zeros(rewards.shape, bool))
        q_values.append(returns[0].reshape(-1, actions.shape[1]))
        total_step_count += step_count
    return torch.from_numpy(np.concatenate(q_values)).float(), total_step_count


def simulate_branches(
    learner: PolicyGradientLearner, states: Sequence[EnvState], first_actions: Tensor
) -> tuple[Array, int]:
    """Return the rewards, of shape (branch_length, N·K) and 0 after an episode, and the step count.

    The K branches of a state use common random numbers: the environment's generator is restored
    with the state, and they share the policy's noise.
    """
    settings, action_count = _get_settings(learner), first_actions.shape[1]
    actions, step_count = first_actions.flatten(0, 1), 0
    rewards = np.zeros((settings.branch_length, len(actions)))
    noise = _sample_policy_noise(learner, settings.branch_length, len(states))
    with closing(
        tasks.make_vector_env(learner.task, len(actions), settings.action_handling)
    ) as envs:
        try:
            for env_index in envs.active_indices:
                envs.set_state(env_index, states[env_index // action_count])
        except NotRestorableError as error:
            raise BranchError(error) from None
        for step in range(settings.branch_length):
            active = envs.active_indices
            step_rewards, episode_ends = envs.step(actions.numpy())
            rewards[step, active] = step_rewards[active]
            step_count += len(active)
            ended = active if step == len(rewards) - 1 else [index for index, _ in episode_ends]
            if env_error := next(filter(None, map(envs.get_error, ended)), None):
                raise BranchError(env_error)
            if len(ended) == len(active):
                break
            envs.deactivate(ended)
            inputs = learner.observation_normalizer.normalize(envs.observations)
            distribution, _ = learner.agent.predict(inputs)
            actions = distribution.sample(noise[step].repeat_interleave(action_count, 0))
    if not np.isfinite(rewards).all():
        raise BranchError(ValueError("the task gave a NaN or infinite reward"))
    return rewards, step_count


def _sample_policy_noise(learner: PolicyGradientLearner, *shape: int) -> Tensor:
    return torch.from_numpy(sample_noise(learner.space_spec, shape, learner.agent.generator))


def _get_settings(learner: PolicyGradientLearner) -> VineSettings:
    return cast("VineSettings", learner.settings)


ALGORITHMS = (
    PolicyGradient(
        name="trpo-vine",
        settings_class=VineSettings,
        branch_sampler=BranchSampler(lambda settings: settings.branch_states, sample_vine_batch),
        advantage=compute_return_advantages,
        objective=compute_self_normalized_surrogate,
        update=take_trust_region_step,
        plugin_kinds=("network",),
    ),
)
