"""Locations of the package and of the workflow's files, in a wheel or in a checkout."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
WORKFLOW_DIRECTORY = (
    PACKAGE_DIRECTORY / "workflow"
    if (PACKAGE_DIRECTORY / "workflow" / "Snakefile").exists()
    else PACKAGE_DIRECTORY.parent
)
"""The directory of the Snakefile, experiments/, analysis/ and profiles/."""
EXPERIMENTS_DIRECTORY = WORKFLOW_DIRECTORY / "experiments"


def list_package_sources(*package_names: str) -> list[Path]:
    """Return the Python files of these subpackages. A missing subpackage is an error."""
    paths = []
    for name in package_names:
        if not (package_paths := sorted((PACKAGE_DIRECTORY / name).rglob("*.py"))):
            raise FileNotFoundError(f"the subpackage {name!r} has no Python files to hash")
        paths += package_paths
    return paths
