"""Helpers that are not specific to reinforcement learning."""
