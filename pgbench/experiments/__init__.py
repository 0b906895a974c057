"""Experiment files, claims, summaries and published results. Nothing here imports torch."""
