"""A checkpoint file: nested values as JSON, and the arrays among them as safetensors."""

import json
import zlib
from pathlib import Path
from typing import Any, cast

import safetensors.numpy

from pgbench.environments.spaces import Array
from pgbench.errors import InputError
from pgbench.runs.migration import migrate_record
from pgbench.runs.records import Checkpoint
from pgbench.utils import files

FILE_NAME = "checkpoint.safetensors"


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    arrays: dict[str, Array] = {}

    def encode_array(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array.copy(order="C")
        return {"array": name}

    text = json.dumps(checkpoint, default=encode_array)
    checksum = _compute_checksum(text, arrays)
    metadata = {"format": str(files.FORMAT_VERSION), "state": text, "crc32": checksum}
    files.write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["crc32"] != _compute_checksum(metadata["state"], arrays):
            raise ValueError("its checksum is wrong")
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); delete it to start that run again"
        ) from None

    def decode_array(values: dict[str, Any]) -> Any:
        # A plug-in may also use the key "array", but its value is never a string.
        return arrays[values["array"]] if isinstance(values.get("array"), str) else values

    state = json.loads(metadata["state"], object_hook=decode_array)
    return cast("Checkpoint", migrate_record(state))


def _compute_checksum(text: str, arrays: dict[str, Array]) -> str:
    checksum = zlib.crc32(text.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return str(checksum)
