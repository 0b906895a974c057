import torch


def compute_smooth_loss(step, minibatch, smoothness=1.0, noise_std=0.1):
    """Return PPO's loss, plus the KL between the policies in a state and in a nearby state."""
    noise = noise_std * torch.randn_like(minibatch.observations)
    nearby, _ = minibatch.predict(minibatch.observations + noise)
    return minibatch.default_loss + smoothness * step.new.kl(nearby).mean()
