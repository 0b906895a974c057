"""python -m pgbench verify: checks that this installation reproduces a published run.

A whole run is repeatable only with the same rounding, because training amplifies the last bits. So
the default check has two steps that hold on any machine. The algorithm's golden runs must have
their recorded values, which shows that it behaves as the published revision does. Then the start of
the published run is retrained, which shows that the task and the settings give its numbers.
"""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.errors import InputError, make_unknown_name_error
from pgbench.experiments import published
from pgbench.experiments.summaries import Record
from pgbench.runs.provenance import get_provenance
from pgbench.runs.score_window import DEFAULT_WINDOW, ScoreWindow
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.runs.summary import summarize_run
from pgbench.utils.progress_display import display_job
lazy from pgbench.compilation.errors import print_uncompiled_reason
lazy from pgbench.training.loop import TrainingLoop
lazy from pgbench.training.packs import store_run
lazy from pgbench.verification import golden

EXACT_FIELDS = ("status", "spent", "final_score", "final_length", "curves", "diagnostics")
FIRST_UPDATE_TOLERANCE = 0.01
SEED_STD_MULTIPLE = 5
TOLERANCE_FLOORS = {
    "return": (0.2, 0.0),
    "log KL": (0.0, math.log(1.5)),
    "entropy": (0.05, 0.05),
    "search_std": (0.05, 0.0),
}
"""The relative and absolute tolerance of each quantity, added to the spread of the seeds."""
KL_ROUNDING_ERROR = 1e-6


class Comparison(NamedTuple):
    quantity: str
    actual: float
    expected: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        return abs(self.actual - self.expected) <= self.tolerance

    def __str__(self) -> str:
        return (
            f"  {self.quantity}: {self.actual:.4g} here, {self.expected:.4g} ± "
            f"{self.tolerance:.2g} published{'' if self.agrees else ': DIFFERS'}"
        )


def verify_run(
    experiment_name: str, method: str | None, task: str | None, seed: int | None, whole_run: bool
) -> bool:
    """Check one published run, print the comparison, and return whether it agrees."""
    experiment = published.load_published_experiment(experiment_name)
    records = {
        (label, run): record
        for label, run in experiment.runs
        if (record := published.get_record(run, [experiment_name]))
    }
    if not records:
        raise InputError(f"no run of {experiment_name} is published")
    method = _select(f"method of {experiment_name}", method, [label for label, _ in records])
    runs = [run for label, run in records if label == method]
    task = _select(f"task of {experiment_name}", task, [run.task for run in runs])
    runs_by_seed = {run.seed: run for run in runs if run.task == task}
    run = runs_by_seed[_select(f"seed of {experiment_name}", seed, [*runs_by_seed])]
    expected = records[method, run]

    print(f"Verifying {method} on {task}, seed {run.seed}, of commit {expected['commit']}")
    if whole_run:
        agrees = check_whole_run(run, expected, experiment.score_window)
    else:
        seed_records = [records[method, other] for other in runs_by_seed.values()]
        agrees = check_golden_runs(run.algorithm) and check_start(run, expected, seed_records)
    print("Verified." if agrees else "NOT verified.")
    return agrees


def _select[T: (str, int)](kind: str, requested: T | None, available: list[T]) -> T:
    """Return `requested` if it is available, or by default the first value."""
    if requested is not None and requested not in available:
        raise make_unknown_name_error(f"published {kind}", str(requested), map(str, available))
    return available[0] if requested is None else requested


def check_golden_runs(algorithm: str) -> bool:
    cases = {n: case for n, case in golden.load_cases().items() if case["algorithm"] == algorithm}
    if not cases:
        raise InputError(f"{algorithm} has no golden run; record them with `make golden`")
    for name, case in cases.items():
        actual = golden.train_case(case, "uncompiled")
        if differences := golden.find_differences(actual, case["uncompiled"]):
            print(f"The golden run {name!r} differs from its record:", *differences[:4], sep="\n  ")
            return False
    print(f"The {len(cases)} golden runs of {algorithm} have their recorded values.")
    return True


def check_start(run: RunSpec, expected: Record, seed_records: Sequence[Record]) -> bool:
    """Retrain the first updates of `run` and, unless they match, its first logged interval."""
    if first_updates := expected.get("first_updates"):
        actual = retrain(run, "updates", len(first_updates))
        if _are_updates_close(actual["first_updates"], first_updates):
            print(f"Its first {len(first_updates)} updates match to {FIRST_UPDATE_TOLERANCE:.0%}.")
            return True
    bin_index, bin_count = _find_first_bin(expected)
    amount = -(-run.budget.amount * (bin_index + 1) // bin_count)
    actual = retrain(run, run.budget.unit, amount)
    comparisons = compare_start(actual, expected, seed_records)
    print(f"Means over its first {amount:,} {run.budget.unit}:", *comparisons, sep="\n")
    return actual["status"] != "failed" and all(c.agrees for c in comparisons)


def _are_updates_close(actual_rows: list[Record], expected_rows: list[Record]) -> bool:
    actual, expected = (
        np.array([[row.get(name) for name in expected_rows[0]] for row in rows], float)
        for rows in (actual_rows, expected_rows)
    )
    return actual.shape == expected.shape and np.allclose(
        actual, expected, FIRST_UPDATE_TOLERANCE, KL_ROUNDING_ERROR, equal_nan=True
    )


def _find_first_bin(summary: Record) -> tuple[int, int]:
    """Return the index of the first diagnostics bin that has an update, and the number of bins."""
    values = next(iter(summary["diagnostics"].values()))
    return next(index for index, value in enumerate(values) if value is not None), len(values)


def compare_start(
    actual: Record, expected: Record, seed_records: Sequence[Record]
) -> list[Comparison]:
    """Compare two summaries over the first diagnostics bin, within the spread of the seeds."""
    bin_index, bin_count = _find_first_bin(expected)

    def get_quantities(summary: Record) -> dict[str, float]:
        curve = summary["curves"][summary["budget"]["unit"]]["values"]
        returns = [x for x in curve[: len(curve) * (bin_index + 1) // bin_count] if x is not None]
        values = {name: bins[bin_index] for name, bins in summary["diagnostics"].items()}
        values["return"] = sum(returns) / len(returns) if returns else None
        if values.get("kl") is not None:
            values["log KL"] = math.log(max(values["kl"], 0) + KL_ROUNDING_ERROR)
        return {name: values[name] for name in TOLERANCE_FLOORS if values.get(name) is not None}

    actual_values, seed_values = get_quantities(actual), list(map(get_quantities, seed_records))
    comparisons = []
    for name, value in get_quantities(expected).items():
        samples = [values[name] for values in seed_values if name in values]
        spread = SEED_STD_MULTIPLE * float(np.std(samples, ddof=1)) if len(samples) > 1 else 0
        relative, absolute = TOLERANCE_FLOORS[name]
        tolerance = spread + relative * abs(value) + absolute
        comparisons.append(Comparison(name, actual_values.get(name, math.nan), value, tolerance))
    return comparisons


def check_whole_run(run: RunSpec, expected: Record, window: ScoreWindow) -> bool:
    actual = retrain(run, *run.budget, window)
    print(f"Final score: {actual['final_score']} here, {expected['final_score']} published")
    if not (unequal_fields := [name for name in EXACT_FIELDS if actual[name] != expected[name]]):
        print("The score, the curves and the diagnostics are identical.")
        return True
    print(f"These differ: {', '.join(unequal_fields)}.")
    expected_conditions = _get_rounding_conditions(expected)
    for name, value in _get_rounding_conditions(actual).items():
        if value != expected_conditions.get(name):
            print(f"An exact match may need {name} {expected_conditions.get(name)}, not {value}.")
    return False


def _get_rounding_conditions(summary: Record) -> Record:
    """Return all that can change a run's last bits."""
    versions = {name: version for name, version in summary["versions"].items() if name != "pgbench"}
    compiler = summary["compiler"] if summary["compiled"] else None
    return {"the CPU": summary["cpu"], "the compiler": compiler} | versions


def retrain(run: RunSpec, unit: str, amount: int, window: ScoreWindow = DEFAULT_WINDOW) -> Record:
    """Train `run` from its seed until it has spent `amount` of `unit`, and summarize it."""
    if run.should_compile:
        try:
            return _train_until(run, unit, amount, window, is_compiled=True)
        except CompilerUnavailableError as error:
            print_uncompiled_reason(str(error))
    return _train_until(run, unit, amount, window, is_compiled=False)


def _train_until(
    run: RunSpec, unit: str, amount: int, window: ScoreWindow, is_compiled: bool
) -> Record:
    with (
        display_job(str(run)) as show_progress,
        TrainingLoop([run], is_compiled) as loop,
        tempfile.TemporaryDirectory() as root,
    ):
        (trainer,) = loop.trainers
        while trainer.progress < 1 and trainer.metrics.spent[unit] < amount:
            loop.step()
            show_progress(trainer.metrics.spent[unit] / amount)
        if isinstance(trainer.error, CompilerUnavailableError):
            raise trainer.error
        directory = RunDirectory(Path(root), run)
        store_run(trainer, directory, [get_provenance()])
        return summarize_run(directory.path, window)
