"""This is a separate module because the workers of a module that uses torch must import it."""

from user_envs import Walk


class LateTorchDraws(Walk):
    """Imports torch and draws from it only in steps that the probe misses."""

    def compute_reward(self, action):
        if self.total_steps < 40:
            return 0.0
        import torch

        return torch.rand(()).item()
