"""What algorithms share: advantages, distributions, networks, normalization and optimizers."""
