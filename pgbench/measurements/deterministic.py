"""The best deterministic policy of a small tabular task, by exhaustive search."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from pgbench.environments.base import Env
from pgbench.measurements import BEST_DETERMINISTIC

type Observation = tuple[int, ...]
MAX_SELECTION_EPISODES = 30


def find_best_deterministic_policy(
    task: str, observations: Sequence[Observation], seed: int, repeats: int
) -> dict[str, Any]:
    """Return its action for each observation, and its mean return on `repeats` new episodes."""
    selection_seed, evaluation_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    with closing(gymnasium.make(task, disable_env_checker=True)) as env:
        all_actions = range(gymnasium.spaces.flatdim(env.action_space))
        distinct_observations = sorted(set(observations))
        policies = (
            dict(zip(distinct_observations, actions, strict=True))
            for actions in itertools.product(all_actions, repeat=len(distinct_observations))
        )
        episode_count = min(repeats, MAX_SELECTION_EPISODES)
        best_policy = max(
            policies,
            key=lambda policy: compute_mean_return(env, policy, selection_seed, episode_count),
        )
        score = compute_mean_return(env, best_policy, evaluation_seed, repeats)
    actions = [best_policy[observation] for observation in observations]
    return {"label": BEST_DETERMINISTIC, "return": score, "actions": actions}


def compute_mean_return(
    env: Env, policy: dict[Observation, int], seed: int, episode_count: int
) -> float:
    total = 0.0
    for episode in range(episode_count):
        (observation, _), is_done = env.reset(seed=None if episode else seed), False
        while not is_done:
            action = policy[tuple(np.ravel(observation).tolist())]
            observation, reward, terminated, truncated, _ = env.step(action)
            total, is_done = total + float(reward), terminated or truncated
    return total / episode_count
