"""Import of what users name as module:Name, and error messages that point into their code."""

import importlib
import inspect
import os
import re
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pgbench.errors import InputError, make_unknown_name_error
from pgbench.utils.paths import PACKAGE_DIRECTORY
from pgbench.utils.scope import refuse_unsupported_feature

LIBRARIES = {"torch", "numpy", "gymnasium"}
USER_ERRORS = (Exception, SystemExit)
"""What a user's code may raise without ending the process. KeyboardInterrupt still ends it."""


def import_object(name: object) -> Any:
    """Import the function or class that `name` spells as module:Name."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", str(name)) or ".py:" in str(name):
        refuse_unsupported_feature(str(name))
        raise InputError(f"write module:Name, such as mine:f for f in mine.py, not {name!r:.80}")
    module_name, _, attribute = str(name).partition(":")
    with wrap_user_errors():
        module = importlib.import_module(module_name)
    if not callable(getattr(module, attribute, None)):
        names = [name for name, value in vars(module).items() if callable(value)]
        if not names:
            raise InputError(f"{module_name} has no function or class")
        raise make_unknown_name_error(f"name in {module_name}", attribute, names)
    return getattr(module, attribute)


@contextmanager
def wrap_user_errors() -> Iterator[None]:
    """Convert an exception or a `sys.exit` in the block to an InputError with its file and line."""
    try:
        yield
    except InputError:
        raise
    except USER_ERRORS as error:
        raise InputError(format_user_error(error)) from None


def convert_exit(error: BaseException) -> Exception:
    """Return `error`, with a SystemExit converted to an InputError that has its file and line."""
    return error if isinstance(error, Exception) else InputError(format_user_error(error))


def format_user_error(error: BaseException) -> str:
    """Format `error` with the innermost line of its traceback that is in a user's file."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, SyntaxError) and error.filename:
        return f"SyntaxError at {_format_location(error.filename, error.lineno)}: {error.msg}"
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if is_user_code(frame.filename)
    ]
    frames = [frame for frame in frames if is_local(Path(frame.filename))] or frames
    location = f" at {_format_location(frames[-1].filename, frames[-1].lineno)}" if frames else ""
    return f"{type(error).__name__}{location}: {error}"


def make_plugin_error(function: Callable[..., Any], problem: str) -> InputError:
    """Return an error about the result of `function`, with the location of its definition."""
    unwrapped = inspect.unwrap(function)
    name = getattr(unwrapped, "__qualname__", repr(unwrapped))
    if not inspect.isfunction(unwrapped):
        return InputError(f"{name} {problem}")
    location = _format_location(unwrapped.__code__.co_filename, unwrapped.__code__.co_firstlineno)
    return InputError(f"{name} at {location} {problem}")


def is_installed(file: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(file.parts))


def is_local(file: Path) -> bool:
    """Return whether `file` is outside both the installed packages and the standard library."""
    return not is_installed(file) and not file.is_relative_to(sysconfig.get_path("stdlib"))


def is_user_file(file: Path) -> bool:
    """Return whether `file` is an existing local file that is not part of pgbench."""
    return is_local(file) and file.is_file() and not file.is_relative_to(PACKAGE_DIRECTORY)


def is_user_code(file_name: str) -> bool:
    """Return whether `file_name` is local, or in an installed package that is not in LIBRARIES."""
    file = Path(file_name)
    if file_name.startswith("<") or file.is_relative_to(PACKAGE_DIRECTORY):
        return False
    return is_local(file) or (is_installed(file) and not LIBRARIES & set(file.parts))


def _format_location(file_name: str, line_number: int | None) -> str:
    return f"{file_name.removeprefix(str(Path.cwd()) + os.sep)}, line {line_number}"
