"""A tuning file: an experiment file with a number of trials, and ranges in its methods."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from pgbench.errors import InputError, prefix_errors
from pgbench.experiments.looks import get_last_seed
from pgbench.experiments.methods import Method, Overrides
from pgbench.experiments.schema import (
    Experiment,
    Seeds,
    list_builtin_experiments,
    parse_experiment,
    read_document,
)
from pgbench.experiments.targets import get_experiment_name
from pgbench.runs.spec import MAX_RUNS
from pgbench.tuning.search_space import SearchSpace, Values, parse_range
from pgbench.utils.text import format_count, format_settings
from pgbench.utils.validation import NonNegativeInt, PositiveInt, StrictModel, check_keys, to_list

type Document = dict[str, Any]
"""The content of a YAML file."""


class SearchOptions(StrictModel):
    trials: PositiveInt = Field(le=1000)
    """The number of trials of each method that has ranges."""
    trials_per_round: PositiveInt = Field(10, le=100)
    """The trials of each method that are proposed together, and trained in the same packs."""
    tuning_seeds: Seeds = Field([1000, 1001, 1002])
    """The seeds on which every trial is trained."""
    sampler_seed: NonNegativeInt = 0


class TunedMethod(Method):
    ranges: Overrides = Field(default_factory=dict)


class Tuning:
    def __init__(self, document: Document) -> None:
        """Validate `document`, including the experiment that will confirm its best trials."""
        search_keys = SearchOptions.model_fields.keys()
        check_keys(document, [*search_keys, *Experiment.model_fields])
        self.options = SearchOptions.parse({k: document[k] for k in search_keys if k in document})
        self._document = {key: value for key, value in document.items() if key not in search_keys}
        with prefix_errors("methods"):
            self._methods = [
                TunedMethod.parse({"algorithm": entry} if isinstance(entry, str) else entry)
                for entry in to_list(document.get("methods", []))
            ]
        if not any(method.ranges for method in self._methods):
            raise InputError("no method has ranges, so there is nothing to tune")

        untuned = parse_experiment(self._document | {"methods": self._list_methods({})})
        spaces = [_make_search_space(method, untuned) for method in self._methods]
        self.spaces = [space for space in spaces if space.ranges]
        valid_values = {space.label: space.valid_values for space in self.spaces}
        self.experiment = parse_experiment(self.make_confirmation(valid_values)).check_consistency()
        """The confirmation, with arbitrary values in place of the best trials'."""
        self._check_seeds()

    @property
    def run_count(self) -> int:
        """The number of runs in the search."""
        runs_per_trial = len(self.experiment.tasks) * len(self.options.tuning_seeds)
        return len(self.spaces) * self.options.trials * runs_per_trial

    def make_round(self, methods: list[Document]) -> Document:
        """Return the experiment file that trains `methods` on the tuning seeds."""
        experiment = self.experiment
        return {
            "tasks": experiment.tasks,
            "seeds": self.options.tuning_seeds,
            experiment.budget.unit: experiment.budget.amount,
            "methods": methods,
            "show": [],
        }

    def make_confirmation(self, best_values: Mapping[str, Values]) -> Document:
        """Return the experiment file that trains `best_values`, by label, on the held-out seeds."""
        notes = [
            str(self._document.get("description", "")),
            f"Each tuned method is the best of {format_count(self.options.trials, 'trial')} on "
            f"{format_count(len(self.options.tuning_seeds), 'tuning seed')}. "
            "These results are from other seeds.",
        ]
        for label in map(_get_label, self._methods):
            result = (
                f"has {format_settings(best_values[label])}"
                if label in best_values
                else "is not tuned"
            )
            notes.append(f"{label} {result}.")
        description = " ".join(filter(None, notes))
        return self._document | {
            "description": description,
            "methods": self._list_methods(best_values),
        }

    def _list_methods(self, best_values: Mapping[str, Values]) -> list[Document]:
        return [
            method.model_dump(exclude={"ranges"}, exclude_defaults=True)
            | {"label": label, "settings": method.settings | best_values.get(label, {})}
            for method in self._methods
            for label in [_get_label(method)]
        ]

    def _check_seeds(self) -> None:
        seeds, max_seeds = self.experiment.seeds, self.experiment.max_seeds
        added_seeds = range(max(seeds), get_last_seed(seeds, max_seeds or len(seeds)) + 1)
        if reused_seeds := {*seeds, *added_seeds}.intersection(self.options.tuning_seeds):
            raise InputError(
                f"seed {min(reused_seeds)} is in tuning_seeds, so it is not held out; "
                "change seeds, max_seeds or tuning_seeds"
            )
        if self.run_count > MAX_RUNS:
            raise InputError(
                f"the search has {self.run_count:,} runs; the limit is {MAX_RUNS:,} runs"
            )


def read_tuning(path: Path) -> Tuning:
    name = get_experiment_name(path)
    with prefix_errors(path):
        if name in list_builtin_experiments():
            raise InputError(f"another experiment has the name {name!r}; rename the file")
        return Tuning(read_document(path))


def _get_label(method: Method) -> str:
    """Return a label without the tuned values, so that claims can name the method in advance."""
    return method.format_label(method.settings)


def _make_search_space(method: TunedMethod, experiment: Experiment) -> SearchSpace:
    label, ranges = _get_label(method), {}
    with prefix_errors(f"method {label!r}"):
        for name, value in method.ranges.items():
            with prefix_errors(f"ranges: {name}"):
                ranges[name] = parse_range(value)
        return SearchSpace(
            label, method.algorithm, experiment.tasks, experiment.settings, method.settings, ranges
        )
