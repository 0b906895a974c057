"""The probe of a task that is not built in: a few seeded steps in a new process.

A new process observes what the task's modules read on import, and gives the same result whatever
the calling process has already done with them.
"""

import functools
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pgbench.environments.factory import PortableTask
from pgbench.environments.spaces import EnvSpaces
from pgbench.errors import InputError
from pgbench.inspection.dependencies import Dependencies

BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from pgbench.environments.probe_process import main; main(sys.argv[1])"
)


@dataclass(frozen=True)
class ProbeResult:
    env_spaces: EnvSpaces
    behavior: list[str] | None
    """Checksums of what the environment returned, or None if another probe might differ."""
    dependencies: Dependencies
    rng_names: tuple[str, ...]
    """Which of the generators of `random` and torch the environment may use."""
    needs_isolation: bool
    """Whether an instance's results may depend on other instances in its process."""
    created_files: bool


@functools.cache
def probe_task(task: str) -> ProbeResult:
    """Probe `task`. Raise InputError if it cannot be constructed or violates Gymnasium's API."""
    result = _run_probe(task)
    # An environment that has just created a cache file reads it in every later process.
    return _run_probe(task) if result.created_files else result


def _run_probe(task: str) -> ProbeResult:
    with tempfile.TemporaryDirectory() as directory:
        request_path, result_path, log_path = (
            Path(directory, name) for name in ("request", "result", "log")
        )
        request_path.write_bytes(pickle.dumps(PortableTask.from_task(task)))
        with log_path.open("wb") as log:
            process = subprocess.run(
                [sys.executable, "-P", "-c", BOOTSTRAP, directory, *map(str, sys.path)],
                env=os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if not result_path.exists():
            last_lines = log_path.read_text(errors="replace").strip().splitlines()[-1:]
            message = f"the environment ended its process with status {process.returncode}"
            raise InputError(": ".join([message, *last_lines]))
        result: ProbeResult | InputError = pickle.loads(result_path.read_bytes())
    if isinstance(result, InputError):
        raise result
    return result
