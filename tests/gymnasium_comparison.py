"""The step-by-step comparison of an array implementation with Gymnasium's environment."""

import numpy as np
import pytest

from pgbench.environments import tasks
from pgbench.environments.array_env import ArrayEnv
from pgbench.environments.base import EpisodeEnd
from pgbench.environments.factory import make_env
from pgbench.environments.spaces import ActionHandling


def sample_actions(task, vector_env, generator):
    env_count = len(vector_env.observations)
    if task == "Acrobot-v1":  # Torque along the velocity adds energy, so episodes end.
        return np.float32(vector_env.observations[:, 5:] > 0) * 2
    if vector_env.space_spec.category_counts:
        return generator.integers(2, size=(env_count, 1)).astype(np.float32)
    return 1.5 * generator.standard_normal(
        (env_count, vector_env.space_spec.action_size), np.float32
    )


def compare_with_gymnasium(task, step_count, clip=True, is_compiled=False):
    """Assert that two instances match Gymnasium, and return the episode ends' `terminated`."""
    vector_env = tasks.make_vector_env(task, 2, ActionHandling(False, clip))
    assert isinstance(vector_env, ArrayEnv)
    if is_compiled:
        vector_env.compile()
    reference_envs = [make_env(task) for _ in range(2)]
    space, generator = reference_envs[0].action_space, np.random.default_rng(0)
    termination_flags = set()
    for env_index, env in enumerate(reference_envs):
        vector_env.seed(env_index, env_index + 7)
        np.testing.assert_array_equal(
            vector_env.observations[env_index], np.float32(env.reset(seed=env_index + 7)[0])
        )
    for _ in range(step_count):
        actions = sample_actions(task, vector_env, generator)
        if task == "Acrobot-v1":  # It is chaotic, so rounding errors would grow.
            for env_index, env in enumerate(reference_envs):
                env.unwrapped.state = vector_env.states[env_index].copy()
        rewards, episode_ends = vector_env.step(actions)
        expected = []
        for env_index, (env, action) in enumerate(zip(reference_envs, actions, strict=True)):
            if vector_env.space_spec.category_counts:
                action = int(action[0])
            elif clip:
                action = action.clip(space.low, space.high)
            observation, reward, terminated, truncated, _ = env.step(action)
            np.testing.assert_allclose(
                vector_env.observations[env_index], observation, rtol=1e-6, atol=1e-7
            )
            assert float(rewards[env_index]) == pytest.approx(reward, rel=1e-6, abs=1e-6)
            if terminated or truncated:
                expected.append(EpisodeEnd(env_index, terminated))
                termination_flags.add(terminated)
                vector_env.reset(env_index)
                np.testing.assert_array_equal(
                    vector_env.observations[env_index], np.float32(env.reset()[0])
                )
        assert episode_ends == expected
    return termination_flags
