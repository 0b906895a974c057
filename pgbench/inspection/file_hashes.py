"""Hashes of data files, directories and installed packages that do not depend on their location."""

import hashlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pgbench.inspection.static_accesses import find_existing_path
from pgbench.utils.hashing import compute_digest

MAX_DIRECTORY_BYTES = 256 * 2**20
"""The files of a larger directory are identified by size and modification time."""
MAX_PACKAGE_FILE_BYTES = 2**20
"""A larger file of an installed package is identified by size."""
RESULTS_SUBDIRECTORIES = {"runs", "requests", "summaries"}
"""A directory with one of these holds pgbench's results, which training changes."""
MODEL_SUFFIXES = (".xml", ".urdf")


def hash_content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_path(path: Path, excluded: Collection[Path] = ()) -> str | None:
    """Hash a file with the files that it includes, or a directory without `excluded` paths.

    Return None for a special file or an empty directory, and for the working directory and its
    parents, which contain much besides a task's data.
    """
    if path.is_file():
        content, *included = map(hash_content, _list_included_files(path, set()))
        return compute_digest(content, included) if included else content
    if not path.is_dir() or any(base.is_relative_to(path) for base in (Path.cwd(), Path.home())):
        return None
    files = {file: file.stat() for file in _list_files(path, excluded)}
    if not files:
        return None
    is_large = sum(status.st_size for status in files.values()) > MAX_DIRECTORY_BYTES
    return compute_digest(
        {
            file.relative_to(path).as_posix(): (
                (status.st_size, status.st_mtime_ns) if is_large else hash_content(file)
            )
            for file, status in files.items()
        }
    )


def hash_package(path: Path) -> str:
    """Hash an installed package's directory, or a module's file."""
    if path.is_file():
        return hash_content(path)
    sizes = {file: file.stat().st_size for file in _list_files(path, ())}
    return compute_digest(
        [
            size if size > MAX_PACKAGE_FILE_BYTES else hash_content(file)
            for file, size in sizes.items()
        ]
    )


def _list_files(directory: Path, excluded: Collection[Path]) -> Iterator[Path]:
    """Yield the regular files below `directory` in order, except hidden files and results."""
    for parent, directory_names, file_names in directory.walk():
        if RESULTS_SUBDIRECTORIES & {*directory_names}:
            directory_names.clear()
            continue
        directory_names[:] = sorted(
            name
            for name in directory_names
            if not name.startswith((".", "__pycache__")) and parent / name not in excluded
        )
        files = (parent / name for name in sorted(file_names) if not name.startswith("."))
        yield from (file for file in files if file.is_file() and file not in excluded)


def _list_included_files(path: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield `path` and, for a physics model, the files that the simulator's C code would load."""
    visited.add(path)
    yield path
    if path.suffix in MODEL_SUFFIXES:
        text = path.read_text(errors="replace")
        directories = ["", *re.findall(r"\b(?:mesh|texture|asset)dir\s*=\s*[\"']([^\"']+)", text)]
        for name in re.findall(r"\bfile(?:name)?\s*=\s*[\"']([^\"']+)", text):
            for directory in directories:
                included = find_existing_path(name, path.parent / directory)
                if included and included.is_file() and included not in visited:
                    yield from _list_included_files(included, visited)
