"""The progress display, and how jobs report to it."""

import logging
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from pgbench.plugins import notebook
from pgbench.utils import process
from pgbench.utils.progress import Progress, ProgressDirectory, report_compilation
from pgbench.utils.progress_display import (
    COLUMNS_VARIABLE,
    LogView,
    TimeEstimator,
    format_bar,
    format_notes,
)

SCRIPT = """
import subprocess, sys, time
from pgbench.utils import progress_display

progress_display.POLL_SECONDS, read_count = 0.01, 0
CHILD = '''
import sys
from pgbench.utils.progress import report_compilation
with report_compilation():
    input()
print("from a child", file=sys.stderr)
'''

def wait_for_bar(view_text):
    while not any(view_text in line for line in lines):
        time.sleep(0.01)

lines, show = [], progress_display.BarView.show
def record(view, *arguments):
    show(view, *arguments)
    lines.append(view.line)
progress_display.BarView.show = record

with progress_display.display_job("title") as report_fraction:
    report_fraction(0.5)
    child = subprocess.Popen([sys.executable, "-c", CHILD], stdin=subprocess.PIPE)
    wait_for_bar("compiling")
    child.communicate(b"\\n")
    print("from the parent", flush=True)
sys.exit("pgbench: the cause")
"""
EXPECTED_SCREEN = ["from a child", "from the parent", "pgbench: the cause", ""]


def render_screen(output):
    """Return the lines that a terminal shows, where a carriage return starts overwriting."""
    lines = []
    for line in output.split("\n"):
        visible = ""
        for text in line.split("\r"):
            visible = text + visible[len(text) :]
        lines.append(visible.rstrip())
    return lines


def test_a_terminal_shows_one_bar_below_the_output_of_all_processes():
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 70))
    subprocess.run([sys.executable, "-c", SCRIPT], stdout=terminal, stderr=terminal, timeout=60)
    os.close(terminal)
    output = b""
    with suppress(OSError):  # Linux reports the end of the output as EIO.
        while chunk := os.read(controller, 4096):
            output += chunk
    os.close(controller)
    assert " 50%, compiling kernels" in output.decode()
    assert max(map(len, output.decode().splitlines())) < 70
    assert render_screen(output.decode()) == EXPECTED_SCREEN


def test_a_notebook_receives_the_bar_and_the_cause_of_a_failure(capsys):
    environment = os.environ | {COLUMNS_VARIABLE: "80"}
    cause = notebook._run_and_forward_output([sys.executable, "-c", SCRIPT], environment)
    output = capsys.readouterr().out
    assert cause == "pgbench: the cause"
    assert " 50%, compiling kernels" in output and "\x1b" not in output
    assert render_screen(output) == EXPECTED_SCREEN


@pytest.mark.parametrize(
    ("fractions", "expected_lines"),
    [
        ((0, 0.0001, 0.0002, 0.1, 0.2), ["0%", "0%", "10%, about 0:03:00", "20%, about 0:02:40"]),
        ((0, 0.5, 0.6), ["50%", "60%, about 0:01:20"]),
        ((0.4, 0.5, 0.5, 0.25), ["50%, about 0:01:40", "50%, about 0:01:40", "25%"]),
    ],
)
def test_time_left_excludes_compilation_and_resumed_progress(fractions, expected_lines, capsys):
    estimator, view = TimeEstimator(), LogView(start_time=0)
    for index, fraction in enumerate(fractions):
        now, progress = 20 * index, Progress("training", fraction)
        view.show(
            now, progress, format_notes(progress, estimator.estimate_seconds_left(now, progress))
        )
    stderr = capsys.readouterr().err.replace("training: ", "").replace(" left", "")
    assert stderr.splitlines() == expected_lines


def test_a_log_reports_the_first_compilation_at_once_and_then_at_intervals(capsys):
    view, progress = LogView(start_time=0), Progress("training", 0, is_compiling=True)
    for now in (1, 2, 15, 16):
        view.show(now, progress, format_notes(progress, None))
    assert capsys.readouterr().err == "training: 0%, compiling kernels (first use only)\n" * 2


def test_a_long_title_is_shortened_before_the_time_left():
    line = format_bar(Progress("策" * 100, 0.5), ", about 0:01:00 left", 60)
    assert line.endswith("50%, about 0:01:00 left")
    assert len(line) + line.count("策") <= 60  # This character takes two columns.


def test_progress_is_weighted_by_cost_and_compilation_blocks_nest(tmp_path):
    directory, costs = ProgressDirectory(tmp_path), {"long": 3, "short": 1}
    (tmp_path / "long.killed.compiling").touch()
    with directory.report_job("long") as report_fraction:
        report_fraction(0.5)
        assert directory.read_progress("", costs) == ("", 0.375, False)
        with report_compilation():
            with report_compilation():
                pass
            assert directory.is_compiling()
    with report_compilation():  # No job is running.
        assert directory.read_progress("", costs) == ("", 0.75, False)


def test_only_torchs_cuda_notice_is_hidden(monkeypatch):
    logger = logging.getLogger("torch.utils.cpp_extension")
    monkeypatch.setattr(logger, "filters", [])
    monkeypatch.setattr(process.gc, "set_threshold", lambda threshold: None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    process.configure_process()
    messages = "No CUDA runtime is found, using CUDA_HOME='%s'", "The compiler is too old"
    records = [logging.makeLogRecord({"msg": message}) for message in messages]
    assert [bool(logger.filter(record)) for record in records] == [False, True]
