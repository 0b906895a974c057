"""Atomic file writes, and JSON that carries its format version."""

import hashlib
import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

from pgbench.errors import InputError

FORMAT_VERSION = 1


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def encode_json(record: dict[str, Any], indent: int | None = None) -> bytes:
    return json.dumps({"format": FORMAT_VERSION, **record}, indent=indent, allow_nan=False).encode()


def read_json(path: Path) -> dict[str, Any]:
    return parse_json(path.read_bytes(), path)


def parse_json(content: bytes, path: Path) -> dict[str, Any]:
    try:
        record = json.loads(content)
        version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not pgbench's: {error}") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this pgbench reads {FORMAT_VERSION}: upgrade it"
        )
    return record


def slugify(text: str) -> str:
    """Return `text` as a safe file name."""
    return re.sub(r"[^\w-]+", "_", text)[:80]


def hash_file(path: Path) -> bytes:
    """Return the SHA-256 of the file's content, in hexadecimal."""
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()
