"""Evaluates a run's deterministic policy during training, in environments of its own."""

from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from pgbench.compilation.compiler import compile_function
from pgbench.core.distributions import get_noise_shape
from pgbench.core.networks import FunctionalNetwork
from pgbench.core.normalization import ObservationScaling
from pgbench.environments import tasks
from pgbench.environments.base import VectorEnv
from pgbench.environments.spaces import Array
from pgbench.environments.task_names import parse_task
from pgbench.errors import DivergenceError
from pgbench.runs.spec import RunSpec
from pgbench.training.policy import Policy, select_actions
from pgbench.utils.user_code import format_user_error

DEFAULT_EPISODE_LIMIT = 10_000
"""A deterministic policy can repeat a cycle forever, so a task without a time limit gets this."""


class EvaluationError(Exception):
    """An environment raised an exception, or returned NaN or infinity, during an evaluation."""


def make_evaluation_seeds(seed: int, count: int) -> tuple[np.random.SeedSequence, list[int]]:
    """Return a seed for actions and `count` seeds for episodes, from a stream that no run uses."""
    action_seed, env_seed = np.random.SeedSequence(seed, spawn_key=(2,)).spawn(2)
    return action_seed, (env_seed.generate_state(count) >> 1).tolist()


def get_episode_limit(task: str) -> int:
    """Return the step count at which an evaluation episode is truncated if it has not ended."""
    limits = [call.keywords.get("max_episode_steps") for call in parse_task(task)]
    limits += [tasks.inspect_task(task)[0].max_episode_steps, DEFAULT_EPISODE_LIMIT]
    return max(filter(None, limits))


def evaluate_policy(
    run: RunSpec, network: FunctionalNetwork, policy: Policy, is_compiled: bool
) -> tuple[Array, Array]:
    """Return the returns and the lengths of `evaluation_episodes` episodes, run in parallel.

    Each call starts new environments from the same seeds, so the result depends only on its
    arguments, and a checkpoint needs no state for it.
    """
    settings = run.settings
    episode_count = settings.evaluation_episodes
    with closing(tasks.make_vector_env(run.task, episode_count, settings.action_handling)) as envs:
        for env_index, seed in enumerate(make_evaluation_seeds(run.seed, episode_count)[1]):
            envs.seed(env_index, seed)
        act = compile_function(_select_actions, network, policy.scaling, enabled=is_compiled)
        zero_noise = torch.zeros(episode_count, *get_noise_shape(envs.space_spec))
        inputs = torch.from_numpy(envs.observations), zero_noise
        returns, lengths = np.zeros(episode_count), np.zeros(episode_count, np.int64)
        for _ in range(get_episode_limit(run.task)):
            rewards, episode_ends = envs.step(act(policy.weights, inputs).numpy())
            _pause_unstable_instances(envs)
            is_active = ~envs.is_paused
            np.add(returns, rewards, out=returns, where=is_active)
            lengths += is_active
            if episode_ends:
                envs.pause([env_index for env_index, _ in episode_ends])
            if not envs.active_indices:
                break
        _check_episodes(envs, returns)
    return returns, lengths


def _select_actions(
    network: FunctionalNetwork,
    scaling: ObservationScaling,
    weights: Tensor,
    inputs: tuple[Tensor, Tensor],
) -> Tensor:
    """`weights` is not bound, because a compiled call of the form `f(tensor, batch)` is faster."""
    return select_actions(network, Policy(weights, scaling), *inputs)


def _pause_unstable_instances(envs: VectorEnv) -> None:
    """End those episodes without their last step, in which MuJoCo has reset the simulation."""
    errors = {env_index: envs.get_error(env_index) for env_index in envs.active_indices}
    if indices := [index for index, error in errors.items() if isinstance(error, DivergenceError)]:
        envs.pause(indices)


def _check_episodes(envs: VectorEnv, returns: Array) -> None:
    """Raise EvaluationError, except for an unstable simulation, which must not end the training."""
    for error in map(envs.get_error, range(len(returns))):
        if error and not isinstance(error, DivergenceError):
            raise EvaluationError(format_user_error(error))
    if not np.isfinite(returns).all():
        raise EvaluationError("the task gave a NaN or infinite reward")
