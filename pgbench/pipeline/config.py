"""The workflow's --config options, and the environment that its processes run in."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pgbench.errors import InputError
from pgbench.pipeline.snakemake_command import EXPERIMENT_VARIABLE
from pgbench.utils import process
from pgbench.utils.paths import PACKAGE_DIRECTORY, WORKFLOW_DIRECTORY
from pgbench.utils.validation import StrictModel


class Config(StrictModel):
    """The keys that may follow --config."""

    experiment: Path | None = None
    results: Path = Path("results")
    wandb: str | None = None
    reuse: Literal["published"] | None = None


def parse_config(config: Mapping[str, Any], config_arguments: Sequence[str]) -> Config:
    """Validate Snakemake's `config`, taking each value in `config_arguments` as it was typed.

    Snakemake parses command-line values as numbers or YAML, so 2027_01_07 would become 20270107.
    """
    values = {"experiment": os.environ.get(EXPERIMENT_VARIABLE)}
    values |= {key: str(value) for key, value in config.items()}
    for argument in config_arguments:
        key, _, value = argument.partition("=")
        if not value:
            raise InputError(f"{key}: the value is empty")
        values[key] = value
    return Config.parse(values)


def normalize_directory(directory: Path) -> Path:
    """Return `directory` relative to the working directory if it is inside, or else absolute.

    Snakemake identifies a file by the text of its path, so each directory needs one spelling.
    """
    directory = directory.expanduser()
    absolute = directory.resolve() if ".." in directory.parts else directory.absolute()
    return absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute


def contains_braces(directory: Path) -> bool:
    """Return whether Snakemake would read a part of `directory` as a wildcard."""
    return any(brace in str(directory) for brace in "{}")


def configure_job_environment() -> None:
    """Make child processes import this copy of pgbench, and nothing from the working directory."""
    process.configure_process()
    os.environ["PYTHONSAFEPATH"] = "1"
    if PACKAGE_DIRECTORY.parent == WORKFLOW_DIRECTORY:
        search_path = [str(WORKFLOW_DIRECTORY), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))


@contextmanager
def prepend_module_directories(directories: Sequence[str]) -> Iterator[None]:
    """Let the block import from `directories`. Jobs that are forked afterwards cannot."""
    sys.path[:0] = directories
    try:
        yield
    finally:
        for directory in directories:
            sys.path.remove(directory)
