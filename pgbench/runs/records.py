"""The types of the records that are stored for a run. Their keys are part of the stored format."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

type Status = Literal["finished", "diverged", "failed"]
type Manifests = dict[Path, dict[str, Any]]
"""By run directory."""
EVALUATION_POSITIONS = {"steps": "step", "episodes": "training_episodes", "updates": "update"}
"""By budget unit, the column of evaluations.parquet with the amount that training had spent."""


class BudgetRecord(TypedDict):
    unit: str
    amount: int


class RunKey(TypedDict):
    """What a user asks for when training a run."""

    algorithm: str
    task: str
    seed: int
    budget: BudgetRecord
    settings: dict[str, Any]


class Outcome(TypedDict):
    status: Status
    cause: str | None
    """Why the run diverged or failed, or that no update of a finished run changed the policy."""
    compiled: bool
    uncompiled_reason: NotRequired[str]
    """Why a run that should have been compiled was not."""
    spent: dict[str, int]
    seconds: dict[str, float]
    cpu_seconds: float


class Provenance(TypedDict):
    """Where and with what a run was trained."""

    commit: str | None
    """With "-dirty" after uncommitted changes. None if it is unknown, as in an installed wheel."""
    versions: dict[str, str]
    cpu: str
    compiler: str | None


class Checkpoint(TypedDict):
    compiled: bool
    lane: dict[str, Any]
    """The state of the run's rollout buffer and environments."""
    learner: dict[str, Any]
    log: dict[str, Any]
    """The state of its `TrainingMetrics`."""
    provenances: list[Provenance]
