"""The part of a run's identity that stands for pgbench's own code. See docs/storage.md.

Each algorithm has a revision, which rises when its behavior changes. The revision stands for the
code only while the code's hash is the one that the golden tests last verified. So a refactoring
retrains nothing once those tests pass, and a local edit retrains the algorithms that it affects.
"""

import ast
import functools
import json
from pathlib import Path

from pgbench.algorithms.registry import ALGORITHMS, MODULE_BY_ALGORITHM
from pgbench.utils.hashing import compute_digest, hash_syntax
from pgbench.utils.paths import PACKAGE_DIRECTORY, list_package_sources

VERIFIED_HASHES_PATH = Path(__file__).with_name("verified_hashes.json")
SHARED_PACKAGES = ("compilation", "core", "environments", "training")
SHARED_MODULES = ("plugins/adapters.py", "plugins/network.py", "utils/randomness.py")
TOOLKIT_ALGORITHMS = ("ppo", "trpo")
FIRST_REVISION_HASH = "d0d07265922ed057"
"""Stands for revision 1 of every algorithm, in the identities of stored runs."""


def get_code_hash(algorithm: str) -> str:
    """Return a hash that is equal for two runs of `algorithm` only if they behave alike."""
    if is_source_verified(algorithm):
        return get_revision_hash(ALGORITHMS[algorithm].revision)
    return hash_algorithm_source(algorithm)


def get_toolkit_hashes() -> dict[str, str]:
    """Return the hashes of the algorithms that any plug-in may call, once they have changed."""
    hashes = {f"{name}_code": get_code_hash(name) for name in TOOLKIT_ALGORITHMS}
    return {key: value for key, value in hashes.items() if value != FIRST_REVISION_HASH}


def get_revision_hash(revision: int) -> str:
    return FIRST_REVISION_HASH if revision == 1 else compute_digest("revision", revision)


def is_source_verified(algorithm: str) -> bool:
    """Return whether the golden tests have passed on the code that `algorithm` runs."""
    return _read_verified_hashes().get(algorithm) == hash_algorithm_source(algorithm)


def mark_source_verified() -> None:
    """Record every algorithm's source hash. Only the golden tests' command may call this."""
    hashes = {algorithm: hash_algorithm_source(algorithm) for algorithm in ALGORITHMS}
    VERIFIED_HASHES_PATH.write_text(json.dumps(hashes, indent=2) + "\n")


@functools.cache
def hash_algorithm_source(algorithm: str) -> str:
    """Hash the shared packages, the algorithm's module and the algorithm modules it imports."""
    return _hash_module_source(MODULE_BY_ALGORITHM[algorithm].__name__)


@functools.cache
def hash_measurement_code() -> str:
    return hash_syntax(list_package_sources("measurements"))


@functools.cache
def _hash_module_source(module_name: str) -> str:
    return compute_digest(_hash_shared_source(), hash_syntax(_find_algorithm_files(module_name)))


@functools.cache
def _hash_shared_source() -> str:
    module_paths = [PACKAGE_DIRECTORY / name for name in SHARED_MODULES]
    return hash_syntax([*list_package_sources(*SHARED_PACKAGES), *module_paths])


def _find_algorithm_files(module_name: str) -> list[Path]:
    """Return the module's file, and those that it imports from pgbench.algorithms, transitively."""
    paths = {f"pgbench.algorithms.{path.stem}": path for path in list_package_sources("algorithms")}
    names = [module_name]
    for name in names:
        for node in ast.walk(ast.parse(paths[name].read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or ""
                base = f"pgbench.algorithms.{module}" if getattr(node, "level", 0) else module
                base = base.strip(".")
                candidates = {base, *(f"{base}.{alias.name}".strip(".") for alias in node.names)}
                names += sorted(candidates & paths.keys() - set(names))
    return [paths[name] for name in names]


@functools.cache
def _read_verified_hashes() -> dict[str, str]:
    return json.loads(VERIFIED_HASHES_PATH.read_bytes())
