"""The one training loop: collect a rollout, then update."""
