"""Observation of the files, variables and entropy that a user's code accesses while it runs."""

import datetime
import functools
import os
import random
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from pgbench.utils.user_code import is_local, is_user_code

ENTROPY_FUNCTIONS = frozenset(
    {
        *(time.time, time.time_ns, time.monotonic, time.monotonic_ns, time.process_time),
        *(time.perf_counter, time.perf_counter_ns, time.localtime, time.gmtime, time.strftime),
        *(datetime.datetime.now, datetime.datetime.today, datetime.date.today),
        *(os.getpid, os.urandom, id),
    }
)
"""C functions whose results differ between processes."""
ENTROPY_MODULES = ("secrets", "tempfile", "uuid", "socket", "platform")
ENVIRON_READERS = ("get", "getenv", "__contains__")


@dataclass(frozen=True)
class Accesses:
    read_paths: frozenset[Path]
    written_paths: frozenset[Path]
    variables: frozenset[str]
    modules: frozenset[str]
    """The modules that were first imported."""


class AccessRecorder:
    """Installs permanent hooks, so it belongs in a process that exists for the observation."""

    def __init__(self, task_packages: Collection[str]) -> None:
        """Treat the installed packages in `task_packages` as the user's code, not as libraries."""
        self._task_packages = task_packages
        self._library_import: FrameType | None = None
        self.created_files = self.used_entropy = self.used_python_rng = False
        self._is_recording = self._iterated_variables = False
        self._read_paths: set[Path] = set()
        self._written_paths: set[Path] = set()
        self._variables: set[str] = set()
        self._initial_modules = set(sys.modules)
        sys.addaudithook(self._record_audit_event)

    @contextmanager
    def record(self) -> Iterator[None]:
        self._is_recording = True
        sys.setprofile(self._record_call)
        try:
            yield
        finally:
            sys.setprofile(None)
            self._is_recording = False

    def get_accesses(self) -> Accesses:
        return Accesses(
            frozenset(self._read_paths),
            frozenset(self._written_paths),
            # Code that copies os.environ reads every variable without depending on it.
            frozenset(() if self._iterated_variables else self._variables),
            frozenset(sys.modules.keys() - self._initial_modules),
        )

    def _record_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        events = "open", "os.mkdir", "os.rename", "os.listdir", "os.scandir"
        if not (self._is_recording and event in events) or self._library_import:
            return
        name = arguments[1] if event == "os.rename" else arguments[0]
        if not isinstance(name, (str, bytes, os.PathLike)) or not _is_called_by_user():
            return
        path = Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100 (removes `..`)
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write or event in ("os.mkdir", "os.rename"):
            self._written_paths.add(path)
            self.created_files |= not os.path.lexists(path)
        else:
            self._read_paths.add(path)

    def _record_call(self, frame: FrameType, event: str, function: Any) -> None:
        if self._library_import:  # What a library reads on import does not define the task.
            if event == "return" and frame is self._library_import:
                self._library_import = None
        elif event == "call" and frame.f_code.co_name == "<module>" and self._is_library(frame):
            self._library_import = frame
        elif event == "c_call":
            if _is_user_frame(frame):
                self.used_entropy |= function in ENTROPY_FUNCTIONS
                self.used_python_rng |= getattr(function, "__self__", None) is _PYTHON_RNG
        elif event == "call":
            module_name = frame.f_globals.get("__name__")
            if module_name == "os" and frame.f_code.co_qualname.startswith("_Environ."):
                self._record_variable(frame)
            elif module_name == "random" and _is_user_frame(frame.f_back):
                generator = frame.f_locals.get("self")
                self.used_python_rng |= generator is _PYTHON_RNG
                self.used_entropy |= isinstance(generator, random.SystemRandom) or (
                    frame.f_code.co_name in ("__init__", "seed")
                    and frame.f_locals[frame.f_code.co_varnames[1]] is None
                )
            elif module_name in ENTROPY_MODULES:
                self.used_entropy |= _is_user_frame(frame.f_back)

    def _is_library(self, frame: FrameType) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        return package not in self._task_packages and not is_local(Path(frame.f_code.co_filename))

    def _record_variable(self, frame: FrameType) -> None:
        caller = frame.f_back
        while caller and caller.f_code.co_name in ENVIRON_READERS and not _is_user_frame(caller):
            caller = caller.f_back
        if not _is_user_frame(caller):
            return
        if frame.f_code.co_name == "__getitem__":
            self._variables.add(str(frame.f_locals["key"]))
        self._iterated_variables |= frame.f_code.co_name == "__iter__"


_PYTHON_RNG = random.random.__self__  # type: ignore[attr-defined]
_is_user_code = functools.cache(is_user_code)


def _is_user_frame(frame: FrameType | None) -> bool:
    return frame is not None and _is_user_code(frame.f_code.co_filename)


def _is_called_by_user() -> bool:
    """Return whether a user's code is on the stack, with no import in progress above it."""
    frame = sys._getframe().f_back
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        if _is_user_frame(frame):
            return True
        frame = frame.f_back
    return False
