"""The source files that a figure, a table or the report page declares as inputs."""

import ast
import functools
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from pgbench.experiments.outputs import ANALYSIS_DIRECTORY, REPORTING_DIRECTORY, get_output
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest
from pgbench.utils.paths import PACKAGE_DIRECTORY

LIBRARIES = ("matplotlib", "seaborn", "pandas", "numpy", "scipy")
SUMMARY_CODE = (
    PACKAGE_DIRECTORY / "experiments" / "summaries.py",
    PACKAGE_DIRECTORY / "runs" / "summary.py",
    PACKAGE_DIRECTORY / "runs" / "score_window.py",
)


def list_output_code(name: str) -> tuple[Path, ...]:
    """Return the script of the figure or table `name`, and the modules that it uses."""
    return _follow_imports(get_output(name).script, REPORTING_DIRECTORY / "rendering.py")


def list_page_code() -> tuple[Path, ...]:
    """Return the templates and modules that make report.html."""
    templates = sorted((REPORTING_DIRECTORY / "web").rglob("*.*"))
    return *templates, *_follow_imports(REPORTING_DIRECTORY / "page.py")


@functools.cache
def hash_code(paths: tuple[Path, ...]) -> str:
    """Hash the contents of `paths` and the versions of the plotting libraries.

    Modification times alone would miss a switch to another installation of pgbench.
    """
    return compute_digest([files.hash_file(path).decode() for path in paths], _read_versions())


@functools.cache
def _read_versions() -> list[str]:
    return [version(library) for library in LIBRARIES]


@functools.cache
def _follow_imports(*scripts: Path) -> tuple[Path, ...]:
    """Return `scripts` and the pgbench modules that they import.

    Only the imports of reporting code are followed, so an edit to an algorithm redraws nothing.
    """
    visited: set[Path] = set()
    pending = list(scripts)
    while pending:
        if (path := pending.pop()) not in visited:
            visited.add(path)
            if path.parent in (REPORTING_DIRECTORY, ANALYSIS_DIRECTORY):
                pending += _list_imported_files(path)
    return tuple(sorted(visited))


@functools.cache
def _list_imported_files(script: Path) -> list[Path]:
    paths = []
    for module in _parse_imports(script):
        package, *parts = module.split(".")
        if package == "pgbench" and parts:
            stem = PACKAGE_DIRECTORY.joinpath(*parts)
            paths += [stem.with_suffix(".py"), stem / "__init__.py"]
    return [path for path in paths if path.is_file()]


def _parse_imports(script: Path) -> Iterator[str]:
    """Yield every dotted name that `script` imports and that may be a module."""
    try:
        tree = ast.parse(script.read_bytes())
    except SyntaxError:
        return  # The jobs that run the script report this error, and no others are affected.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
