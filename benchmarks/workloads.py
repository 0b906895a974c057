"""A user's environment and plug-ins, which pgbench was not optimized for."""

from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from pgbench.toolkit import Gaussian, LossInput, ObjectiveInput, compute_clipped_surrogate


class Catch(gymnasium.Env[Any, Any]):
    """Move a paddle under a falling ball. The observation is three coordinates, or an image."""

    SIZE = 24

    def __init__(self, has_pixels: bool) -> None:
        self.has_pixels, self.action_space = has_pixels, gymnasium.spaces.Discrete(3)
        self.observation_space = (
            gymnasium.spaces.Box(0, 255, (1, self.SIZE, self.SIZE), np.uint8)
            if has_pixels
            else gymnasium.spaces.Box(0, self.SIZE, (3,))
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        super().reset(seed=seed)
        self.row, self.column = 0, int(self.np_random.integers(self.SIZE))
        self.paddle = self.SIZE // 2
        return self.get_observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.paddle = min(max(self.paddle + int(action) - 1, 0), self.SIZE - 1)
        self.row += 1
        terminated = self.row == self.SIZE - 1
        reward = float(terminated and self.paddle == self.column)
        return self.get_observation(), reward, terminated, False, {}

    def get_observation(self) -> Any:
        if not self.has_pixels:
            return np.array([self.row, self.column, self.paddle], np.float32)
        image = np.zeros((1, self.SIZE, self.SIZE), np.uint8)
        image[0, self.row, self.column] = image[0, -1, self.paddle] = 255
        return image


class Cnn(nn.Module):
    features_dim = 64
    """Stable-Baselines3 reads the size of the output from this attribute."""

    def __init__(self, shape: object) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 16, 4, stride=2), nn.ReLU(), nn.Conv2d(16, 16, 3, stride=2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(16 * 5 * 5, self.features_dim), nn.ReLU()),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images)


class BoundedMean(nn.Module):
    def __init__(self, feature_count: int, output_count: int) -> None:
        super().__init__()
        self.output = nn.Linear(feature_count, output_count)
        self.log_std = nn.Parameter(torch.zeros(output_count))

    def forward(self, features: Tensor, observations: Tensor) -> Gaussian:
        mean = self.output(features).tanh()
        return Gaussian(mean, self.log_std.expand_as(mean))


def compute_huber_loss(step: ObjectiveInput, minibatch: LossInput, epsilon: Tensor) -> Tensor:
    value_loss = nn.functional.huber_loss(minibatch.values, minibatch.value_targets)
    return value_loss - compute_clipped_surrogate(step, epsilon)


gymnasium.register("Catch-v0", "workloads:Catch", kwargs={"has_pixels": False})
gymnasium.register("CatchPixels-v0", "workloads:Catch", kwargs={"has_pixels": True})
