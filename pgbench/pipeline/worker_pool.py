"""Call a function on each of a list of jobs, in worker processes that end with their parent.

`ProcessPoolExecutor` would leave its workers running, and its semaphores behind, if the parent
were killed.
"""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from pgbench.errors import InputError
from pgbench.utils import process

EXIT_TIMEOUT = 5
"""The seconds that an interrupted worker has to close its environments."""
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


class WorkerError(Exception):
    """A job raised an unexpected exception. The message is its traceback."""


def start_fork_server(preloaded_modules: list[str]) -> None:
    """Start the process that imports `preloaded_modules` once, and then forks each worker."""
    multiprocessing.set_forkserver_preload(preloaded_modules)
    # The server inherits the mask, so Ctrl-C during its imports prints no traceback.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def run_jobs[T](function: Callable[[T], None], jobs: Sequence[T], worker_count: int) -> None:
    """Call `function(job)` for each of `jobs`, in order, each in the first worker that is free.

    The first exception stops all workers, and is raised here.
    """
    workers: dict[Any, BaseProcess] = {}
    try:
        for _ in range(worker_count):
            connection, worker_connection = multiprocessing.Pipe()
            workers[connection] = _start_worker(function, worker_connection)
        _dispatch_jobs(list(jobs), workers)
        for worker in workers.values():
            worker.join()
    finally:
        _stop_workers(list(workers.values()))


def _start_worker(function: Callable[[Any], None], connection: Connection) -> BaseProcess:
    # The server's variables and output streams date from when it started, so these replace them.
    with connection, Connection(os.dup(1)) as stdout, Connection(os.dup(2)) as stderr:
        arguments = function, connection, dict(os.environ), {1: stdout, 2: stderr}
        context = multiprocessing.get_context("forkserver")
        worker = context.Process(target=_run_worker, args=arguments)
        worker.start()
    return worker


def _dispatch_jobs(pending_jobs: list[Any], workers: dict[Any, BaseProcess]) -> None:
    """Answer each worker's message, which is None or an error, with a job or by disconnecting."""
    connections = list(workers)
    while connections:
        ready_connections: list[Any] = wait(connections)
        for connection in ready_connections:
            try:
                error = connection.recv()
                if not error and pending_jobs:
                    connection.send(pending_jobs.pop(0))
                    continue
            except EOFError, ConnectionError:
                error = _make_exit_error(workers[connection])
            if error:
                raise error
            connection.close()
            connections.remove(connection)


def _make_exit_error(worker: BaseProcess) -> InputError:
    worker.join(EXIT_TIMEOUT)
    status = worker.exitcode or 0
    cause = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
    return InputError(f"a worker process ended with {cause}; the same command resumes from here")


def _stop_workers(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + EXIT_TIMEOUT
    try:
        for worker in workers:
            worker.join(max(0, deadline - time.monotonic()))
    finally:  # A second Ctrl-C ends the wait.
        for worker in workers:
            worker.kill()


def _run_worker(
    function: Callable[[Any], None],
    connection: Connection,
    variables: dict[str, str],
    streams: dict[int, Connection],
) -> None:
    gc.freeze()  # Scanning the server's objects would copy their memory pages.
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, stream in streams.items():
        with stream:
            os.dup2(stream.fileno(), descriptor)
    process.configure_process()
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        _set_stop_handler(_interrupt_once)
        # A signal that another thread received would not interrupt the main thread's system call.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        connection.send(None)
        while True:
            connection.send(_call_function(function, connection.recv()))
    _set_stop_handler(_ignore_signal)


def _call_function(function: Callable[[Any], None], job: object) -> Exception | None:
    """Return the error of `function(job)`, if it raises one, in a form that can be pickled."""
    try:
        function(job)
    except (InputError, OSError) as error:
        return InputError(str(error))
    except Exception:
        return WorkerError(f"a job failed in a worker process:\n{traceback.format_exc().strip()}")
    return None


def _set_stop_handler(handler: Callable[..., None]) -> None:
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, handler)


def _interrupt_once(*_: object) -> None:
    """After Ctrl-C a worker receives both the terminal's signal and its parent's."""
    _set_stop_handler(_ignore_signal)
    raise KeyboardInterrupt


def _ignore_signal(*_: object) -> None:
    """Unlike SIG_IGN, this also accepts a signal that is already pending."""


def _exit_with_parent() -> None:
    parent, main_thread_id = multiprocessing.parent_process(), threading.main_thread().ident
    assert parent and main_thread_id
    parent.join()
    signal.pthread_kill(main_thread_id, signal.SIGTERM)
    time.sleep(EXIT_TIMEOUT)
    os._exit(1)
