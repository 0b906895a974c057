"""One file per algorithm, with its settings. registry.py lists them by name."""
