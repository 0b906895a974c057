"""What happens when compilation is unavailable. This imports no torch."""

import functools
import os
import sys
from contextlib import suppress
from pathlib import Path

NOTICE_MARKER_VARIABLE = "PGBENCH_UNCOMPILED_NOTICE_FILE"
"""The prefix of the files that the first job of a pipeline creates when it prints a notice."""


class CompilerUnavailableError(Exception):
    """A kernel is not cached and this machine cannot build it, so the run trains uncompiled."""


@functools.cache
def print_uncompiled_reason(reason: str) -> None:
    print_notice(f"training is uncompiled, and slower, because {reason}", marker_suffix="")


def print_notice(text: str, marker_suffix: str) -> None:
    """Print `text`, unless another job of the pipeline has used `marker_suffix`."""
    with suppress(FileExistsError):
        if marker_path := os.environ.get(NOTICE_MARKER_VARIABLE):
            with suppress(FileNotFoundError):  # The pipeline's own process may have ended.
                Path(marker_path + marker_suffix).touch(exist_ok=False)
        print(f"pgbench: {text}", file=sys.stderr)
