"""Measurements: small tables that no training log holds.

Each kind is a module with `measure_run(run, repeats)`, which returns the rows of one seed. This
file has what planning needs to know about them, and imports no torch.
"""

import dataclasses
import importlib
import json
from typing import Any, NamedTuple

from pgbench.compilation.errors import CompilerUnavailableError
from pgbench.utils import files
lazy from pgbench.runs.identity import hash_measurement_code
lazy from pgbench.runs.spec import RunSpec
lazy from pgbench.utils.hashing import compute_digest

Rows = list[dict[str, Any]]


class MeasurementError(Exception):
    """The environment or the update failed during a measurement."""


class MeasurementKind(NamedTuple):
    quantities: tuple[str, ...]
    """Columns that a claim can name as its measure."""
    labels: tuple[str, ...] = ()
    """The labels that its rows can have, besides that of the run's method."""
    algorithm: str | None = None
    task: str | None = None
    """The only task that it works on."""


BEST_DETERMINISTIC = "best deterministic"
ESTIMATORS = ("REINFORCE", "with a baseline", "all-actions, exact q", "all-actions, learned q")
SAMPLERS = ("single path", "single path, centred", "vine")

MEASUREMENT_KINDS = {
    "first_update": MeasurementKind(
        ("KL at the update", "peak position", "excess over E[rA]"), algorithm="ppo"
    ),
    "vine_variance": MeasurementKind(("log10 variance",), SAMPLERS, algorithm="trpo-vine"),
    "rock_paper_scissors": MeasurementKind(
        ("return", "distance from uniform"),
        (BEST_DETERMINISTIC,),
        task="pgbench/RockPaperScissors-v0",
    ),
    "grid_world": MeasurementKind(
        ("return", "P(east) in grey cells"), (BEST_DETERMINISTIC,), task="pgbench/DeadlyGrid-v0"
    ),
    "gradient_theorem": MeasurementKind(
        ("relative error", "log10 variance"),
        ("finite differences", *ESTIMATORS),
        task="pgbench/ShortCorridor-v0",
    ),
}


class Measurement(NamedTuple):
    kind: str
    runs: list[RunSpec]
    """The seeds of one method on one task."""
    repeats: int

    @property
    def key(self) -> dict[str, Any]:
        return {"kind": self.kind, "runs": [run.key for run in self.runs], "repeats": self.repeats}

    @property
    def name(self) -> str:
        """A name that changes with anything that could change the rows."""
        return self.format_name([run.identity for run in self.runs])

    def format_name(self, identities: list[str]) -> str:
        """Return the name that the measurement has if its runs have these `identities`."""
        inputs = identities, self.repeats, hash_measurement_code()
        return f"{self.kind}-{files.slugify(self.runs[0].task)}-{compute_digest(*inputs)}"

    def compute_rows(self) -> Rows:
        module = importlib.import_module(f"{__name__}.{self.kind}")
        rows = []
        for run in self.runs:
            try:
                run_rows = module.measure_run(run, self.repeats)
            except CompilerUnavailableError:
                settings = run.settings.model_copy(update={"compile": False})
                uncompiled_run = dataclasses.replace(run, settings=settings)
                run_rows = module.measure_run(uncompiled_run, self.repeats)
            try:
                json.dumps(run_rows, allow_nan=False)
            except ValueError:
                raise MeasurementError(f"{run} gave NaN or infinite values") from None
            rows += [{"task": run.task, "seed": run.seed} | row for row in run_rows]
        return rows
