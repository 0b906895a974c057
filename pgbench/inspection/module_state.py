"""Snapshots of the mutable state that all instances of a user's class share."""

import inspect
import pickle
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any


def snapshot_module_state(source_files: Collection[Path]) -> dict[str, int]:
    """Hash each global variable, class attribute and default argument in `source_files`."""
    file_names, snapshot = set(map(str, source_files)), {}
    for module_name, module in list(sys.modules.items()):
        if inspect.ismodule(module) and vars(module).get("__file__") in file_names:
            for name, value in _list_variables(module, module_name, module_name):
                try:
                    snapshot[name] = hash(pickle.dumps(value))
                except Exception:  # A handle cannot be pickled, but its replacement is detectable.
                    snapshot[name] = id(value)
    return snapshot


def _list_variables(owner: Any, prefix: str, module_name: str) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(owner).items()):
        if name.startswith("__") or inspect.ismodule(value):
            continue
        if inspect.isfunction(value):
            yield f"{prefix}.{name}", (value.__defaults__ or None)
        elif not inspect.isclass(value):
            yield f"{prefix}.{name}", value
        elif value.__module__ == module_name and inspect.ismodule(owner):
            yield from _list_variables(value, f"{prefix}.{name}", module_name)
