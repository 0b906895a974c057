"""The evaluations.npz file of Stable-Baselines3's EvalCallback."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from pgbench.errors import InputError, prefix_errors
from pgbench.importers.csv_reader import format_headings
from pgbench.importers.logged_run import (
    Column,
    LoggedRun,
    ReadOptions,
    RowKind,
    check_size,
    is_sorted,
    make_curve,
)

ARRAY_NAMES = ("timesteps", "results", "ep_lengths")


def read_evaluation_run(path: Path, options: ReadOptions) -> LoggedRun:
    """Return a run with one row per evaluation episode, at the training step of its evaluation."""
    options.reject_columns(path, "step", "return", "seed")
    arrays = _load_arrays(path)
    steps, returns, lengths = arrays["timesteps"], arrays["results"], arrays.get("ep_lengths")
    with prefix_errors(path):
        if (
            any(values.dtype.kind not in "fiu" for values in arrays.values())
            or steps.ndim != 1
            or returns.shape[:1] != steps.shape
            or (lengths is not None and lengths.shape != returns.shape)
            or not returns.size
            or not (steps % 1 == 0).all()
        ):
            raise InputError("expected whole-number timesteps, with one row of results for each")
        if not is_sorted(steps):
            raise InputError("the timesteps start again, so the file holds several runs")
        curve = make_curve(
            steps.repeat(returns.size // steps.size),
            returns.ravel(),
            None if lengths is None else lengths.ravel(),
        )
    return LoggedRun(path, "Stable-Baselines3's evaluations.npz", curve, RowKind.EVALUATIONS)


def _load_arrays(path: Path) -> dict[str, Column]:
    try:
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not an .npz file: {error}") from None
    check_size(path, byte_count)
    try:
        with np.load(path, allow_pickle=False) as archive:
            stored_names = list(archive)
            arrays = {name: np.asarray(archive[name]) for name in ARRAY_NAMES if name in archive}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or holds pickled objects: {error}") from None
    if not {"timesteps", "results"} <= arrays.keys():
        raise InputError(
            f"{path} lacks the arrays timesteps and results; it has {format_headings(stored_names)}"
        )
    return arrays
