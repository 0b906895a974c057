"""Hashes of a task and of a user's plug-ins, which are part of a run's identity."""

import functools
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pgbench.environments.factory import is_builtin_task, list_task_modules
from pgbench.environments.probe import probe_task
from pgbench.environments.task_names import parse_task
from pgbench.environments.tasks import inspect_task
from pgbench.inspection.dependencies import Dependencies
from pgbench.inspection.file_hashes import hash_package, hash_path
from pgbench.inspection.sources import find_source_files
from pgbench.inspection.static_accesses import find_existing_path
from pgbench.plugins.signatures import Plugins
from pgbench.utils.hashing import compute_digest, hash_syntax

PathHasher = Callable[[str | Path, object], str | None]
"""A function from a string and its keyword to a hash, or to None if the string names no input."""


@functools.cache
def hash_task(task: str) -> str:
    """Return the task version, a hash of everything that determines the behavior of `task`.

    The simulators' versions and the arguments identify a task that has only Gymnasium's or
    pgbench's code. Any other also has its source, its dependencies and the probe's checksums.
    """
    spec = inspect_task(task)[0]
    wrappers = [(wrapper.entry_point, wrapper.kwargs) for wrapper in spec.additional_wrappers]
    keywords = [call.keywords for call in parse_task(task)]
    arguments = [spec.max_episode_steps, spec.kwargs, wrappers, keywords]
    versions = version("gymnasium"), version("mujoco")
    if is_builtin_task(task):
        return compute_digest(*versions, hash_syntax([]), _encode(arguments, lambda *_: None))

    probe = probe_task(task)
    dependencies = probe.dependencies
    hash_input = functools.partial(_hash_argument, dependencies)
    encoded_arguments = _encode(arguments, hash_input)
    digest = compute_digest(*versions, hash_syntax(dependencies.source_files), encoded_arguments)
    if not list_task_modules(task):
        return digest
    inputs = [
        (path.name, hash_path(path, dependencies.output_paths)) for path in dependencies.input_paths
    ]
    return compute_digest(
        digest,
        probe.behavior,
        sorted(entry for entry in inputs if entry[1]),
        [hash_package(path) for path in dependencies.installed_paths],
        {name: _encode(value, hash_input) for name, value in dependencies.variables.items()},
    )


@functools.cache
def hash_plugins(plugins: Plugins, setting_values: tuple[str, ...]) -> str:
    """Hash the source of `plugins` and the files that the strings in `setting_values` name."""
    module_names = [name.partition(":")[0] for _, name in plugins]
    file_hashes = list(filter(None, map(_hash_file, setting_values)))
    return compute_digest(hash_syntax(find_source_files(module_names)), file_hashes)


def _hash_file(text: str | Path) -> str | None:
    path = find_existing_path(text, Path.cwd())
    return hash_path(path) if path and path.is_file() else None


def _hash_argument(dependencies: Dependencies, text: str | Path, keyword: object) -> str | None:
    """Hash the file or directory that an argument names, unless the task writes to it."""
    path = find_existing_path(text, Path.cwd())
    if not path or keyword in dependencies.output_names or keyword == "video_folder":
        return None
    if any(output.is_relative_to(path) for output in dependencies.output_paths):
        return None
    return hash_path(path)


def _encode(value: object, hash_input: PathHasher, keyword: object = None) -> object:
    """Return a JSON value that is equal in every process, with paths replaced by their hashes."""
    if isinstance(value, dict):
        return [
            [_encode(key, lambda *_: None), _encode(item, hash_input, key)]
            for key, item in value.items()
        ]
    if isinstance(value, list | tuple):
        return [_encode(item, hash_input, keyword) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_encode(item, hash_input, keyword)) for item in value)
    if isinstance(value, np.ndarray):  # Its repr omits elements.
        return _encode(value.tolist(), hash_input, keyword)
    if isinstance(value, str | Path) and (path_hash := hash_input(value, keyword)):
        return path_hash
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
