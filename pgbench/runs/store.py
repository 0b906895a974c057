"""A run's directory. docs/storage.md describes its files."""

import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
import safetensors.numpy
from filelock import FileLock, Timeout

from pgbench.environments.spaces import Array
from pgbench.runs import checkpoints
from pgbench.runs.loading import read_manifest, verify_run_files
from pgbench.runs.provenance import merge_provenances
from pgbench.runs.records import Checkpoint, Outcome, Provenance
from pgbench.runs.spec import RunSpec
from pgbench.utils import files

type Tables = dict[str, dict[str, Array]]
"""Columns by name, for each table by name."""
FILE_METADATA = {"format": str(files.FORMAT_VERSION)}


class RunDirectory:
    def __init__(self, root: Path, run: RunSpec) -> None:
        self.run = run
        name = f"seed{run.seed}-{run.identity}"
        self.path = root / "runs" / files.slugify(run.task) / run.algorithm / name
        self.manifest = self.path / "manifest.json"
        self.checkpoint = self.path / checkpoints.FILE_NAME

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other command is training this run."""
        lock = FileLock(self.path / ".lock")
        try:
            acquired_lock = lock.acquire(timeout=1)
        except Timeout:
            print(f"pgbench: waiting for another command to train {self.run}", file=sys.stderr)
            acquired_lock = lock.acquire()
        with acquired_lock:
            for partial_file in self.path.glob(".[!.]*.part"):  # Left by a killed command.
                partial_file.unlink()
            yield

    @property
    def is_done(self) -> bool:
        """A failed run is not done, so the next command retries it. A damaged run is an error."""
        if not self.manifest.exists():
            return False
        if (manifest := read_manifest(self.path))["status"] == "failed":
            return False
        verify_run_files(self.path, manifest)
        return True

    def load_checkpoint(self) -> Checkpoint | None:
        return checkpoints.load_checkpoint(self.checkpoint) if self.checkpoint.exists() else None

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoints.save_checkpoint(self.checkpoint, checkpoint)

    def write_results(
        self,
        outcome: Outcome,
        provenances: Sequence[Provenance],
        tables: Tables,
        policy: dict[str, Array],
    ) -> None:
        for stale_path in (self.manifest, *self.path.glob(".mirrored-*")):
            stale_path.unlink(missing_ok=True)
        run = self.run
        record = {"identity": run.identity, **run.key, **outcome, "revision": run.revision}
        record |= {**run.code_hashes, **merge_provenances(provenances)}
        policy_file = safetensors.numpy.save(policy, FILE_METADATA)
        write_run(self.path, record, tables, {"policy.safetensors": policy_file})
        if outcome["status"] != "failed":
            self.checkpoint.unlink(missing_ok=True)


def write_run(
    run_directory: Path, record: Mapping[str, Any], tables: Tables, other_files: dict[str, bytes]
) -> None:
    """Write a run's files. The manifest comes last, because it says that the others exist."""
    contents = dict(other_files)
    for name, columns in tables.items():
        stream = pyarrow.BufferOutputStream()
        pyarrow.parquet.write_table(pyarrow.table(columns, metadata=FILE_METADATA), stream)
        contents[f"{name}.parquet"] = stream.getvalue().to_pybytes()
    for name, content in contents.items():
        files.write_atomically(run_directory / name, content)
    manifest = {
        **record,
        "ended": datetime.now(UTC).isoformat(timespec="seconds"),
        "crc32": {name: zlib.crc32(content) for name, content in contents.items()},
    }
    files.write_atomically(run_directory / "manifest.json", files.encode_json(manifest, indent=2))
