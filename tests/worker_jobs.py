"""Jobs for the tests of the worker pool. As a script, this runs two jobs that never end."""

import os
import signal
import time
from pathlib import Path

from pgbench.errors import InputError, exit_on_input_error
from pgbench.pipeline import worker_pool


def run_job(action):
    match action:
        case "input error":
            raise InputError("a bad value")
        case "exception":
            return 1 / 0
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
    try:
        Path(f"{os.getpid()}.started").touch()
        time.sleep(600)
    finally:
        Path(f"{os.getpid()}.closed").touch()
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with exit_on_input_error():
        worker_pool.start_fork_server([])
        worker_pool.run_jobs(run_job, ["wait", "wait"], worker_count=2)
