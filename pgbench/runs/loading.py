"""Reads stored runs. pandas is imported on first use, so that `import pgbench` stays fast."""

import functools
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow.parquet

from pgbench.errors import InputError
from pgbench.runs.imported import find_short_runs
from pgbench.runs.migration import migrate_record
from pgbench.runs.records import Manifests
from pgbench.runs.user_labels import read_label
from pgbench.utils import files
lazy from pgbench.runs.labels import make_labels

TRIALS = ("smoke", "quick")
"""These targets keep their runs and reports in directories of their own."""
TUNING_DIRECTORY = "tuning"
"""`tune` keeps the runs of its searches in this subdirectory, which reports omit."""
REQUIRED_MANIFEST_KEYS = {"identity", "algorithm", "task", "seed", "settings", "status"}
type Directories = str | Path | Iterable[str | Path]


class DamagedRunError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing or damaged; delete its directory to train that run again"
        )


def find_trial_directories(results: Path) -> list[Path]:
    return [results / name for name in sorted(TRIALS) if (results / name / "summaries").exists()]


def find_runs(directories: Directories, trials: bool = True) -> Manifests:
    """Return every run that has ended, in or below `directories`. Copies of a run count once."""
    by_identity: dict[str, tuple[Path, dict[str, Any]]] = {}
    if isinstance(directories, str) or not isinstance(directories, Iterable):
        directories = [directories]
    for directory in directories:
        if not isinstance(directory, str | os.PathLike):
            raise InputError(
                f"expected a directory, but got {directory!r:.200}. A published run has no files, "
                "so only plot, compare and load_curves accept it"
            )
        root = Path(directory).expanduser()
        excluded = [] if trials else [*find_trial_directories(root), root / TUNING_DIRECTORY]
        for path in sorted(root.glob("**/manifest.json")):
            is_run = path.absolute().parent.name.startswith("seed")
            if is_run and not any(map(path.is_relative_to, excluded)):
                manifest = read_manifest(path.parent)
                if label := read_label(path.parent):
                    manifest["user_label"] = label
                if manifest["status"] != "failed" or manifest["identity"] not in by_identity:
                    by_identity[manifest["identity"]] = path.parent, manifest
    return dict(by_identity.values())


def find_finished_runs(directories: Directories) -> Manifests:
    runs = {path: run for path, run in find_runs(directories).items() if run["status"] != "failed"}
    if not runs:
        raise InputError(f"there is no finished run below {directories}")
    return runs


def read_manifest(run_directory: Path) -> dict[str, Any]:
    path = run_directory / "manifest.json"
    manifest = files.read_json(path)
    if not manifest.keys() >= REQUIRED_MANIFEST_KEYS:
        raise DamagedRunError(path)
    return migrate_record(manifest)


def read_verified_file(run_directory: Path, name: str, manifest: dict[str, Any]) -> bytes:
    """Return one of a run's files, if it has the checksum that `manifest` records."""
    return _read_with_checksum(run_directory / name, manifest.get("crc32", {}).get(name))


def verify_run_files(run_directory: Path, manifest: dict[str, Any]) -> None:
    """Raise DamagedRunError if a file that `manifest` lists is missing or has changed."""
    for name, checksum in manifest.get("crc32", {}).items():
        if not (path := run_directory / name).is_file():
            raise DamagedRunError(path)
        _verify_file(path, checksum, path.stat().st_mtime_ns)


@functools.cache
def _verify_file(path: Path, checksum: int, modification_time: int) -> None:
    """Cached, because planning asks about each run several times."""
    _read_with_checksum(path, checksum)


def _read_with_checksum(path: Path, checksum: int | None) -> bytes:
    if not path.exists():
        raise DamagedRunError(path)
    content = path.read_bytes()
    if checksum not in (None, zlib.crc32(content)):
        raise DamagedRunError(path)
    return content


def read_table(run_directory: Path, name: str, manifest: dict[str, Any]) -> pd.DataFrame:
    reader = pyarrow.BufferReader(read_verified_file(run_directory, f"{name}.parquet", manifest))
    try:
        table = pyarrow.parquet.ParquetFile(reader).read(use_threads=False)
    except OSError, ValueError:
        raise DamagedRunError(run_directory / f"{name}.parquet") from None
    return table.to_pandas(use_threads=False)


def load_episodes(runs: Directories) -> pd.DataFrame:
    """Return one row per episode of every finished run below the directory or directories `runs`.

    The columns are algorithm, task, seed, step, episode_return and episode_length; then `run`, the
    run's identity; `status`; `method`, which distinguishes one algorithm's settings, budgets and
    code; and `imported`. The status is finished, diverged, or incomplete for an imported seed that
    ends before its method's other seeds below `runs`.
    """
    return _load_table(runs, "episodes").drop(columns="update")


def load_updates(runs: Directories) -> pd.DataFrame:
    """Like `load_episodes`, with one row per update: the budget spent so far, kl, entropy, …"""
    return _load_table(runs, "updates")


def load_evaluations(runs: Directories) -> pd.DataFrame:
    """Like `load_episodes`, with one row per episode of the evaluations during training."""
    return _load_table(runs, "evaluations")


def _load_table(directories: Directories, name: str) -> pd.DataFrame:
    manifests_by_path = {
        path: manifest
        for path, manifest in find_finished_runs(directories).items()
        if name != "evaluations" or manifest["settings"].get("evaluation_interval")
    }
    if not manifests_by_path:
        raise InputError(f"no run below {directories} has the setting evaluation_interval")
    manifests = list(manifests_by_path.values())
    runs = pd.DataFrame(manifests).rename(columns={"identity": "run"})
    runs = runs.assign(method=make_labels(manifests), imported=["imported" in m for m in manifests])
    short_runs = find_short_runs(manifests_by_path)
    runs.loc[[path in short_runs for path in manifests_by_path], "status"] = "incomplete"
    tables = [read_table(path, name, manifest) for path, manifest in manifests_by_path.items()]
    rows = pd.concat(tables, keys=runs.index).droplevel(1)
    leading, trailing = ["algorithm", "task", "seed"], ["run", "status", "method", "imported"]
    rows = rows.rename(columns={column: f"logged_{column}" for column in leading + trailing})
    table = runs[leading].join(rows, how="inner").join(runs[trailing])
    return table.sort_values(["algorithm", "task", "seed", "run"], kind="stable", ignore_index=True)
