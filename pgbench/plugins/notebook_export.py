"""Export of a notebook's functions and classes to a module that another process can import."""

import ast
import hashlib
import inspect
import linecache
import symtable
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from pgbench.errors import InputError
from pgbench.plugins.value_source import are_equal, format_literal, format_value
from pgbench.utils import files

Definition = ast.FunctionDef | ast.ClassDef


def export_definition(definition: Any, directory: Path) -> str:
    """Return the module:Name of `definition`, after writing a notebook's to `directory`."""
    name, module = getattr(definition, "__qualname__", ""), sys.modules.get(definition.__module__)
    if module is None or getattr(module, name, None) is not definition:
        raise InputError(
            f"{definition!r:.80} should be a function or class defined at the top level"
        )
    if definition.__module__ != "__main__":
        return f"{definition.__module__}:{name}"
    source = "\n\n".join(_Exporter(module).export_name(name)) + "\n"
    path = directory / f"notebook_{hashlib.sha256(source.encode()).hexdigest()[:6]}.py"
    files.write_atomically(path, source.encode())
    if str(directory.absolute()) not in sys.path:
        sys.path.append(str(directory.absolute()))
    return f"{path.stem}:{name}"


class _Exporter:
    def __init__(self, notebook: ModuleType) -> None:
        self.notebook = notebook
        self.exported_names: set[str] = set()

    def export_name(self, name: str) -> Iterator[str]:
        """Yield statements that bind `name` to its current value, after those of its globals."""
        if name in self.exported_names or name not in vars(self.notebook):
            return
        self.exported_names.add(name)
        value = getattr(self.notebook, name)  # Unlike `vars`, this resolves a lazy import.
        if inspect.ismodule(value):
            yield f"import {value.__name__} as {name}"
        elif getattr(value, "__module__", None) == "__main__" and hasattr(value, "__qualname__"):
            node = _find_definition(value)
            source = ast.unparse(node)
            for global_name in sorted(set(_list_globals(symtable.symtable(source, name, "exec")))):
                yield from self.export_name(global_name)
            # `import a.b` binds only the name `a`.
            paths = {ast.unparse(n) for n in ast.walk(node) if isinstance(n, ast.Attribute)}
            yield from (f"import {path}" for path in sorted(paths) if path in sys.modules)
            yield source if name == node.name else f"{source}\n{name} = {node.name}"
            yield from self._export_attributes(value, node, node.name)
        elif module_name := _find_defining_module(value):
            yield f"from {module_name} import {value.__name__} as {name}"
        elif literal := format_literal(value):
            yield f"{name} = {literal}"
        else:
            raise InputError(
                f"your code uses {name}, a {type(value).__name__} of this notebook; "
                "build it inside the function or class, or move both to a module"
            )

    def _export_attributes(self, owner: Any, node: Definition, path: str) -> Iterator[str]:
        """Yield statements for the attributes of `owner`, which may differ from its source."""
        statements = _index_class_body(node)
        # A decorator or a metaclass, such as those of dataclasses and enums, adds its own.
        has_generated_attributes = bool(node.decorator_list) or (
            inspect.isclass(owner)
            and (issubclass(owner, tuple) or type(owner).__module__ == "enum")
        )
        for key, value in vars(owner).items():
            statement = statements.get(key)
            if _is_original(owner, key, value, statement):
                if isinstance(statement, ast.ClassDef):
                    yield from self._export_attributes(value, statement, f"{path}.{key}")
            elif has_generated_attributes and key.startswith("_") and not statement:
                continue
            elif self._is_top_level_definition(value):
                yield from self.export_name(value.__name__)
                yield f"{path}.{key} = {value.__name__}"
            elif expression := format_value(value):
                yield f"{path}.{key} = {expression}"
            elif not self._has_initial_value(owner, value, statement):
                raise InputError(
                    f"{path}.{key} is a {type(value).__name__} that differs from what the "
                    f"definition of {path} assigns, and it cannot be exported; assign it in the "
                    "definition or in __init__, and run that cell again"
                )
        if not has_generated_attributes:
            deleted = (key for key in statements if key not in vars(owner) and key[:2] != "__")
            yield from (f"del {path}.{key}" for key in deleted)

    def _is_top_level_definition(self, value: Any) -> bool:
        is_definition = inspect.isfunction(value) or inspect.isclass(value)
        return is_definition and vars(self.notebook).get(value.__name__) is value

    def _has_initial_value(self, owner: Any, value: Any, statement: ast.stmt | None) -> bool:
        """Evaluate the class body's assignment again, and compare its result with `value`."""
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value:
            return False
        initial = eval(ast.unparse(statement.value), vars(self.notebook), dict(vars(owner)))
        is_element = isinstance(statement.value, ast.Tuple)  # As in `a, b = f(), g()`.
        return any(are_equal(value, item) for item in [initial, *(initial if is_element else ())])


def _is_original(owner: Any, key: str, value: Any, statement: ast.stmt | None) -> bool:
    """Return whether executing the definition of `owner` recreates its attribute `key`."""
    function = _unwrap_descriptor(value)
    name = getattr(function, "__qualname__", "") if callable(function) else ""
    if key.startswith("__") and not (statement and inspect.isfunction(value)):
        return not (inspect.isfunction(value) and "." not in name)
    if key == "_abc_impl" or inspect.ismemberdescriptor(value) or type(value) is owner:
        return True
    if not inspect.isclass(owner):
        return not inspect.isfunction(owner) and callable(value)  # A decorator's own methods.
    if name.startswith(f"{owner.__qualname__}."):
        return not isinstance(statement, Definition) or name.endswith(f".{key}")
    is_decorated = isinstance(statement, ast.FunctionDef) and bool(statement.decorator_list)
    is_replaced = inspect.isfunction(function) and "." not in name
    return (is_decorated and not is_replaced) or type(value).__name__ == "_tuplegetter"


def _unwrap_descriptor(value: Any) -> Any:
    match value:
        case staticmethod() | classmethod():
            return value.__func__
        case property():
            return value.fget
    return value


def _index_class_body(node: Definition) -> dict[str, ast.stmt]:
    """Map each name that a class body binds to the statement that binds it."""
    statements: dict[str, ast.stmt] = {}
    for statement in node.body if isinstance(node, ast.ClassDef) else ():
        targets: list[ast.expr] = []
        if isinstance(statement, Definition):
            statements[statement.name] = statement
        elif isinstance(statement, ast.Assign):
            targets = statement.targets
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            targets = [statement.target]
        names = (name for target in targets for name in ast.walk(target))
        statements |= {
            name.id: statement
            for name in names
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
    return statements


def _find_definition(value: Any) -> Definition:
    """Find the source through the code of its methods, since `inspect` fails for a cell's class."""
    members = (
        map(_unwrap_descriptor, vars(value).values())
        if inspect.isclass(value)
        else [inspect.unwrap(value)]
    )
    for code in (function.__code__ for function in filter(inspect.isfunction, members)):
        for node in ast.parse("".join(linecache.getlines(code.co_filename))).body:
            if isinstance(node, Definition) and node.name == value.__name__:
                first_line = min(child.lineno for child in [node, *node.decorator_list])
                if first_line <= code.co_firstlineno <= (node.end_lineno or first_line):
                    return node
    raise InputError(f"the source of {value.__name__} cannot be found; move it to a module")


def _list_globals(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for inner_scope in scope.get_children():
        yield from _list_globals(inner_scope)


def _find_defining_module(value: Any) -> str | None:
    """Return the name of the module from which `value` can be imported under its own name."""
    module_name = getattr(value, "__module__", None) or ""
    imported = getattr(sys.modules.get(module_name), getattr(value, "__name__", ""), None)
    return module_name if imported is value and value is not None else None
