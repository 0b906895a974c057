"""Progress with the time left: a bar in a terminal or a notebook, an occasional line in a log."""

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from time import monotonic

lazy from tqdm import tqdm
lazy from tqdm.utils import disp_len, disp_trim

from pgbench.utils.output_capture import capture_lines
from pgbench.utils.progress import Progress, ProgressDirectory

COLUMNS_VARIABLE = "PGBENCH_PROGRESS_COLUMNS"
"""The width of the bar for a standard error that is a pipe to a notebook or a terminal."""
DEFAULT_COLUMNS, MAX_COLUMNS, MIN_BAR_COLUMNS = 80, 110, 10
POLL_SECONDS = 0.5
LOG_INTERVAL_SECONDS = 15.0
MIN_RATE_FRACTION = 0.01
"""The least fraction of the work over which a rate is measured: the first steps are atypical."""
COMPILATION_NOTE = "compiling kernels (first use only)"


class TimeEstimator:
    """Extrapolates the rate over the later half of the history, which omits the start-up."""

    def __init__(self) -> None:
        self.history: deque[tuple[float, Progress]] = deque()
        self.start_time = 0.0

    def estimate_seconds_left(self, now: float, progress: Progress) -> float | None:
        """Record `progress`, and return None if the history is too short for an estimate."""
        if not self._continues_history(progress):
            self.history.clear()
            self.start_time = now
        if self.history and progress.fraction == self.history[-1][1].fraction:
            now = self.history[-1][0]  # The estimate must not grow between two updates.
        else:
            self.history.append((now, progress))
        while len(self.history) > 2 and self.history[1][0] <= (self.start_time + now) / 2:
            # After a stall, keep the sample from which the rate can still be measured.
            if progress.fraction - self.history[1][1].fraction < MIN_RATE_FRACTION:
                break
            self.history.popleft()
        first_time, first = self.history[0]
        if (gain := progress.fraction - first.fraction) < MIN_RATE_FRACTION:
            return None
        return (now - first_time) * (1 - progress.fraction) / gain

    def _continues_history(self, progress: Progress) -> bool:
        """The first reported fraction includes resumed work, and new jobs lower the fraction."""
        if not self.history:
            return False
        last = self.history[-1][1]
        return last.title == progress.title and 0 < last.fraction <= progress.fraction


def format_notes(progress: Progress, seconds_left: float | None) -> str:
    notes = ""
    if seconds_left is not None:
        notes += f", about {timedelta(seconds=round(seconds_left))} left"
    if progress.is_compiling:
        notes += f", {COMPILATION_NOTE}"
    return notes


class LogView:
    """Prints a line every LOG_INTERVAL_SECONDS, and one when the first compilation starts."""

    def __init__(self, start_time: float) -> None:
        self.last_time, self.has_reported_compilation = start_time, False

    def show(self, now: float, progress: Progress, notes: str) -> None:
        is_first_compilation = progress.is_compiling and not self.has_reported_compilation
        if is_first_compilation or now - self.last_time >= LOG_INTERVAL_SECONDS:
            self.last_time = now
            self.has_reported_compilation |= progress.is_compiling
            sys.stderr.write(f"{progress.title}: {int(100 * progress.fraction)}%{notes}\n")


class BarView:
    """Redraws one line on standard error, below anything that passes through `write_above`."""

    def __init__(self) -> None:
        # Unbuffered, and never closed, because child processes may print after the display ends.
        self.stream = os.fdopen(os.dup(2), "wb", buffering=0)
        self.line = ""
        self.lock = threading.Lock()

    def show(self, now: float, progress: Progress, notes: str) -> None:
        if self.stream.isatty():
            columns = os.get_terminal_size(self.stream.fileno()).columns or DEFAULT_COLUMNS
        else:
            columns = int(os.environ[COLUMNS_VARIABLE])
        line = format_bar(progress, notes, min(columns - 1, MAX_COLUMNS))
        with self.lock:
            if line != self.line:
                self._write(f"\r{line}{' ' * (disp_len(self.line) - disp_len(line))}")
                self.line = line

    def write_above(self, output: bytes) -> None:
        with self.lock:
            self._erase()
            self.stream.write(output)
            self._write(self.line)

    def close(self) -> None:
        with self.lock, suppress(OSError):
            self._erase()
            self.line = ""

    def _erase(self) -> None:
        """Overwrite the bar with spaces, because a notebook ignores escape sequences."""
        if self.line:
            self._write(f"\r{' ' * disp_len(self.line)}\r")

    def _write(self, text: str) -> None:
        self.stream.write(text.encode(sys.stderr.encoding, "replace"))


def format_bar(progress: Progress, notes: str, columns: int) -> str:
    """Return a line that is at most `columns` wide. The title is shortened before the notes."""
    suffix = f" {int(100 * progress.fraction):3}%{notes}"
    title_columns = max(0, columns - len(suffix) - MIN_BAR_COLUMNS - 3)
    title = disp_trim(progress.title, min(title_columns, columns // 2))
    bar_columns = max(1, min(columns // 4, columns - disp_len(title) - len(suffix) - 3))
    is_ascii = not sys.stderr.encoding.lower().startswith("utf")
    bar = tqdm.format_meter(
        progress.fraction, 1, 0, bar_columns, ascii=is_ascii, bar_format="{bar}"
    )
    return disp_trim(f"{title} |{bar}|{suffix}", columns)


@contextmanager
def display_progress(read_progress: Callable[[], Progress]) -> Iterator[None]:
    """Show the result of `read_progress`, which a background thread polls, during the block."""
    is_stopped, estimator = threading.Event(), TimeEstimator()
    view: BarView | LogView

    def poll() -> None:
        while not is_stopped.wait(POLL_SECONDS):
            now, progress = monotonic(), read_progress()
            notes = format_notes(progress, estimator.estimate_seconds_left(now, progress))
            with suppress(OSError):  # The terminal was closed.
                view.show(now, progress, notes)

    with ExitStack() as stack:
        if os.isatty(2) or COLUMNS_VARIABLE in os.environ:
            view = BarView()
            for descriptor in (1, 2) if os.path.sameopenfile(1, 2) else (2,):
                stack.enter_context(capture_lines(descriptor, view.write_above))
            stack.callback(view.close)
        else:
            view = LogView(monotonic())
        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(is_stopped.set)
        yield


@contextmanager
def display_jobs(title: str, costs: Mapping[str, float]) -> Iterator[ProgressDirectory]:
    """Show the progress of the jobs in `costs`, which report to the directory that is yielded."""
    with tempfile.TemporaryDirectory(prefix="pgbench-progress-") as path:
        directory = ProgressDirectory(Path(path))
        with display_progress(lambda: directory.read_progress(title, costs)):
            yield directory


@contextmanager
def display_job(title: str) -> Iterator[Callable[[float], None]]:
    """Show the progress of one job in this process. Yield a function that takes its fraction."""
    with display_jobs(title, {"job": 1}) as directory, directory.report_job("job") as report:
        yield report
