"""Valid and invalid user plug-ins: objectives, estimators, step rules, networks and tasks."""

import random

import gymnasium
import numpy as np
import torch
from torch import nn

from pgbench import toolkit


def compute_clipped_objective(step, epsilon):
    ratio = step.ratio
    clipped_ratio = ratio.clamp(1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * step.advantage, clipped_ratio * step.advantage).mean()


def scale_surrogate(step, strength=1.0, power=1, negate=False, widths=(1, 2)):
    return (-1 if negate else 1) * strength**power * toolkit.compute_surrogate(step)


def scale_randomly(step):
    return toolkit.compute_surrogate(step) * (
        1 + random.random() + np.random.rand() + torch.rand(())
    )


def estimate_gae(trajectories, gamma, gae_lambda):
    td_errors = toolkit.td_errors(trajectories, gamma)
    advantages = toolkit.discounted_sums(td_errors, gamma * gae_lambda, trajectories.ended)
    return advantages, advantages + trajectories.values


def update_with_momentum(agent, batch, learning_rate=0.5, decay=0.5):
    velocity = agent.kept("velocity", lambda: torch.zeros_like(agent.policy_weights))
    is_first_update = not velocity.any()
    velocity.mul_(decay).add_(toolkit.policy_gradient(agent, batch))
    agent.policy_weights.add_(learning_rate * velocity)
    return None if is_first_update else {"speed": velocity.norm()}


def read_unknown_attribute(step):
    return step.ratios.mean()


def return_vector(step):
    return step.ratio * step.advantage


def return_constant(step):
    return step.advantage.mean()


def omit_value_targets(trajectories):
    return trajectories.rewards


def rebind_weights(agent, batch):
    agent.weights = agent.weights + 1


class SmallCnn(nn.Module):
    def __init__(self, shape, channels=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(shape[-1], channels, 3, stride=2), nn.ReLU())

    def forward(self, images):
        return self.layers(images.permute(0, 3, 1, 2))


class RandomFeatures(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("projection", torch.randn(4, 8))
        self.frozen = nn.Linear(8, 8).requires_grad_(False)
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 8)
        self.second.weight = self.first.weight

    def forward(self, observations):
        return self.second(self.first(self.frozen(observations @ self.projection)).tanh())


class DropoutNetwork(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 64), nn.Dropout())


class BatchNormNetwork(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.BatchNorm1d(8))


class WrongInputSize(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(5, 8)

    def forward(self, observations):
        return self.layer(observations)


class ImageBandit(gymnasium.Env):
    """Observes an image with one white half. The index of that half is the rewarded action."""

    observation_space = gymnasium.spaces.Box(0, 255, (7, 8, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, reward_scale=1.0, note=""):
        self.reward_scale = reward_scale

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.target, self.image = self.np_random.integers(2), np.zeros((7, 8, 3), np.uint8)
        self.image[:, 4 * self.target : 4 * self.target + 4] = 255
        return self.image, {}

    def step(self, action):
        return self.image, self.reward_scale * (action == self.target), True, False, {}


class RewardBonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


def double_rewards(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)


class CartPole(ImageBandit):
    pass


class SqueezedOutput(nn.Linear):
    def __init__(self):
        super().__init__(4, 8)

    def forward(self, observations):
        return super().forward(observations).squeeze()


class UnregisteredTensor(nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = torch.randn(4, 8)

    def forward(self, observations):
        return observations @ self.projection


def redefine_epsilon(trajectories, epsilon=1e-8):
    return trajectories.rewards, trajectories.rewards


def log_kl(agent, batch, settings=None):
    return {"kl": 123}


def update_unusual_buffers(agent, batch):
    """Update a buffer named "array", one with an accumulated gradient, and one of bfloat16."""
    count = agent.kept("array", lambda: torch.zeros(())).add_(1)
    scale = agent.kept("scale", lambda: torch.ones(2, requires_grad=True))
    low_precision = agent.kept(3, lambda: torch.ones(2, dtype=torch.bfloat16)).mul_(1.1)
    scale.square().sum().backward()
    agent.policy_weights.add_(1e-3 * (count + scale.grad.sum() + low_precision.sum()))
    return {"array": count}


def call_exit(agent, batch):
    raise SystemExit(0)


def add_noise(step, epsilon):
    return (step.ratio * (step.advantage + torch.randn_like(step.advantage))).mean()
