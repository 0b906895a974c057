"""Run a Snakemake job in a process forked from a server that has imported the plotting libraries.

Importing them takes longer than rendering a typical figure, and each figure is a job.
"""

import gc
import multiprocessing
import multiprocessing.connection
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from pgbench.errors import exit_on_input_error
from pgbench.utils import process

PRELOADED_MODULES = [
    "__main__",
    "jinja2",
    "pandas.io.formats.style",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "pyarrow.parquet",
    "pgbench.pipeline.summary_job",
    "pgbench.reporting.jobs",
    "pgbench.reporting.rendering",
    "pgbench.runs.summary",
]

# Starting a process also polls the other children, and two threads must not poll the same child.
_process_lock = threading.Lock()


class JobError(Exception):
    """The process of a job exited with a nonzero status."""


def run_forked(function: Callable[..., None], output: str, *arguments: str, log: str) -> None:
    """Call `function(Path(output), *arguments)` in a child process that prints to the file `log`.

    If the child fails, copy its log to standard error and raise JobError.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    child = context.Process(target=_run_job, args=(function, Path(output), arguments, Path(log)))
    with _process_lock:
        child.start()
    multiprocessing.connection.wait([child.sentinel])
    with _process_lock:
        child.join()
    if child.exitcode:
        print(Path(log).read_text(errors="replace"), end="", file=sys.stderr)
        raise JobError(f"writing {output} failed with exit status {child.exitcode}; see {log}")


def _run_job(
    function: Callable[..., None], output: Path, arguments: tuple[str, ...], log: Path
) -> None:
    gc.freeze()  # Scanning the server's objects would copy their memory pages.
    process.configure_process()
    with log.open("ab") as log_file:
        os.dup2(log_file.fileno(), sys.stdout.fileno())
        os.dup2(log_file.fileno(), sys.stderr.fileno())
    with exit_on_input_error():
        function(output, *arguments)
    print(f"Wrote {output}")
