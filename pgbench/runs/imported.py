"""Which imported seeds have their method's full length, and which stopped early."""

from collections import defaultdict
from pathlib import Path

from pgbench.runs.records import Manifests

FULL_LENGTH_FRACTION = 0.9
"""Two lengths are considered different if the shorter is below this fraction of the longer."""


def find_short_runs(runs: Manifests) -> set[Path]:
    """Return the directories of the imported `runs` that end before their method's other seeds."""
    return {
        directory
        for seeds in group_imported_runs(runs)
        for directory in seeds.keys() - select_full_length(seeds).keys()
    }


def group_imported_runs(runs: Manifests) -> list[Manifests]:
    """Return the seeds of each imported method on each task."""
    groups: dict[tuple[str, str], Manifests] = defaultdict(dict)
    for directory, run in runs.items():
        if "imported" in run:
            groups[run["algorithm"], run["task"]][directory] = run
    return list(groups.values())


def select_full_length(seeds: Manifests) -> Manifests:
    """Return the imported `seeds` that did not stop early.

    A log lacks the episodes that were running when training ended, so the logs of equally long
    runs end at different steps. `reach` is the last step to which a run may have continued. A log
    has full length if it may have continued past the end of the next longer such log.
    """
    by_length = sorted(seeds.items(), key=lambda item: -item[1]["budget"]["amount"])
    max_length = previous_length = by_length[0][1]["budget"]["amount"]
    full_length = {}
    for directory, run in by_length:
        length = run["budget"]["amount"]
        has_gap = length < previous_length and run["imported"]["reach"] <= previous_length
        if has_gap or length < FULL_LENGTH_FRACTION * max_length:
            break
        full_length[directory], previous_length = run, length
    return full_length
