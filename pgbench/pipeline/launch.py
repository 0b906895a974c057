"""The directory in which one Snakemake command (a launch) keeps its job files.

The job RULE/NAME reads its work from ROOT/.plan/LAUNCH/RULE/NAME.json. A cluster job parses the
Snakefile again, and could not repeat the planning because the runs on disk have changed since.
"""

import os
import re
import shutil
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from pgbench.utils import files
from pgbench.utils.progress import ProgressDirectory

LAUNCH_ID_PATTERN = re.compile(r"\d{8}T\d{6}-(?P<host>.*)-(?P<pid>\d+)")


def make_launch_id() -> str:
    """Return an identifier made of the start time, the host name and the process ID."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{_get_host_name()}-{os.getpid()}"


class LaunchDirectory:
    def __init__(self, root: Path, launch_id: str) -> None:
        self.path = root / ".plan" / launch_id
        self.lock = FileLock(self.path.with_name(f"{launch_id}.lock"), thread_local=False)
        self.progress = ProgressDirectory(self.path / "progress")

    def get_job_path(self, rule: str, job: str, suffix: str) -> Path:
        return self.path / rule / f"{job}{suffix}"

    def get_marker_path(self, rule: str, job: str) -> Path:
        """Return the file whose existence shows that the job has finished in this launch."""
        return self.get_job_path(rule, job, ".done")

    def write_job(self, rule: str, job: str, work: dict[str, Any]) -> None:
        files.write_atomically(self.get_job_path(rule, job, ".json"), files.encode_json(work))

    def read_job(self, rule: str, job: str) -> dict[str, Any]:
        return files.read_json(self.get_job_path(rule, job, ".json"))

    def acquire(self) -> None:
        """Mark this directory as in use, and remove those of launches that are provably dead."""
        self.lock.acquire()
        for path in self.path.parent.glob("*/"):
            LaunchDirectory(self.path.parents[1], path.name).remove_if_dead()

    def remove_if_dead(self) -> None:
        """Remove the directory if its process ran on this host and no longer exists.

        File locks may be local to a node, so a free lock proves nothing about another host.
        The lock is still needed, because a container can hide the process ID.
        """
        owner = LAUNCH_ID_PATTERN.fullmatch(self.path.name)
        if owner and owner["host"] == _get_host_name() and not psutil.pid_exists(int(owner["pid"])):
            with suppress(Timeout), self.lock.acquire(timeout=0):
                self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        Path(self.lock.lock_file).unlink(missing_ok=True)


def _get_host_name() -> str:
    return files.slugify(socket.gethostname())
