"""The records that all log readers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgbench.errors import InputError

MAX_FILE_BYTES = 500_000_000
MAX_STEPS = 10**12

type Column = NDArray[Any]


class RowKind(StrEnum):
    """What a log's rows are known to be. Each row is stored as one return at one step."""

    RETURNS = "returns"
    TRAINING_MEANS = "mean training returns"
    EVALUATIONS = "evaluation returns"


class ReadOptions(NamedTuple):
    """The task's episode length limit, and the headings that the user selected."""

    time_limit: int
    step_column: str | None = None
    return_column: str | None = None
    seed_column: str | None = None

    def reject_columns(self, source: Path, *roles: str) -> None:
        """Raise InputError if a column is selected for one of `roles`, which `source` lacks."""
        for role in roles:
            if getattr(self, f"{role}_column") is not None:
                raise InputError(f"--{role}-column does not apply to {source}")


class Curve(NamedTuple):
    """Returns in step order. `lengths` is None if the log has no episode lengths."""

    steps: Column
    returns: Column
    lengths: Column | None


@dataclass(frozen=True)
class LoggedRun:
    """One run as another tool logged it."""

    source: Path
    format: str
    curve: Curve
    row_kind: RowKind = RowKind.RETURNS
    seed: int | None = None
    name: str | None = None
    """The run's name within a file that has a column per run."""
    tasks: frozenset[str] = frozenset()
    hyperparameters: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.source) if self.name is None else f"{self.name!r} in {self.source}"


def make_curve(steps: Column, returns: Column, lengths: Column | None) -> Curve:
    """Validate the rows and sort them by step, keeping the order of rows with equal steps."""
    if not steps.max() > 0:
        raise InputError("no episode ends after step 0")
    if not np.isfinite(returns).all():
        raise InputError(f"the return at step {steps[~np.isfinite(returns)][0]:,} is not finite")
    if steps.min() < 0 or steps.max() > MAX_STEPS:
        raise InputError(f"a step is outside the range from 0 to {MAX_STEPS:,}")
    order = slice(None) if is_sorted(steps) else np.argsort(steps, kind="stable")
    return Curve(
        steps[order].astype(np.int64, copy=False),
        returns[order].astype(np.float64, copy=False),
        None if lengths is None else lengths[order],
    )


def is_sorted(values: Column) -> bool:
    """Return whether `values` never decreases."""
    return bool((values[1:] >= values[:-1]).all())


def check_size(path: Path, byte_count: int | None = None) -> None:
    """Raise InputError if `byte_count`, by default the size of `path`, exceeds the limit."""
    if (path.stat().st_size if byte_count is None else byte_count) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
