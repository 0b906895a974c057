"""Read experiments' summary files. This module imports no pandas, so that planning can use it."""

from pathlib import Path

from pgbench.errors import InputError
from pgbench.experiments.outputs import add_implied_outputs
from pgbench.experiments.summaries import Record
from pgbench.runs.migration import migrate_record
from pgbench.utils import files

REQUIRED_KEYS = ("title", "tasks", "seeds", "budget", "methods", "runs", "random_policy", "trial")
STANDALONE_PATTERN = "runs.[0-9]*.*"
"""Matches the names of the summaries that `report` makes of runs that are in no experiment."""


def list_summary_paths(root: Path) -> list[Path]:
    """Return the summaries in `root` in the report's order: experiments, then standalone runs."""

    def get_sort_key(path: Path) -> tuple[bool, int, str]:
        is_standalone = path.match(STANDALONE_PATTERN)
        # A budget with fewer digits is smaller.
        return is_standalone, len(path.stem.split(".")[1]) if is_standalone else 0, path.stem

    return sorted(root.glob("summaries/*.json"), key=get_sort_key)


def read_summary(path: Path) -> Record:
    summary = files.read_json(path)
    for key in REQUIRED_KEYS:
        if key not in summary:
            raise InputError(f"{path} is damaged: it lacks {key!r}")
    return migrate_record(summary)


def list_outputs(summary: Record) -> list[str]:
    """Return the names of the figures and tables of `summary`, in the report's order."""
    return add_implied_outputs(
        summary["show"],
        has_claims=bool(summary["claims"]),
        has_random_policy=bool(summary["random_policy"]),
        has_published_scores=any("published_score" in run for run in summary["runs"]),
    )
