"""The label that `train --label` gives a run. It is stored apart from the run's identity."""

from pathlib import Path

from pgbench.errors import InputError
from pgbench.utils import files

FILE_NAME = "label.json"
MAX_LABEL_LENGTH = 200


def parse_label(text: str) -> str:
    label = text.strip()
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()):
        raise InputError(f"--label: give one line of 1 to {MAX_LABEL_LENGTH} printable characters")
    return label


def write_label(run_directory: Path, label: str) -> None:
    files.write_atomically(run_directory / FILE_NAME, files.encode_json({"label": label}))


def read_label(run_directory: Path) -> str | None:
    path = run_directory / FILE_NAME
    return files.read_json(path).get("label") if path.exists() else None
