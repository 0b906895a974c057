"""Storage of imported runs, and the checks against the runs that are already stored."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pgbench.errors import InputError
from pgbench.importers.hyperparameters import find_difference
from pgbench.importers.logged_run import LoggedRun
from pgbench.runs.loading import find_runs, read_table
from pgbench.runs.spec import UNITS
from pgbench.runs.store import write_run
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest


def store_runs(
    runs: Mapping[int, LoggedRun], label: str, task: str, output_directory: Path
) -> list[Path]:
    """Store `runs`, which are by seed, and return their directories. Every check comes first."""
    method_directory = (
        output_directory / "runs" / files.slugify(task) / f"imported-{files.slugify(label)}"
    )
    identities = {seed: compute_digest("imported", label, task, seed) for seed in runs}
    directories = {seed: method_directory / f"seed{seed}-{identities[seed]}" for seed in runs}
    for seed, run in runs.items():
        _check_extends_stored_run(directories[seed], run)
    _check_other_seeds(method_directory, label, runs)
    for seed, run in runs.items():
        key = {"identity": identities[seed], "algorithm": label, "task": task, "seed": seed}
        _write_imported_run(directories[seed], key, run)
    return list(directories.values())


def _check_extends_stored_run(run_directory: Path, run: LoggedRun) -> None:
    """Allow a log that has grown since its import, but no other data, to replace a stored run."""
    for manifest in find_runs(run_directory).values():
        stored = read_table(run_directory, "episodes", manifest)
        if not (
            np.array_equal(stored["step"], run.curve.steps[: len(stored)])
            and np.array_equal(stored["episode_return"], run.curve.returns[: len(stored)])
        ):
            raise InputError(
                f"seed {manifest['seed']} of {manifest['algorithm']!r} was imported with other "
                f"returns than {run} has; change --seed or --label, or delete {run_directory}"
            )


def _check_other_seeds(method_directory: Path, label: str, runs: Mapping[int, LoggedRun]) -> None:
    """Reject a run that is stored under another seed, or has other hyperparameters than those."""
    by_size = {(len(run.curve.steps), run.curve.steps[-1]): run for run in runs.values()}
    configs = {str(run): _hash_hyperparameters(run) for run in runs.values()}
    for run_directory, manifest in find_runs(method_directory).items():
        if manifest["seed"] in runs:
            continue
        if run := by_size.get((manifest["spent"]["episodes"], manifest["spent"]["steps"])):
            stored = read_table(run_directory, "episodes", manifest)
            if np.array_equal(stored["episode_return"], run.curve.returns):
                raise InputError(f"{run} is already imported, as seed {manifest['seed']}")
        if manifest["algorithm"] == label:
            digests = manifest["imported"].get("hyperparameter_digests", {})
            configs[f"the imported seed {manifest['seed']} of {label!r}"] = digests
    if difference := find_difference(configs):
        name, first, second = difference
        raise InputError(f"{first} and {second} differ in {name!r}; use another --label")


def _hash_hyperparameters(run: LoggedRun) -> dict[str, str]:
    """Return a digest of each value, because manifests are shared and values may be private."""
    return {name: compute_digest(value) for name, value in run.hyperparameters.items()}


def _write_imported_run(run_directory: Path, key: dict[str, object], run: LoggedRun) -> None:
    steps, returns, lengths = run.curve
    first_step, last_step = int(steps[0]), int(steps[-1])
    largest_gap = int(np.diff(steps).max(initial=first_step))
    manifest = key | {
        "budget": {"unit": "steps", "amount": last_step},
        "settings": {},
        "status": "finished",
        "cause": None,
        "spent": {"steps": last_step, "episodes": len(steps), "updates": 0},
        "seconds": {},
        "imported": {
            "format": run.format,
            # Training went past the last row, because unfinished episodes are not logged.
            "reach": last_step + min(max(largest_gap, last_step // 50), last_step // 10),
            "first": first_step,
            "rows": str(run.row_kind),
            "hyperparameter_digests": _hash_hyperparameters(run),
        },
    }
    tables = {
        "episodes": {
            "update": np.zeros(len(steps), np.int64),
            "step": steps,
            "episode_return": returns,
            "episode_length": np.full(len(steps), np.nan) if lengths is None else lengths,
        },
        "updates": dict.fromkeys(UNITS, steps[:0]),
    }
    (run_directory / "manifest.json").unlink(missing_ok=True)
    write_run(run_directory, manifest, tables, {})
