"""Print the final return of a second implementation of Figure 3's CEM, in plain NumPy.

python benchmarks/reference_cem.py TASK SEED

It steps Gymnasium's own environment, and shares only the settings with pgbench's `cem`.
"""

import itertools
import sys

import gymnasium
import numpy as np

from pgbench.algorithms.evolution import CemSettings
from pgbench.environments.base import Env
from pgbench.environments.spaces import Array
from pgbench.experiments.schema import load_builtin_experiment
from pgbench.runs.score_window import MAX_DEFAULT_EPISODES


def initialize_parameters(widths: list[int], generator: np.random.Generator) -> list[Array]:
    """Return each layer's matrix and bias, and then the policy's log standard deviation."""
    parameters = []
    for input_size, output_size in itertools.pairwise(widths):
        matrix = generator.standard_normal((input_size, output_size))
        parameters += [matrix / np.linalg.norm(matrix, axis=0), np.zeros(output_size)]
    parameters[-2] *= 0.01
    return [*parameters, np.zeros(widths[-1])]


def run_episode(
    env: Env,
    parameters: list[Array],
    scaling: tuple[Array, Array],
    clip_range: float,
    generator: np.random.Generator,
) -> tuple[float, list[Array]]:
    """Return the episode's return and its observations."""
    *hidden_layers, output_matrix, output_bias, log_std = parameters
    observation, _ = env.reset(seed=int(generator.integers(2**31)))
    episode_return, observations, is_done = 0.0, [], False
    while not is_done:
        observations.append(observation)
        features = np.clip((observation - scaling[0]) / scaling[1], -clip_range, clip_range)
        for matrix, bias in itertools.batched(hidden_layers, 2, strict=True):
            features = np.tanh(features @ matrix + bias)
        action = generator.normal(features @ output_matrix + output_bias, np.exp(log_std))
        observation, reward, terminated, truncated, _ = env.step(action)
        episode_return += float(reward)
        is_done = terminated or truncated
    return episode_return, observations


def measure_final_return(task: str, seed: int) -> float:
    run = dict(load_builtin_experiment("ppo_comparison").runs)["CEM"]
    settings, budget = run.settings, run.budget.amount
    assert isinstance(settings, CemSettings)
    env, generator = gymnasium.make(task), np.random.default_rng(seed)
    input_size, output_size = map(
        gymnasium.spaces.flatdim, (env.observation_space, env.action_space)
    )
    means = initialize_parameters([input_size, *settings.hidden, output_size], generator)
    stds = [np.full_like(mean, settings.search_std) for mean in means]
    scaling = np.zeros(input_size), np.ones(input_size)
    moment_sums, step_count, episode_returns = np.zeros((2, input_size)), 0, []
    while step_count < budget:
        populations = [
            generator.normal(mean, std, (settings.population, *mean.shape))
            for mean, std in zip(means, stds, strict=True)
        ]
        is_first_population = step_count == 0  # It serves only to set the scaling.
        for candidate in zip(*populations, strict=True):
            episode_return, observations = run_episode(
                env, list(candidate), scaling, settings.observation_clip_range, generator
            )
            episode_returns.append(episode_return)
            moment_sums += np.sum(observations, axis=0), np.square(observations).sum(axis=0)
            step_count += len(observations)
        mean, mean_square = moment_sums / step_count
        scaling = mean, np.sqrt(np.maximum(mean_square - mean**2, settings.min_observation_std**2))
        if not is_first_population:
            elite_count = round(settings.elite_fraction * settings.population)
            elite_indices = np.argsort(episode_returns[-settings.population :])[-elite_count:]
            extra_variance = settings.extra_std**2 * max(0, 1 - step_count / budget)
            means = [values[elite_indices].mean(0) for values in populations]
            stds = [
                np.sqrt(values[elite_indices].var(0) + extra_variance) for values in populations
            ]
    return float(np.mean(episode_returns[-MAX_DEFAULT_EPISODES:]))


if __name__ == "__main__":
    print(f"{measure_final_return(sys.argv[1], int(sys.argv[2])):.1f}")
