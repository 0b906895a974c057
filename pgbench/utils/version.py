"""The installed release of pgbench, which pyproject.toml defines."""

from importlib.metadata import version

__version__ = version("pgbench")
