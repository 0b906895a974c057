"""One method's ranges of settings, and Optuna's proposals within them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import model_validator
lazy import optuna

from pgbench.core.settings import Settings
from pgbench.errors import InputError
from pgbench.experiments import sweeps
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.settings import resolve_settings
from pgbench.utils.validation import Number, StrictModel

type Values = dict[str, Any]
"""Values by the name of their setting."""
SIGNIFICANT_DIGITS = 5
MAX_PROPOSAL_ATTEMPTS = 200
MAX_CORNERS = 256


class Interval(StrictModel):
    low: Number
    high: Number
    log: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low {self.low:g} is not below high {self.high:g}")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range needs a low above 0, not {self.low:g}")
        return self


type Range = Interval | list[Any]
"""A list holds the choices."""


def parse_range(value: object) -> Range:
    if isinstance(value, dict):
        return Interval.parse(value)
    if not isinstance(value, list) or not value:
        raise InputError(f"write {{low: 1, high: 9}} or a list of choices, not {value!r:.80}")
    return value


@dataclass
class SearchSpace:
    """Constructing one validates every bound and choice of `ranges`."""

    label: str
    algorithm: str
    tasks: list[str]
    shared_settings: Values
    fixed_settings: Values
    ranges: dict[str, Range]
    valid_values: Values = field(init=False, default_factory=dict)
    """A valid value for each range."""
    integer_names: set[str] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        if duplicates := self.ranges.keys() & self.fixed_settings.keys():
            raise InputError(f"{min(duplicates)!r} is under both settings and ranges")
        for name, value_range in self.ranges.items():
            extremes = _list_extremes(value_range)
            types = {type(self._validate_value(name, value)) for value in extremes}
            if isinstance(value_range, Interval) and not types <= {int, float}:
                raise InputError(f"{name} is not a number, so its range must list the choices")
            if types == {int}:
                self.integer_names.add(name)
        self.validate_values(self.valid_values)

    def merge_settings(self, values: Values) -> Values:
        """Return all overrides of the trial that has `values`."""
        return sweeps.merge_applicable_settings(
            self.algorithm, self.shared_settings, self.fixed_settings | values
        )

    def validate_values(self, values: Values) -> Settings:
        """Return the settings of the trial that has `values`, or raise InputError."""
        overrides = self.merge_settings(values)
        if swept := sweeps.expand_grid(self.algorithm, {}, overrides)[0]:
            raise InputError(f"{min(swept)}: list the values of a setting under ranges only")
        settings = resolve_settings(self.algorithm, overrides)
        for task in self.tasks:
            check_compatibility(self.algorithm, task, settings)
        return settings

    def propose_values(
        self, history: Sequence[tuple[Values, float]], count: int, seed: int
    ) -> list[Values]:
        """Return `count` valid proposals, given the values and the score of each earlier trial.

        The result depends only on the arguments, so a search needs no stored state to resume.
        """
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        distributions = {name: self._make_distribution(name) for name in self.ranges}
        for values, score in history:
            parameters = {name: self._encode_value(name, values[name]) for name in values}
            study.add_trial(
                optuna.create_trial(params=parameters, distributions=distributions, value=score)
            )
        proposals = [values for values, _ in history]
        for _ in range(count):
            proposals.append(self._ask_valid_values(study, distributions, proposals))
        return proposals[len(history) :]

    def _ask_valid_values(
        self, study: optuna.Study, distributions: dict[str, Any], earlier_proposals: list[Values]
    ) -> Values:
        """Skip invalid combinations, and repeat an earlier proposal only if no other is found."""
        duplicate = None
        for _ in range(MAX_PROPOSAL_ATTEMPTS):
            trial = study.ask(distributions)
            values = {name: self._decode_value(name, trial.params[name]) for name in self.ranges}
            try:
                self.validate_values(values)
            except InputError as error:
                cause = error
            else:
                if values not in earlier_proposals:
                    return values
                duplicate = values
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        if duplicate is not None:
            return duplicate
        raise InputError(f"{MAX_PROPOSAL_ATTEMPTS} proposals in a row were invalid: {cause}")

    def _validate_value(self, name: str, value: object) -> object:
        """Return the parsed `value`, if it is valid at some corner of the other ranges."""
        axes = {other: _list_extremes(value_range) for other, value_range in self.ranges.items()}
        axes[name] = [value]
        # Reversing the axes too reaches the far corner, in a space that is too large to enumerate.
        corners = (
            itertools.product(*axes.values()),
            itertools.product(*map(reversed, axes.values())),
        )
        errors = []
        for corner in itertools.chain(*(itertools.islice(c, MAX_CORNERS) for c in corners)):
            values = dict(zip(axes, corner, strict=True))
            try:
                settings = self.validate_values(values)
            except InputError as error:
                errors.append(error)
            else:
                self.valid_values = values
                return getattr(settings, name, None)
        raise errors[0]

    def _make_distribution(self, name: str) -> optuna.distributions.BaseDistribution:
        if isinstance(value_range := self.ranges[name], list):
            return optuna.distributions.CategoricalDistribution(range(len(value_range)))
        low, high, log = value_range.low, value_range.high, value_range.log
        if name in self.integer_names:
            return optuna.distributions.IntDistribution(int(low), int(high), log)
        return optuna.distributions.FloatDistribution(low, high, log)

    def _encode_value(self, name: str, value: Any) -> Any:
        """Optuna sees the index of a choice, because a choice may be a list."""
        value_range = self.ranges[name]
        return value_range.index(value) if isinstance(value_range, list) else value

    def _decode_value(self, name: str, parameter: Any) -> Any:
        if isinstance(value_range := self.ranges[name], list):
            return value_range[parameter]
        if name in self.integer_names:
            return parameter
        rounded = float(f"{parameter:.{SIGNIFICANT_DIGITS}g}")
        return min(max(rounded, value_range.low), value_range.high)


def _list_extremes(value_range: Range) -> list[Any]:
    """Return the two bounds of an interval, or every choice."""
    return value_range if isinstance(value_range, list) else [value_range.low, value_range.high]
