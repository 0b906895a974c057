import gymnasium
from torch import nn

from pgbench.toolkit import Categorical


def append_mask(env):
    space = gymnasium.spaces.Tuple([env.observation_space, gymnasium.spaces.MultiBinary(6)])
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: (state, env.unwrapped.action_mask(state)), space
    )


class MaskedHead(nn.Module):
    def __init__(self, feature_count, output_count):
        super().__init__()
        self.output = nn.Linear(feature_count, output_count)

    def forward(self, features, observations):
        is_invalid = observations[:, -self.output.out_features :] == 0
        return Categorical.from_logits(self.output(features).masked_fill(is_invalid, -1e9))
