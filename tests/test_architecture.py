"""The rules of docs/architecture.md."""

import ast

import pytest

from pgbench.utils.paths import PACKAGE_DIRECTORY, WORKFLOW_DIRECTORY

LAYERS = [
    *("errors", "utils", "inspection", "compilation", "environments", "core", "algorithms"),
    *("plugins", "runs", "training", "measurements", "evaluation", "importers", "tracking"),
    *("experiments", "reporting", "verification", "pipeline", "tuning", "toolkit", "api"),
    *("__init__", "cli", "__main__"),
]
"""Each may import only those before it."""
SOURCE_PATHS = [*PACKAGE_DIRECTORY.rglob("*.py"), *(WORKFLOW_DIRECTORY / "analysis").glob("*.py")]


def get_layer(path):
    if not path.is_relative_to(PACKAGE_DIRECTORY):
        return "reporting"
    return path.relative_to(PACKAGE_DIRECTORY).parts[0].removesuffix(".py")


def list_nodes(path, node_type):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, node_type)]


def list_imports(path):
    for node in list_nodes(path, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("layer", sorted(set(map(get_layer, SOURCE_PATHS))))
def test_imports_point_one_way(layer):
    imported_layers = {
        name.split(".")[1] if name.split(".")[1] in LAYERS else "__init__"
        for path in SOURCE_PATHS
        if get_layer(path) == layer
        for name in list_imports(path)
        if name.startswith("pgbench.")
    }
    assert imported_layers <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_only_the_compilation_package_uses_private_torch_interfaces():
    layers = {
        get_layer(path)
        for path in SOURCE_PATHS
        for name in [*list_imports(path), *map(ast.unparse, list_nodes(path, ast.Attribute))]
        if name.startswith("torch.") and "._" in name
    }
    assert layers == {"compilation"}


def test_no_behavior_depends_on_the_class_of_the_settings():
    calls = [
        ast.unparse(call)
        for path in SOURCE_PATHS
        for call in list_nodes(path, ast.Call)
        if ast.unparse(call.func) in ("isinstance", "issubclass")
    ]
    assert calls
    assert [call for call in calls if "Settings" in call] == []
