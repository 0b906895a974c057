"""The Python source files of a user's task or plug-in."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from pgbench.utils.user_code import is_local

VERSIONED_PACKAGES = ("gymnasium", "pgbench", "torch")


def find_source_files(module_names: Iterable[str]) -> list[Path]:
    """Return the modules' files, with all that they import from their packages or local files.

    Imports are read from the source, so the result does not depend on which have been executed.
    """
    pending = [
        name for name in module_names if name and _get_package(name) not in VERSIONED_PACKAGES
    ]
    root_packages, files = {_get_package(name) for name in pending}, {}
    while pending:
        name = pending.pop()
        if (
            name not in files
            and (file := _find_source_file(name))
            and (_get_package(name) in root_packages or is_local(file))
        ):
            files[name] = file
            pending += [
                imported
                for imported in _list_imports(name, file)
                if _get_package(imported) not in VERSIONED_PACKAGES
            ]
    return [files[name] for name in sorted(files)]


def list_imported_packages(source_files: Iterable[Path]) -> set[str]:
    """Return the top-level names in the absolute imports of `source_files`."""
    names: list[str] = []
    for node in (node for file in source_files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return set(map(_get_package, names))


def find_module_spec(name: str) -> ModuleSpec | None:
    """Find the module `name` without importing it or its parent packages."""
    package, *submodules = name.split(".")
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package)
    for submodule in submodules:
        search_path = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(submodule, list(search_path)) if search_path else None
    return spec


def _get_package(module_name: str) -> str:
    return module_name.partition(".")[0]


def _find_source_file(module_name: str) -> Path | None:
    spec = find_module_spec(module_name)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _list_imports(module_name: str, file: Path) -> Iterator[str]:
    """Yield the module's parent package, and each name imported in `file` that may be a module."""
    parts = (f"{module_name}.__init__" if file.name == "__init__.py" else module_name).split(".")
    if parent := module_name.rpartition(".")[0]:
        yield parent
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = parts[: -node.level] + ([node.module] if node.module else [])
            yield from (".".join([*base, alias.name]) for alias in node.names)
            if base:
                yield ".".join(base)
