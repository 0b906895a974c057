"""The commands of python -m pgbench."""
