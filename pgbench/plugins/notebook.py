"""Training from a notebook or a script, in a subprocess.

The subprocess imports users' modules again, so a run's identity describes the code that it ran.
"""

import codecs
import functools
import json
import locale
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pgbench.errors import InputError
from pgbench.plugins.notebook_export import export_definition
from pgbench.plugins.notebook_patches import check_modules_are_unpatched
from pgbench.utils.progress_display import COLUMNS_VARIABLE

RUN_DIRECTORIES_VARIABLE = "PGBENCH_FOLDERS_FILE"
"""The variable that names the file in which the train command lists its runs' directories."""


def train_in_subprocess(
    algorithm: str, task: Any, options: dict[str, Any], settings: dict[str, Any], out: Path
) -> list[Path]:
    """Run the train command with `options` and `settings`, and return its runs' directories."""

    def encode_value(value: Any) -> Any:
        if callable(value):
            return export_definition(value, out / "parts")
        if hasattr(value, "tolist"):
            return value.tolist()
        return list(value) if isinstance(value, range) else str(value)

    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    for name, value in settings.items():
        arguments.append(
            f"--set={name}={json.dumps(value, default=encode_value, ensure_ascii=False)}"
        )
    command = [
        sys.executable,
        "-m",
        "pgbench",
        "train",
        algorithm,
        encode_value(task),
        f"--out={out}",
    ]
    check_modules_are_unpatched(re.findall(r"(\w+(?:\.\w+)*):\w", " ".join([*command, *arguments])))
    with tempfile.TemporaryDirectory() as temporary_directory:
        list_path = Path(temporary_directory, "run_directories")
        variables = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PYTHONUNBUFFERED": "1",
            RUN_DIRECTORIES_VARIABLE: str(list_path),
        }
        if sys.stdout.isatty() or "ipykernel" in sys.modules:  # Both can redraw a line.
            variables[COLUMNS_VARIABLE] = str(shutil.get_terminal_size().columns)
        failure_cause = _run_and_forward_output([*command, *arguments], os.environ | variables)
        if failure_cause is not None:
            raise InputError(failure_cause.removeprefix("pgbench: "))
        return [Path(os.fsdecode(name)) for name in list_path.read_bytes().split(b"\0")]


def _run_and_forward_output(command: list[str], environment: dict[str, str]) -> str | None:
    """Print the output of `command`, which a notebook would hide. Return the cause of a failure."""
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
    ) as process:
        assert process.stdout
        chunks = iter(functools.partial(process.stdout.read, 65536), b"")
        cause, partial_line = "training was stopped", ""
        try:
            for text in codecs.iterdecode(chunks, locale.getpreferredencoding(), "replace"):
                print(text, end="", flush=True)
                *lines, partial_line = (partial_line + text).split("\n")
                partial_line = _remove_overwritten_text(partial_line)
                for line in map(_remove_overwritten_text, lines):
                    cause = cause if ": failed after " in cause else line.strip()
        except KeyboardInterrupt:
            process.terminate()
            raise
    return cause if process.returncode else None


def _remove_overwritten_text(line: str) -> str:
    """Return what follows the last carriage return, with which the progress bar is redrawn."""
    return line.rpartition("\r")[2]
