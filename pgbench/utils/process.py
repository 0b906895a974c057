"""Configuration of a process that pgbench owns: a command or a pipeline job."""

import atexit
import gc
import logging
import os
import re
import sys
from contextlib import suppress

from pgbench.errors import InputError


def configure_process() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Torch and pandas create a million long-lived objects, which each collection would scan.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    logging.getLogger("torch.utils.cpp_extension").addFilter(_is_not_cuda_notice)


def _is_not_cuda_notice(record: logging.LogRecord) -> bool:
    """Torch warns about a CUDA toolkit without a GPU, even when it compiles for the CPU."""
    return not str(record.msg).startswith("No CUDA runtime is found")


def _skip_last_collection() -> None:
    # Compiling imports triton, if torch brought it, and triton would list its objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def read_seconds_variable(variable: str, default: float) -> float:
    """Return the duration in the environment variable `variable`, or `default`."""
    with suppress(ValueError):
        if 0 <= (value := float(os.environ.get(variable, default))) < 1e9:
            return value
    raise InputError(f"{variable} should be a number of seconds, not {os.environ[variable]!r}")


def parse_core_count(text: str) -> int:
    """Parse the value of --cores. "all" is the number of cores that this process may use."""
    if text == "all":
        return os.process_cpu_count() or 1
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise InputError(f"--cores: expected a positive integer or 'all', not {text!r:.80}")
    return int(text)
