"""The command that runs pgbench's workflow from any directory."""

import sys
from pathlib import Path

from pgbench.utils.paths import WORKFLOW_DIRECTORY

PROFILES_DIRECTORY = WORKFLOW_DIRECTORY / "profiles"
EXPERIMENT_VARIABLE = "PGBENCH_EXPERIMENT"
"""The environment variable that names the user's experiment file, unless --config does."""


def build_snakemake_command(arguments: list[str]) -> list[str]:
    """Return the command line that passes `arguments` to Snakemake.

    The profile is explicit because Snakemake prefers the working directory's, which can run code.
    """
    return [
        *(sys.executable, "-P", str(Path(__file__).with_name("snakemake_main.py"))),
        f"--snakefile={WORKFLOW_DIRECTORY / 'Snakefile'}",
        f"--workflow-profile={PROFILES_DIRECTORY / 'default' / 'config.yaml'}",
        *arguments,
    ]
