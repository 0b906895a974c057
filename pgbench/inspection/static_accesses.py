"""The files and environment variables that source code names, whether or not that code runs."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

READ_FUNCTION = re.compile(r"(im)?read(_\w+)?|load\w*|genfromtxt|fromfile|from_\w*(path|file)")
WRITE_FUNCTION = re.compile(
    r"(im)?write(_\w+)?|save\w*|to_(csv|json|pickle|parquet)|tofile|touch|mkdir|makedirs"
    r"|\w*(FileHandler|Writer)"
)


@dataclass
class StaticAccesses:
    read_paths: set[Path] = field(default_factory=set)
    written_paths: set[Path] = field(default_factory=set)
    output_names: set[str] = field(default_factory=set)
    """The variables and parameters from which a written path is built."""
    variables: set[str] = field(default_factory=set)
    ends_process: bool = False
    """Whether the source uses `os._exit` or `os.abort`, which no handler can intercept."""


def find_static_accesses(source_files: Iterable[Path]) -> StaticAccesses:
    """Trace the arguments of calls that read or write back to string literals, by variable name."""
    nodes = {path: _list_importable_nodes(path) for path in source_files}
    bindings: dict[str, list[ast.expr]] = defaultdict(list)
    for node in (node for file_nodes in nodes.values() for node in file_nodes):
        for name, value in _list_bindings(node):
            bindings[name].append(value)

    accesses = StaticAccesses()
    for path, file_nodes in nodes.items():
        accesses.ends_process |= any(
            ast.unparse(node) in ("os._exit", "_exit", "os.abort")
            for node in file_nodes
            if _get_name(node) in ("_exit", "abort")
        )
        for kind, expression in (access for node in file_nodes for access in _classify(node)):
            names: set[str] = set()
            literals = list(_trace_literals(expression, bindings, names))
            if kind == "variable":
                accesses.variables.update(literals)
            elif kind == "read":
                accesses.read_paths.update(_resolve_paths(literals, path.parent))
            else:
                accesses.written_paths.update(_resolve_paths(literals, path.parent))
                accesses.output_names |= names
    return accesses


def _list_importable_nodes(path: Path) -> list[ast.AST]:
    """Return the nodes of the module at `path`, except those that run only when it is a script."""
    return [
        node
        for statement in ast.parse(path.read_bytes()).body
        if not (isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test))
        for node in ast.walk(statement)
    ]


def _get_name(node: ast.AST) -> str:
    """Return the last identifier of a name or an attribute, and otherwise an empty string."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _list_bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                yield from zip(map(_get_name, target.elts), node.value.elts, strict=False)
            else:
                yield _get_name(target), node.value
    elif isinstance(node, ast.AnnAssign) and node.value:
        yield _get_name(node.target), node.value
    elif isinstance(node, ast.arguments):
        positional = reversed(node.posonlyargs + node.args)
        pairs = (
            *zip(positional, reversed(node.defaults), strict=False),
            *zip(node.kwonlyargs, node.kw_defaults, strict=True),
        )
        yield from ((parameter.arg, default) for parameter, default in pairs if default)


def _classify(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield "read", "write" or "variable" with the expression that names what `node` accesses."""
    if isinstance(node, ast.Subscript) and _get_name(node.value) == "environ":
        yield "variable", node.slice
    elif isinstance(node, ast.Compare) and _get_name(node.comparators[0]) == "environ":
        yield "variable", node.left
    elif isinstance(node, ast.Call):
        name = _get_name(node.func)
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        if name == "getenv" or (name == "get" and "environ" in map(_get_name, receiver)):
            yield from (("variable", key) for key in arguments[:1])
        elif name == "open":
            is_write = any(
                isinstance(mode, ast.Constant)
                and re.fullmatch(r"[rb]*[wax+][bt+]*", str(mode.value))
                for mode in arguments
            )
            yield from (
                ("write" if is_write else "read", path) for path in receiver + arguments[:1]
            )
        elif READ_FUNCTION.fullmatch(name):
            yield from (("read", path) for path in receiver + arguments[:1])
        elif WRITE_FUNCTION.fullmatch(name):
            takes_data = name in ("write", "write_text", "write_bytes")
            yield from (
                ("write", path) for path in (receiver if takes_data else arguments[:1] or receiver)
            )


def _trace_literals(
    node: ast.AST, bindings: dict[str, list[ast.expr]], visited: set[str]
) -> Iterator[str]:
    """Yield the string literals in `node` and in the values of its variables, in source order."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in ast.iter_child_nodes(node):
        yield from _trace_literals(child, bindings, visited)
    if (name := _get_name(node)) and name not in visited:
        visited.add(name)
        for value in bindings.get(name, ()):
            yield from _trace_literals(value, bindings, visited)


def _resolve_paths(literals: list[str], module_directory: Path) -> Iterator[Path]:
    """Yield the existing paths that `literals` spell, together or else one by one."""
    parts = [literal for literal in literals if literal.strip("/")]
    joined = "/".join(parts[:1] + [part.strip("/") for part in parts[1:]])
    for candidates in [joined], [joined.lstrip("/")], parts:
        paths = [
            path
            for text in candidates
            for directory in (Path.cwd(), module_directory)
            if text.strip("./~") and (path := find_existing_path(text, directory))
        ]
        if paths:
            yield from paths
            return


def find_existing_path(text: str | Path, directory: Path) -> Path | None:
    """Return the absolute path that `text` names, with `~` and variables expanded, if it exists."""
    expanded = os.path.expandvars(os.path.expanduser(text)) if "\0" not in str(text) else ""  # noqa: PTH111
    path = os.path.abspath(directory / expanded)  # noqa: PTH100 (removes `..`)
    return Path(path) if expanded and os.path.exists(path) else None  # noqa: PTH110 (never raises)
