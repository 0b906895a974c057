"""What a user's task depends on, combined from its source code and from observing it run."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pgbench.inspection.access_recorder import Accesses
from pgbench.inspection.sources import find_module_spec, find_source_files, list_imported_packages
from pgbench.inspection.static_accesses import find_static_accesses
from pgbench.utils.user_code import is_installed, is_user_file

CORE_PACKAGES = frozenset({"gymnasium", "mujoco", "numpy", "pgbench", "torch"})
SESSION_VARIABLE = re.compile(
    r"(SLURM|SNAKEMAKE|PGBENCH|WANDB|PYTHON|PYTEST|CUDA|XDG|SSH|SDL|LC|LD|JPY|MPL)\w*|\w+_THREADS"
    r"|HOME|USER|LOGNAME|HOSTNAME|PATH|PWD|OLDPWD|SHELL|SHLVL|TERM|LANG|DISPLAY|MUJOCO_GL"
    r"|TMP|TEMP|TMPDIR|COLUMNS|LINES|_"
)
"""Variables that describe the machine or the job, and so differ between a planner and its jobs."""
SYSTEM_DIRECTORIES = ("/dev", "/etc", "/proc", "/run", "/sys", "/usr/share")


@dataclass(frozen=True)
class Dependencies:
    source_files: list[Path]
    imported_packages: set[str]
    """The top-level names that `source_files` import."""
    installed_paths: list[Path]
    """The directories of installed packages, and single-file or compiled modules."""
    input_paths: list[Path]
    output_paths: set[Path]
    output_names: set[str]
    """The parameters that name where the task writes."""
    variables: dict[str, str | None]
    """The value of each environment variable that the task reads."""
    ends_process: bool


def find_dependencies(module_names: Iterable[str], accesses: Accesses) -> Dependencies:
    """Return the dependencies of the modules in `module_names`, which performed `accesses`."""
    loaded_files = {
        name: Path(file)
        for name in accesses.modules
        if isinstance(file := vars(sys.modules.get(name, sys)).get("__file__"), str)
    }
    local_modules = [name for name, file in loaded_files.items() if is_user_file(file)]
    source_files = find_source_files([*module_names, *local_modules])
    static = find_static_accesses(source_files)
    imported_packages = list_imported_packages(source_files)
    # The other imports of a core package, such as torch's, do not define the task.
    packages = imported_packages - CORE_PACKAGES - sys.stdlib_module_names
    if _find_installed_paths(packages, source_files):
        packages |= {name.partition(".")[0] for name in loaded_files}
    output_paths = {*accesses.written_paths, *static.written_paths}
    read_paths = accesses.read_paths | static.read_paths
    return Dependencies(
        source_files,
        imported_packages,
        _find_installed_paths(packages - CORE_PACKAGES - sys.stdlib_module_names, source_files),
        sorted(filter(_is_input, read_paths - output_paths - {*source_files})),
        output_paths,
        static.output_names,
        {
            name: os.environ.get(name)
            for name in accesses.variables | static.variables
            if not SESSION_VARIABLE.fullmatch(name)
        },
        static.ends_process,
    )


def _find_installed_paths(packages: set[str], source_files: list[Path]) -> list[Path]:
    paths = []
    for spec in filter(None, map(find_module_spec, sorted(packages))):
        for path in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            is_binary = path.is_file() and path.suffix != ".py"
            is_source = any(file.is_relative_to(path) for file in source_files)
            if (is_installed(path) or is_binary) and not is_source:
                paths.append(path)
    return paths


def _is_input(path: Path) -> bool:
    is_system = any(map(path.is_relative_to, SYSTEM_DIRECTORIES)) or ".cache" in path.parts
    is_import_path = str(path) in sys.path  # `importlib.metadata` lists these directories.
    return os.path.exists(path) and not (is_system or is_import_path)  # noqa: PTH110 (never raises)
