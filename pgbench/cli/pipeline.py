"""python -m pgbench run."""

import os
from pathlib import Path

from pgbench.pipeline.snakemake_command import (
    EXPERIMENT_VARIABLE,
    PROFILES_DIRECTORY,
    build_snakemake_command,
)

OPTIONS_WITH_YAML_VALUES = ("--configfile", "--configfiles", "--profile", "--workflow-profile")


def run_pipeline(arguments: list[str]) -> None:
    """Replace this process with Snakemake, passing it `arguments` except for an experiment file."""
    environment = dict(os.environ)
    snakemake_arguments = []
    experiment_file = None
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if experiment_file is None and _is_experiment_file(argument, previous):
            # A --config in `arguments` would replace one that is added here.
            experiment_file = environment[EXPERIMENT_VARIABLE] = argument
        elif previous == "--profile":
            snakemake_arguments.append(_find_profile(argument))
        else:
            snakemake_arguments.append(argument)
    command = build_snakemake_command(snakemake_arguments)
    os.execve(command[0], command, environment)


def _is_experiment_file(argument: str, previous: str) -> bool:
    is_yaml = argument.lower().endswith((".yaml", ".yml")) and "=" not in argument
    return is_yaml and previous not in OPTIONS_WITH_YAML_VALUES


def _find_profile(name: str) -> str:
    """Return the path of pgbench's profile `name`, unless `name` is an existing path."""
    builtin_profile = PROFILES_DIRECTORY / Path(name).name
    return str(builtin_profile) if builtin_profile.is_dir() and not Path(name).exists() else name
