"""Hashes of JSON values and of Python source."""

import ast
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def compute_digest(*values: object) -> str:
    """Return 16 hexadecimal digits that identify the JSON-serializable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def hash_syntax(paths: Iterable[Path]) -> str:
    """Hash the files' syntax trees, ignoring comments, docstrings and formatting."""
    sources = []
    for path in paths:
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = [statement for statement in node.body if not _is_docstring(statement)]
        sources.append(ast.unparse(tree))
    return compute_digest(sources)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
