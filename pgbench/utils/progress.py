"""How jobs report their progress to the process that displays it.

Each job writes files into one directory, so it may run in any process, or on a cluster node.
"""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

JOB_PATH_VARIABLE = "PGBENCH_PROGRESS_FILE"
"""Names the progress file of the job that this process, or a parent process, is running."""
WRITE_INTERVAL_SECONDS = 0.5
COMPILATION_SUFFIX = ".compiling"


class Progress(NamedTuple):
    title: str
    fraction: float
    is_compiling: bool = False


@contextmanager
def report_compilation() -> Iterator[None]:
    """Make the display say that kernels are being built, until the block ends.

    Blocks may nest and run concurrently. Outside a job that has a display, this does nothing.
    """
    job_path = os.environ.get(JOB_PATH_VARIABLE)
    if not job_path:
        yield
        return
    marker_path = Path(f"{job_path}.{uuid.uuid4().hex}{COMPILATION_SUFFIX}")
    _write_status_file(marker_path, "")
    try:
        yield
    finally:
        marker_path.unlink(missing_ok=True)


class ProgressDirectory:
    """A file per job that has started, which holds the completed fraction of that job."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._fractions: dict[str, float] = {}

    @contextmanager
    def report_job(self, name: str) -> Iterator[Callable[[float], None]]:
        """Yield a function that takes the completed fraction of the job `name`."""
        job_path, next_write_time = self.path / name, 0.0
        self.path.mkdir(exist_ok=True)
        for marker_path in self.path.glob(f"{name}.*{COMPILATION_SUFFIX}"):
            marker_path.unlink()  # An earlier attempt was killed during a build.

        def report_fraction(fraction: float) -> None:
            nonlocal next_write_time
            if monotonic() >= next_write_time:
                next_write_time = monotonic() + WRITE_INTERVAL_SECONDS
                _write_status_file(job_path, f"{fraction:.6f}")

        os.environ[JOB_PATH_VARIABLE] = str(job_path)
        try:
            yield report_fraction
        finally:
            os.environ.pop(JOB_PATH_VARIABLE, None)
        _write_status_file(job_path, "1")

    def read_fraction(self, name: str) -> float:
        """Return the last fraction that the job `name` reported, or 0."""
        if self._fractions.setdefault(name, 0.0) < 1:
            with suppress(OSError, ValueError):  # The job has not started, or is writing the file.
                self._fractions[name] = float((self.path / name).read_text())
        return self._fractions[name]

    def is_compiling(self) -> bool:
        return any(self.path.glob(f"*{COMPILATION_SUFFIX}"))

    def read_progress(self, title: str, costs: Mapping[str, float]) -> Progress:
        """Return the mean of the jobs' fractions, weighted by `costs`, which are by job name."""
        completed_cost = sum(cost * self.read_fraction(name) for name, cost in costs.items())
        return Progress(title, completed_cost / sum(costs.values()), self.is_compiling())


def _write_status_file(path: Path, text: str) -> None:
    with suppress(OSError):  # A job continues even if its progress directory is gone.
        path.write_text(text)
