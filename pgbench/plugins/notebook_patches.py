"""Detection of a notebook's assignments to imported modules, which a subprocess would not see."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pgbench.errors import InputError
from pgbench.inspection.sources import find_source_files


def check_modules_are_unpatched(module_names: Iterable[str]) -> None:
    """Raise InputError if the notebook assigns to an attribute of a module or of its classes."""
    file_names = set(map(str, find_source_files(module_names)))
    for target in _list_assigned_attributes():
        owner = _resolve_name(target.value)
        module = inspect.getmodule(owner) if inspect.isclass(owner) else owner
        is_used = inspect.ismodule(module) and vars(module).get("__file__") in file_names
        if module and is_used and target.attr in vars(owner):
            raise InputError(
                f"this notebook or script assigns to {ast.unparse(target)}, but training imports "
                f"{module.__name__} again from its file; pass the value as an argument or change "
                "it in that file, then remove the assignment and restart Python"
            )


def _list_assigned_attributes() -> Iterator[ast.Attribute]:
    """Yield the `a.b` of each `a.b = ...` and `a.b[i] = ...` in the cells or the main script."""
    main_file = getattr(sys.modules["__main__"], "__file__", None)
    cells = [name for name in list(linecache.cache) if not Path(name).exists()]
    for file_name in [main_file] if main_file else cells:
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(linecache.getlines(file_name)))):
                if isinstance(getattr(node, "ctx", None), ast.Store):
                    while isinstance(node, ast.Subscript):
                        node = node.value
                    if isinstance(node, ast.Attribute):
                        yield node


def _resolve_name(node: ast.expr) -> Any:
    """Return the current value of a dotted name in `__main__`, or None."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_resolve_name(node.value), node.attr, None)
    return vars(sys.modules["__main__"]).get(node.id) if isinstance(node, ast.Name) else None
