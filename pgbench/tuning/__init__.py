"""Searches ranges of settings, and confirms the best on held-out seeds. See docs/tuning.md."""
