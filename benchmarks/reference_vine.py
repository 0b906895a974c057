"""Print the learning curve of a second implementation of Figure 4's vine, on a stand-in task.

python benchmarks/reference_vine.py TASK SEED UPDATE_COUNT

It shares only the settings, the MuJoCo model and the thresholds of a fall with pgbench's
`trpo-vine`. Its surrogate objective has centered Q values in place of eq. 16.

Prediction: on pgbench/TrpoWalker-v0 with seed 100, the mean of updates 96 to 100 is below 1.2, half
of the paper's value. A higher result would indicate a bug in `trpo-vine`.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from mujoco.batch import Batch
from scipy.sparse.linalg import LinearOperator, cg
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from pgbench.algorithms.vine import VineSettings
from pgbench.environments import trpo_tasks
from pgbench.environments.mujoco_timers import disable_mujoco_timers
from pgbench.environments.spaces import Array
from pgbench.experiments.schema import load_builtin_experiment

TIME_LIMIT, CONTROL_COST, RESET_NOISE, MAX_VELOCITY = 1000, 1e-3, 5e-3, 10


class Simulations:
    """Instances of Gymnasium's Hopper or Walker2d. A state starts with time, `qpos` and `qvel`."""

    def __init__(self, env: Any, count: int) -> None:
        self.env, self.batch = env, Batch(env.model, count, nthread=1)
        self.states = self.batch.state
        self.qpos, self.qvel, self.ctrl = map(self.batch.bind, ("qpos", "qvel", "ctrl"))

    def get_observations(self, indices: Array) -> Tensor:
        velocities = self.qvel[indices].clip(-MAX_VELOCITY, MAX_VELOCITY)
        return torch.from_numpy(np.hstack([self.qpos[indices, 1:], velocities])).float()

    def step(self, indices: Array, actions: Tensor) -> tuple[Array, Array]:
        """Return the rewards of the instances `indices`, and the indices that continue."""
        self.ctrl[indices] = controls = actions.numpy().clip(-1, 1)
        start_positions = self.qpos[indices, 0]
        self.batch.step(indices, self.env.frame_skip)
        positions, heights, angles = self.qpos[indices, :3].T
        (min_height, max_height), (min_angle, max_angle) = trpo_tasks.HEALTHY_RANGES.values()
        is_healthy = (min_height < heights) & (heights < max_height)
        is_healthy &= (min_angle < angles) & (angles < max_angle)
        velocities = (positions - start_positions) / self.env.dt
        rewards = velocities + is_healthy - CONTROL_COST * np.square(controls).sum(1)
        has_steps_left = self.states[indices, 0] < (TIME_LIMIT - 0.5) * self.env.dt
        return rewards, indices[is_healthy & has_steps_left]


class Policy(nn.Module):
    def __init__(self, env: Any, settings: VineSettings) -> None:
        super().__init__()
        widths = [*env.observation_space.shape, *settings.hidden, *env.action_space.shape]
        layers = [*itertools.starmap(nn.Linear, itertools.pairwise(widths))]
        for layer in layers:
            scale = 0.01 if layer is layers[-1] else 1
            layer.weight.data = scale * nn.functional.normalize(torch.randn_like(layer.weight))
            layer.bias.data.zero_()
        self.layers = nn.ModuleList(layers)
        self.log_std = nn.Parameter(torch.full((widths[-1],), settings.initial_log_std))
        self.input_mean, self.input_std = torch.zeros(widths[0]), torch.ones(widths[0])
        self.clip_range = settings.observation_clip_range

    def forward(self, observations: Tensor) -> Normal:
        features = (observations - self.input_mean) / self.input_std
        features = features.clip(-self.clip_range, self.clip_range)
        for layer in self.layers[:-1]:
            features = nn.functional.softplus(layer(features))
        return Normal(self.layers[-1](features), self.log_std.exp(), validate_args=False)


def run_episodes(env: Any, policy: Policy, count: int) -> tuple[Array, Tensor, float]:
    """Return every visited state, its observation, and the mean return of `count` episodes."""
    simulations, indices = Simulations(env, count), np.arange(count, dtype=np.int32)
    for values in (simulations.qpos, simulations.qvel):
        values += torch.empty(values.shape).uniform_(-RESET_NOISE, RESET_NOISE).numpy()
    states, observations, reward_sum = [], [], 0.0
    while len(indices):
        states.append(simulations.states[indices])
        observations.append(simulations.get_observations(indices))
        rewards, indices = simulations.step(indices, policy(observations[-1]).sample())
        reward_sum += rewards.sum()
    return np.concatenate(states), torch.cat(observations), reward_sum / count


def estimate_q_values(
    env: Any, policy: Policy, states: Array, first_actions: Tensor, settings: VineSettings
) -> Tensor:
    """Return the Q values of `first_actions` (K, N, action size), with common random numbers."""
    action_count, state_count, action_size = first_actions.shape
    simulations = Simulations(env, action_count * state_count)
    simulations.states[:] = np.tile(states, (action_count, 1))
    indices = np.arange(action_count * state_count, dtype=np.int32)
    actions, q_values = first_actions.flatten(0, 1), np.zeros(len(indices))
    for step in range(settings.branch_length):
        rewards, next_indices = simulations.step(indices, actions)
        q_values[indices] += settings.gamma**step * rewards
        if not len(indices := next_indices):
            break
        distribution = policy(simulations.get_observations(indices))
        noise = torch.randn(state_count, action_size)[torch.from_numpy(indices % state_count)]
        actions = distribution.mean + distribution.stddev * noise
    return torch.from_numpy(q_values).float().reshape(action_count, state_count)


def take_trust_region_step(
    policy: Policy, evaluate: Callable[[], tuple[Tensor, Tensor]], settings: VineSettings
) -> None:
    """Update `policy`, given a function that returns its surrogate objective and its KL."""
    parameters = list(policy.parameters())

    def compute_gradient(output: Tensor) -> Tensor:
        gradients = torch.autograd.grad(output, parameters, create_graph=True)
        return torch.cat([gradient.flatten() for gradient in gradients])

    old_surrogate, kl = evaluate()
    gradient, kl_gradient = compute_gradient(old_surrogate).detach(), compute_gradient(kl)

    def multiply_by_fisher(vector: Array) -> Array:
        product = compute_gradient(kl_gradient @ torch.from_numpy(vector))
        return product.detach().numpy() + settings.cg_damping * vector

    fisher = LinearOperator((len(gradient),) * 2, multiply_by_fisher, dtype=np.float32)
    direction, _ = cg(fisher, gradient.numpy(), maxiter=settings.cg_iterations)
    step = direction * np.sqrt(2 * settings.max_kl / (direction @ multiply_by_fisher(direction)))
    old_weights = parameters_to_vector(parameters).detach()
    for attempt in range(settings.line_search_steps):
        weights = old_weights + settings.line_search_shrink**attempt * torch.from_numpy(step)
        vector_to_parameters(weights, parameters)
        surrogate, kl = evaluate()
        if surrogate > old_surrogate and kl <= settings.kl_tolerance * settings.max_kl:
            return
    vector_to_parameters(old_weights, parameters)


def update_policy(env: Any, policy: Policy, settings: VineSettings, is_first: bool) -> float:
    """Run one iteration of vine, and return its episodes' mean return."""
    assert settings.episodes_per_update
    with torch.no_grad():
        states, observations, mean_return = run_episodes(env, policy, settings.episodes_per_update)
        if is_first:
            policy.input_std, policy.input_mean = torch.std_mean(observations, 0)
        rows = torch.randperm(len(states))[: settings.branch_states]
        observations = observations[rows]
        old = policy(observations)
        actions = old.sample((settings.branch_actions,))
        q_values = estimate_q_values(env, policy, states[rows], actions, settings)

    def evaluate() -> tuple[Tensor, Tensor]:
        new = policy(observations)
        ratios = (new.log_prob(actions) - old.log_prob(actions)).sum(-1).exp()
        surrogate = (ratios * (q_values - q_values.mean(0))).mean()
        return surrogate, kl_divergence(old, new).sum(-1).mean()

    take_trust_region_step(policy, evaluate, settings)
    return mean_return


def main(task: str, seed: int, update_count: int) -> None:
    settings = dict(load_builtin_experiment("trpo_locomotion").runs)["Vine"].settings
    assert isinstance(settings, VineSettings)
    disable_mujoco_timers()
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    env = gymnasium.make(task).unwrapped
    policy = Policy(env, settings)
    for update in range(1, update_count + 1):
        mean_return = update_policy(env, policy, settings, is_first=update == 1)
        print(f"update {update}: {mean_return / TIME_LIMIT:.3f} per step", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
