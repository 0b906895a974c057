import torch

from pgbench.toolkit import Gaussian, compute_clipped_surrogate


def compute_rpo_objective(step, epsilon, alpha=0.5):
    """Return PPO's objective, with uniform noise from −alpha to alpha on the new policy's mean."""
    mean = step.new.mean + alpha * (2 * torch.rand_like(step.new.mean) - 1)
    return compute_clipped_surrogate(step._replace(new=Gaussian(mean, step.new.log_std)), epsilon)
