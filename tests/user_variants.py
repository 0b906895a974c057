"""Valid and invalid loss and distribution plug-ins, and a task with an action mask."""

from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from torch import nn

from pgbench import toolkit


def compute_ppo_loss(step, minibatch, epsilon, value_coefficient, clip_range=0.05):
    """Return PPO's loss with a clipped value loss, without using `default_loss`."""
    old_values, targets = minibatch.old_values, minibatch.value_targets
    clipped = old_values + (minibatch.values - old_values).clamp(-clip_range, clip_range)
    errors = torch.maximum((minibatch.values - targets).square(), (clipped - targets).square())
    return value_coefficient * errors.mean() - toolkit.compute_clipped_surrogate(step, epsilon)


def compute_penalized_loss(step, minibatch, beta):
    value_loss = (minibatch.values - minibatch.value_targets).square().mean()
    return value_loss - (toolkit.compute_surrogate(step) - beta * step.kl)


def compute_repeated_prediction_loss(step, minibatch):
    distribution, values = minibatch.predict(minibatch.observations)
    torch.testing.assert_close((*distribution, values), (*step.new, minibatch.values))
    return minibatch.default_loss


def return_loss_vector(step, minibatch):
    return minibatch.values


def update_reversed_batch(agent, batch, settings):
    toolkit.update_ppo(agent, batch._replace(observations=batch.observations.flip(0)), settings)


def update_with_own_decay(agent, batch, weight_decay=0.5, max_gradient_norm=0):
    agent.weights.mul_(weight_decay)


class NormalWithoutKl(NamedTuple):
    location: torch.Tensor
    log_scale: torch.Tensor

    def sample(self, noise):
        return toolkit.Gaussian(*self).sample(noise)

    def log_prob(self, actions):
        return toolkit.Gaussian(*self).log_prob(actions)

    def entropy(self):
        return toolkit.Gaussian(*self).entropy()


class Normal(NormalWithoutKl):
    def kl(self, other):
        return toolkit.Gaussian(*self).kl(toolkit.Gaussian(*other))


class NormalHead(nn.Module):
    def __init__(self, feature_count, output_count, has_kl=True, shift=0.0):
        super().__init__()
        self.output = nn.Linear(feature_count, output_count)
        self.log_std = nn.Parameter(torch.zeros(output_count))
        self.tuple_class, self.shift = Normal if has_kl else NormalWithoutKl, shift

    def forward(self, features, observations):
        mean = self.output(features) + self.shift
        return self.tuple_class(mean, self.log_std.expand_as(mean))


class UnexpandedHead(NormalHead):
    def forward(self, features, observations):
        return Normal(self.output(features), self.log_std)


class TorchDistributionHead(NormalHead):
    def forward(self, features, observations):
        return torch.distributions.Normal(self.output(features), 1)


class UnsummedNormal(Normal):
    def entropy(self):
        return self.log_scale


class UnsummedHead(NormalHead):
    def forward(self, features, observations):
        return UnsummedNormal(*super().forward(features, observations))


class DropoutHead(NormalHead):
    def forward(self, features, observations):
        return super().forward(nn.functional.dropout(features), observations)


class MaskedHead(nn.Module):
    def __init__(self, feature_count, output_count):
        super().__init__()
        self.output = nn.Linear(feature_count, output_count)

    def forward(self, features, observations):
        return toolkit.Categorical.from_logits(self.output(features) + observations.log())


class MaskedBandit(gymnasium.Env):
    """Observes its mask. Action 0 is always valid, 1 never, and 2 sometimes."""

    observation_space = gymnasium.spaces.Box(0, 1, (3,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = np.array([1, 0, self.np_random.integers(2)], np.float32)
        return self.mask, {}

    def step(self, action):
        return self.mask, float(action) if self.mask[action] else -1.0, True, False, {}
