"""A source's claim and its decision rule, which reporting/decisions.py applies."""

from collections.abc import Collection
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StrictFloat, field_validator, model_validator

from pgbench.environments.task_names import split_task_list
from pgbench.environments.tasks import normalize_task_name
from pgbench.errors import InputError, make_unknown_name_error
from pgbench.utils.validation import Float, PositiveFloat, PositiveInt, StrictModel

RULES = ("above", "below", "similar")
NORMALIZED_MEASURES = ("normalised score", "mean normalised score", "largest fall")
RUN_MEASURES = (
    "return",
    *NORMALIZED_MEASURES,
    "forward speed",
    "largest KL",
    "ms per update",
    "update µs per step",
)
LOCOMOTION_TASKS = (
    "HalfCheetah-v5",
    "Hopper-v5",
    "Swimmer-v5",
    "Walker2d-v5",
    "pgbench/TrpoHopper-v0",
    "pgbench/TrpoSwimmer-v0",
    "pgbench/TrpoWalker-v0",
)


def _parse_labels(value: object) -> object:
    """Wrap a single label in a list. It is not split, because labels may contain commas."""
    return [value] if isinstance(value, str) else value


def _parse_tasks(value: object) -> list[str]:
    return [normalize_task_name(str(task)) for task in split_task_list(value)]


Labels = Annotated[list[str], BeforeValidator(_parse_labels), Field(min_length=1)]


class Claim(StrictModel):
    says: str
    source: str
    paper: str = Field("", coerce_numbers_to_str=True)
    """The source's value or ordering."""
    of: Labels
    measure: str = "normalised score"
    above: StrictFloat | Labels | None = None
    below: StrictFloat | Labels | None = None
    similar: StrictFloat | Labels | None = None
    within: PositiveFloat = 0.15
    by: Float = 0.0
    """The required margin for `above` or `below`. A negative margin is a tolerance."""
    effect_size: PositiveFloat | None = None
    """The size of the source's effect, in the measure's unit and in the direction of the rule."""
    tasks: Annotated[list[str], BeforeValidator(_parse_tasks)] = []
    """By default, all tasks of the experiment."""
    on_tasks: PositiveInt | None = None
    """The number of tasks on which the claim must hold. By default, their mean is tested."""
    at: PositiveInt | None = None
    """The point of the budget at which the return is read from the learning curve."""

    @field_validator(*RULES, mode="before")
    @classmethod
    def _reject_empty_list(cls, value: object) -> object:
        """Pydantic would otherwise report only that an empty list is not a number."""
        if value == []:
            raise ValueError("the list is empty; give at least one value")
        return value

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if sum(getattr(self, rule) is not None for rule in RULES) != 1:
            raise ValueError("give exactly one of above, below and similar")
        explicit_keys = self.model_fields_set
        if "within" in explicit_keys and self.similar is None:
            raise ValueError("within requires similar")
        if (
            self.similar is not None
            and "within" not in explicit_keys
            and self.measure not in NORMALIZED_MEASURES
        ):
            raise ValueError(f"similar requires within for the measure {self.measure!r}")
        if "by" in explicit_keys and self.similar is not None:
            raise ValueError("by requires above or below")
        if self.effect_size and (self.similar is not None or self.by):
            raise ValueError("effect_size requires above or below, without by")
        if self.at and self.measure != "return":
            raise ValueError("at requires the measure return")
        return self

    @property
    def labels(self) -> list[str]:
        """The labels of the methods on both sides of the rule."""
        operands = (getattr(self, rule) for rule in RULES)
        return self.of + next((operand for operand in operands if isinstance(operand, list)), [])

    def check_names(
        self, labels: Collection[str], tasks: list[str], measures: Collection[str]
    ) -> None:
        """Raise InputError unless the claim fits these `labels`, `tasks` and `measures`."""
        if self.measure in NORMALIZED_MEASURES and self.measure not in measures:
            raise InputError(f"the measure {self.measure!r} needs normalised_scores: true")
        for kind, names, valid_names in (
            ("method", self.labels, labels),
            ("task", self.tasks, tasks),
            ("measure", [self.measure], measures),
        ):
            for name in names:
                if name not in valid_names:
                    raise make_unknown_name_error(kind, name, valid_names)
        if (self.on_tasks or 0) > (task_count := len(self.tasks or tasks)):
            raise InputError(f"on_tasks is {self.on_tasks}, but the task count is {task_count}")
        if self.measure == "forward speed" and not set(self.tasks or tasks) <= set(
            LOCOMOTION_TASKS
        ):
            raise InputError(f"only {', '.join(LOCOMOTION_TASKS)} have a forward speed")
