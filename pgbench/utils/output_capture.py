"""Interception of a file descriptor's output, including that of child processes."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

END_MARKER = b"\0end of capture\n"
DRAIN_TIMEOUT = 5


@contextmanager
def capture_lines(descriptor: int, handle_line: Callable[[bytes], object]) -> Iterator[None]:
    """Pass each line that is written to `descriptor` to `handle_line`, in a background thread.

    A child process that outlives the block still has its lines passed on.
    """
    read_descriptor, write_descriptor = os.pipe()
    is_drained = threading.Event()

    def read_lines() -> None:
        with os.fdopen(read_descriptor, "rb") as pipe:
            for line in pipe:
                with suppress(OSError):  # Without a reader, a full pipe would block the writers.
                    handle_line(line.removesuffix(END_MARKER))
                if line.endswith(END_MARKER):
                    is_drained.set()

    threading.Thread(target=read_lines, daemon=True).start()
    original_descriptor = os.dup(descriptor)
    os.dup2(write_descriptor, descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(original_descriptor, descriptor)
        os.close(original_descriptor)
        os.write(write_descriptor, END_MARKER)
        os.close(write_descriptor)
        is_drained.wait(DRAIN_TIMEOUT)
