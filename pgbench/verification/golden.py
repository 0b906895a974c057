"""Golden runs: three updates of every algorithm, compared with recorded values.

`make golden` runs this module. It checks every case, compiled and uncompiled, records the cases
of a new algorithm or revision, and then marks the source as verified. See docs/storage.md.
"""

import json
import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.errors import InputError
from pgbench.experiments.sweeps import merge_applicable_settings
from pgbench.runs import identity
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import Budget, RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.training.packs import train_pack
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY
from pgbench.utils.process import configure_process

GOLDEN_PATH = EXPERIMENTS_DIRECTORY / "golden.json"
TASKS = ("CartPole-v1", "Reacher-v5")
MODES = ("uncompiled", "compiled")
SMALL_SETTINGS = {"horizon": 128, "minibatch": 32, "epochs": 3}
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 1e-6
type Values = dict[str, list[float]]
"""Columns of numbers that describe a run, by name."""
type Case = dict[str, Any]
"""An algorithm, a task, settings, a revision, and the recorded `Values` of each mode."""


def load_cases() -> dict[str, Case]:
    return json.loads(GOLDEN_PATH.read_text(encoding="utf-8"))


def make_run_spec(case: Case, mode: str, **overrides: Any) -> RunSpec:
    overrides = case["settings"] | {"compile": mode == "compiled"} | overrides
    settings = resolve_settings(case["algorithm"], overrides)
    return RunSpec(case["algorithm"], case["task"], 0, Budget("updates", 3), settings)


def read_values(run_directory: Path) -> Values:
    """Return the run's logged columns, its episodes' totals and each weight tensor's L1 norm."""
    updates, episodes = (
        pd.read_parquet(run_directory / f"{name}.parquet") for name in ("updates", "episodes")
    )
    totals = episodes.groupby("update")[["episode_return", "episode_length"]].sum()
    weights = safetensors.numpy.load_file(run_directory / "policy.safetensors")
    columns = updates.to_dict("list") | totals.to_dict("list")
    columns |= {name: [np.abs(tensor).sum()] for name, tensor in sorted(weights.items())}
    return {
        str(name): [float(f"{value:.7g}") for value in column] for name, column in columns.items()
    }


def train_case(case: Case, mode: str, **overrides: Any) -> Values:
    run = make_run_spec(case, mode, **overrides)
    with tempfile.TemporaryDirectory() as directory:
        train_pack([run], Path(directory))
        run_directory = RunDirectory(Path(directory), run)
        manifest = json.loads(run_directory.manifest.read_bytes())
        if mode == "compiled" and not manifest["compiled"]:
            raise InputError("the compiled golden runs need a working C++ compiler")
        return read_values(run_directory.path)


def find_differences(actual: Values, expected: Values) -> list[str]:
    """Describe each recorded column that is missing, or differs by more than rounding."""

    def is_close(name: str) -> bool:
        scale = max((abs(value) for value in expected[name] if math.isfinite(value)), default=0)
        tolerance = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * scale
        return len(actual.get(name, ())) == len(expected[name]) and np.allclose(
            actual[name], expected[name], rtol=0, atol=tolerance, equal_nan=True
        )

    return [
        f"{name} is {actual.get(name)}, expected {expected[name]}"
        for name in expected
        if not is_close(name)
    ]


def create_missing_cases(cases: dict[str, Case]) -> dict[str, Case]:
    """Return a case on each compatible task for the algorithms that have no case yet."""
    new_cases = {}
    for algorithm in sorted(ALGORITHMS.keys() - {case["algorithm"] for case in cases.values()}):
        settings = merge_applicable_settings(algorithm, SMALL_SETTINGS, {})
        for task in TASKS:
            try:
                check_compatibility(algorithm, task, resolve_settings(algorithm, settings))
            except InputError:
                continue
            case = {"algorithm": algorithm, "task": task, "settings": settings}
            new_cases[f"{algorithm} on {task}"] = case
    return new_cases


def check_case(case: Case) -> tuple[Case, list[str]]:
    """Return the case, recorded anew if its algorithm's revision rose, and its differences."""
    revision = ALGORITHMS[case["algorithm"]].revision
    actual = {mode: train_case(case, mode) for mode in MODES}
    if revision > case.get("revision", 0):
        return case | {"revision": revision} | actual, []
    return case, [
        f"{mode}: {difference}"
        for mode in MODES
        for difference in find_differences(actual[mode], case[mode])
    ]


def write_cases(cases: dict[str, Case]) -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
    GOLDEN_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main() -> None:
    cases, failure_count = load_cases(), 0
    cases |= create_missing_cases(cases)
    with ProcessPoolExecutor(initializer=configure_process) as pool:
        results = pool.map(check_case, list(cases.values()))
        for name, (case, differences) in zip(list(cases), results, strict=True):
            cases[name] = case
            failure_count += bool(differences)
            print(f"{name}: {'FAILED' if differences else 'passed'}", *differences, sep="\n  ")
    print(f"{len(cases) - failure_count} passed, {failure_count} failed")
    if failure_count:
        sys.exit("If the change of behavior is intended, raise those algorithms' `revision`.")
    write_cases(cases)
    identity.mark_source_verified()


if __name__ == "__main__":
    main()
