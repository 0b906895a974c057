"""The SDK's local run directories, each with a transaction log that `wandb sync` replays.

`wandb sync` appends a log's rows to an existing W&B run, so two logs must not repeat a row.
"""

import json
import shutil
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
lazy from wandb.proto.wandb_internal_pb2 import Record  # type: ignore[attr-defined]

# A transaction log has LevelDB's log format, after a file header.
FILE_HEADER_SIZE = 7
BLOCK_SIZE = 32768
RECORD_HEADER = struct.Struct("<IHB")
"""The checksum, payload size and type of a record."""
ROW_COUNT_FILE = "pgbench-row-count"


@dataclass(frozen=True)
class TransactionLog:
    path: Path
    run_id: str
    project: str
    start_time: int
    config: dict[str, Any]

    @property
    def synced_marker_path(self) -> Path:
        """The file that makes `wandb sync` skip this log."""
        return self.path.with_suffix(".wandb.synced")

    @property
    def awaits_sync(self) -> bool:
        return self.path.parent.name.startswith("offline-") and not self.synced_marker_path.exists()


def find_logs(root: Path, run_id: str = "*", project: str | None = None) -> list[TransactionLog]:
    """Return the logs below the results directory `root` that match `run_id` and `project`."""
    paths = root.glob(f"wandb/*run-*-{run_id}*/run-{run_id}.wandb")
    return [log for log in map(_read_log, paths) if log and project in (None, log.project)]


def record_row_count(log_path: Path, row_count: int) -> None:
    """Record that the W&B run has `row_count` rows once it has received the log at `log_path`."""
    log_path.with_name(ROW_COUNT_FILE).write_text(str(row_count))


def count_delivered_rows(root: Path, run_id: str, project: str) -> int:
    """Return how many rows of the run `run_id` are known to have reached `project`."""
    logs = [log for log in find_logs(root, run_id, project) if not log.awaits_sync]
    paths = [log.path.with_name(ROW_COUNT_FILE) for log in logs]
    return max((int(path.read_text() or 0) for path in paths if path.exists()), default=0)


def supersede_logs(new_log_path: Path, run_id: str, project: str, is_delivered: bool) -> None:
    """Keep `wandb sync` from replaying the run's other logs, whose rows `new_log_path` repeats."""
    for log in find_logs(new_log_path.parents[2], run_id, project):
        if log.awaits_sync and log.path != new_log_path:
            if is_delivered:
                log.synced_marker_path.touch()
            else:
                shutil.rmtree(log.path.parent)


def _read_log(path: Path) -> TransactionLog | None:
    """Parse the first run record of the log at `path`. Return None if the log is truncated."""
    with suppress(FileNotFoundError, struct.error, DecodeError), path.open("rb") as file:
        block, offset = file.read(BLOCK_SIZE), FILE_HEADER_SIZE
        while offset < len(block):
            _, size, _ = RECORD_HEADER.unpack_from(block, offset)
            offset += RECORD_HEADER.size + size
            record = Record.FromString(block[offset - size : offset])
            if record.HasField("run"):
                run = record.run
                config = {item.key: json.loads(item.value_json) for item in run.config.update}
                return TransactionLog(path, run.run_id, run.project, run.start_time.seconds, config)
    return None
