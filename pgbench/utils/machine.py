"""Properties of this computer that can change a run's rounding."""

import functools
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

CPU_INFO_PATH = Path("/proc/cpuinfo")
CPU_FEATURE_FIELDS = ("flags", "Features", "isa")
"""The fields that list the instruction sets on x86-64, aarch64 and RISC-V."""


@functools.cache
def read_cpu_info() -> dict[str, str]:
    """Return the fields of /proc/cpuinfo, or nothing on a system without it."""
    lines = CPU_INFO_PATH.read_text().splitlines() if CPU_INFO_PATH.exists() else []
    fields = (line.partition(":") for line in reversed(lines))
    return {name.strip(): value.strip() for name, _, value in fields}


def get_cpu_name() -> str:
    info = read_cpu_info()
    name = info.get("model name") or platform.processor() or platform.machine()
    family = info.get("cpu family") or info.get("CPU implementer")
    model = info.get("model") or info.get("CPU part")
    return f"{name}, family {family}, model {model}" if family else name


def get_cpu_features() -> str:
    """Return a text that differs between CPUs that cannot run each other's compiled code."""
    info = read_cpu_info()
    return " ".join([get_cpu_name(), *(info[name] for name in CPU_FEATURE_FIELDS if name in info)])


def get_compiler_version() -> str | None:
    """Return the name and version of the C++ compiler that torch calls, if it starts."""
    return _query_compiler(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++"))


@functools.cache
def _query_compiler(command: str) -> str | None:
    try:
        arguments = [*shlex.split(command), "--version"]
        result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    except OSError, ValueError, subprocess.CalledProcessError:
        return None
    return result.stdout.partition("\n")[0]
