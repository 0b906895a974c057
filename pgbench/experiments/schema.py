"""Read and validate experiment files."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.environments.task_names import split_task_list
from pgbench.environments.tasks import normalize_task_name
from pgbench.errors import InputError, make_unknown_name_error, prefix_errors
from pgbench.experiments import outputs
from pgbench.experiments.claims import NORMALIZED_MEASURES, RUN_MEASURES, Claim, Labels
from pgbench.experiments.looks import check_max_seeds, plan_looks
from pgbench.experiments.methods import Methods, Overrides, Point, shorten_labels
from pgbench.measurements import MEASUREMENT_KINDS, Measurement
from pgbench.plugins.signatures import get_plugin_arguments, get_plugins
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.loading import TRIALS
from pgbench.runs.score_window import ReturnKind, ScoreWindow
from pgbench.runs.settings import get_setting_names, resolve_settings
from pgbench.runs.spec import (
    MAX_RUNS,
    MAX_SEEDS,
    UNITS,
    BudgetKeys,
    RunSpec,
    parse_seeds,
    require_distinct,
)
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY
from pgbench.utils.scope import refuse_unsupported_feature
from pgbench.utils.validation import PositiveInt, StrictModel, to_list
from pgbench.utils.yaml_reader import read_yaml

MAX_FILE_BYTES = 200_000
EVALUATION_SETTINGS = ("evaluation_interval", "evaluation_episodes")
Seeds = Annotated[list[int], BeforeValidator(parse_seeds), Field(min_length=1)]


class Baselines(StrictModel):
    experiment: str
    methods: Labels | None = None
    """By default, all methods of that experiment."""

    @classmethod
    def from_value(cls, value: object) -> Self:
        """Parse the `baselines` key, which may be just the name of an experiment."""
        return cls.parse({"experiment": value} if isinstance(value, str) else value)

    @property
    def source(self) -> Experiment:
        return load_builtin_experiment(self.experiment)

    @property
    def points(self) -> list[Point]:
        points = {point.label: point for point in self.source.points}
        for label in self.methods or ():
            if label not in points:
                raise make_unknown_name_error(f"method of {self.experiment}", label, points)
        labels = self.methods or points
        return [points[label].model_copy(update={"baseline": True}) for label in labels]


class Experiment(BudgetKeys):
    title: str = Field("", coerce_numbers_to_str=True)
    description: str = ""
    tasks: Annotated[
        list[Annotated[str, AfterValidator(normalize_task_name)]],
        BeforeValidator(split_task_list),
        Field(min_length=1),
    ]
    seeds: Seeds
    max_seeds: PositiveInt | None = Field(None, le=MAX_SEEDS)
    """The seed count up to which the methods and tasks of open claims get further seeds."""
    settings: Overrides = Field(default_factory=dict)
    """Shared settings. Each applies to every method that has it."""
    methods: Methods = []
    baselines: Baselines | None = None
    normalised_scores: bool = False
    """Whether to measure the random policy, and add a table like the PPO paper's Table 1."""
    scale_seed_count: PositiveInt | None = None
    """The best run of only this many first seeds defines the normalized score of 1."""
    random_episodes: PositiveInt = Field(100, le=1_000_000)
    """The number of episodes on which the random policy is measured."""
    returns: ReturnKind = "training"
    """Whether scores, curves and claims use the training episodes or those of evaluations."""
    final_episodes: PositiveInt | None = None
    """The number of last episodes on which a run is scored."""
    final_updates: PositiveInt | None = None
    """The number of last updates on whose episodes a run is scored."""
    show: Annotated[list[str], BeforeValidator(to_list)] = []
    """The names of the figures and tables, in the report's order."""
    repeats: PositiveInt = Field(100, ge=2, le=1_000_000)
    """The sample size of the measurements."""
    claims: list[Claim] = []
    reduced_scale: bool = False
    """Whether figures and verdicts state that the experiment is smaller than its source."""
    optional: bool = False
    """Whether the default target omits the experiment."""
    mirror_curves: bool = False
    """Whether W&B gets one run per mean curve instead of one per seed."""

    @functools.cached_property
    def points(self) -> list[Point]:
        """The baselines, followed by the grid points of each method."""
        with prefix_errors("baselines"):
            points = self.baselines.points if self.baselines else []
        if self.returns == "evaluation":
            shared = {n: value for n, value in self.settings.items() if n in EVALUATION_SETTINGS}
            points = [p.model_copy(update={"settings": p.settings | shared}) for p in points]
        for method in self.methods:
            points += method.expand_points(self.settings)
            if len(self.tasks) * len(self.seeds) * len(points) > MAX_RUNS:
                raise InputError(f"it has more than the limit of {MAX_RUNS:,} runs")
        return shorten_labels(points, {label for claim in self.claims for label in claim.labels})

    @functools.cached_property
    def runs(self) -> list[tuple[str, RunSpec]]:
        """Each run, with the label of its method. `LookSchedule` adds those of later looks."""
        runs, budget = [], self.budget
        for point in self.points:
            with prefix_errors(f"method {point.label!r}"):
                settings = resolve_settings(point.algorithm, point.settings)
                if self.returns == "evaluation" and not settings.evaluation_interval:
                    raise InputError("returns: evaluation needs the setting evaluation_interval")
                for task in self.tasks:
                    check_compatibility(point.algorithm, task, settings)
            runs += [
                (point.label, RunSpec(point.algorithm, task, seed, budget, settings))
                for task in self.tasks
                for seed in self.seeds
            ]
        return runs

    @property
    def looks(self) -> list[int]:
        """The seed count of each look. The list is empty without `max_seeds`."""
        return plan_looks(len(self.seeds), self.max_seeds) if self.max_seeds else []

    @property
    def score_window(self) -> ScoreWindow:
        return ScoreWindow(self.final_episodes, self.final_updates, self.returns)

    @property
    def has_sweep(self) -> bool:
        return any(point.swept for point in self.points)

    @property
    def output_names(self) -> list[str]:
        """The value of `show`, or the default outputs if the file has no such key."""
        if "show" in self.model_fields_set:
            return self.show
        return outputs.get_default_outputs(len(self.points), len(self.tasks), self.has_sweep)

    @property
    def measurement_kinds(self) -> list[str]:
        return [name for name in self.show if name in MEASUREMENT_KINDS]

    @property
    def measurements(self) -> list[Measurement]:
        measurements = []
        for task in self.tasks if self.normalised_scores or self.measurement_kinds else ():
            runs = [run for _, run in self.runs if run.task == task]
            if self.normalised_scores:
                first_run = next(run for run in runs if ALGORITHMS[run.algorithm].uses_gradients)
                settings = first_run.settings.model_copy(update={"initial_policy": None})
                untrained_run = replace(first_run, seed=0, settings=settings)
                measurements.append(
                    Measurement("random_policy", [untrained_run], self.random_episodes)
                )
            measurements += [
                Measurement(kind, runs, self.repeats) for kind in self.measurement_kinds
            ]
        return measurements

    def exclude_tasks(self, tasks: list[str]) -> Self:
        """Return the experiment without `tasks`. It is then incomplete, so it has no claims."""
        remaining_tasks = [task for task in self.tasks if task not in tasks]
        note = f"Not yet published: {', '.join(tasks)}. Verdicts require all tasks."
        fields = {name: getattr(self, name) for name in self.model_fields_set} | {
            "title": f"{self.title}, on {len(remaining_tasks)} of {len(self.tasks)} tasks",
            "description": f"{self.description} {note}",
            "tasks": remaining_tasks,
            "claims": [],
            "max_seeds": None,
        }
        return self.model_construct(set(fields), **fields)

    def check_consistency(self) -> Self:
        """Raise InputError if keys contradict each other or name something that does not exist."""
        if not self.points:
            raise InputError("give methods, baselines or both")
        require_distinct("task", self.tasks)
        require_distinct("method", [point.label for point in self.points])
        setting_names = {
            name
            for point in self.points
            if not point.baseline
            for name in get_setting_names(point.algorithm, point.settings)
        }
        if self.settings and not self.methods:
            raise InputError("settings apply only to methods, and this file has only baselines")
        for name, value in self.settings.items():
            if name not in setting_names:
                refuse_unsupported_feature(f"{name}={value}")
                raise make_unknown_name_error("setting of these methods", name, setting_names)
        if self.final_episodes and self.final_updates:
            raise InputError("give at most one of final_episodes and final_updates")
        assert self.runs  # Building the runs validates their settings.
        self._check_outputs()
        self._check_claims()
        if self.max_seeds:
            check_max_seeds(self, self.max_seeds)
        return self

    def _check_outputs(self) -> None:
        require_distinct("name under show", self.show)
        for name in self.show:
            if name not in outputs.OUTPUT_NAMES:
                raise make_unknown_name_error("name under show", name, outputs.OUTPUT_NAMES)
            if name in ("effects", "sensitivity", "improvement") and len(self.points) < 2:
                raise InputError(f"{name} compares methods, so they must be two or more")
            if name == "sweep" and not self.has_sweep:
                raise InputError("sweep needs a setting with a list of values")
        for name in self.measurement_kinds:
            kind = MEASUREMENT_KINDS[name]
            if len(self.points) > 1 or kind.algorithm not in (None, self.points[0].algorithm):
                algorithm = kind.algorithm or "any but an evolution strategy"
                raise InputError(f"{name} measures one method: {algorithm}")
            if kind.task and (
                self.tasks != [kind.task]
                or not ALGORITHMS[self.runs[0][1].algorithm].uses_gradients
            ):
                raise InputError(f"{name} measures a stochastic policy on {kind.task} alone")
        if "first_update" in self.show:
            self._check_clip_range()
        if self.normalised_scores and not any(point.sets_scale for point in self.points):
            raise InputError("normalised_scores needs a method whose sets_scale is true")
        if self.normalised_scores and all(
            not ALGORITHMS[r.algorithm].uses_gradients for _, r in self.runs
        ):
            raise InputError(
                "normalised_scores needs a method with a stochastic policy, "
                "not only evolution strategies"
            )

    def _check_clip_range(self) -> None:
        """Require the setting `epsilon` of the objective, which `first_update` plots."""
        settings = self.runs[0][1].settings
        objective = dict(get_plugins(settings)).get("objective")
        if objective and "epsilon" not in get_plugin_arguments(settings, "objective"):
            raise InputError(
                f"first_update needs the objective's argument epsilon, which {objective} lacks"
            )

    def _check_claims(self) -> None:
        kinds = [MEASUREMENT_KINDS[name] for name in self.measurement_kinds]
        labels = [point.label for point in self.points]
        labels += [label for kind in kinds for label in kind.labels]
        measures = [
            name
            for name in RUN_MEASURES
            if self.normalised_scores or name not in NORMALIZED_MEASURES
        ]
        measures += [name for kind in kinds for name in kind.quantities]
        for claim in self.claims:
            with prefix_errors(f"claim {claim.says!r}"):
                claim.check_names(labels, self.tasks, measures)
                if (claim.at or 0) > self.budget.amount:
                    raise InputError(f"at is {claim.at:,}, which is past the budget")

    def describe_for_summary(self, name: str) -> dict[str, Any]:
        """Return the keys that describe the experiment `name` in its summary."""
        return {
            "title": self.title or name,
            "description": self.description,
            "tasks": self.tasks,
            "seeds": self.seeds,
            "looks": self.looks,
            "scale_seeds": self.seeds[: self.scale_seed_count] if self.scale_seed_count else [],
            "budget": self.budget._asdict(),
            "methods": [point.model_dump(exclude={"settings"}) for point in self.points],
            **self.score_window._asdict(),
            "mirror_curves": self.mirror_curves,
            "show": self.output_names,
            "claims": [
                claim.model_dump() | {"tasks": claim.tasks or self.tasks} for claim in self.claims
            ],
            "reduced_scale": self.reduced_scale,
        }


def list_builtin_experiments() -> dict[str, Path]:
    """Return the files of the replication's experiments, by name."""
    paths = sorted(EXPERIMENTS_DIRECTORY.glob("*.yaml"))
    return {path.stem: path for path in paths if path.stem not in TRIALS}


@functools.cache
def load_builtin_experiment(name: str) -> Experiment:
    if name not in (paths := list_builtin_experiments()):
        raise make_unknown_name_error("experiment", name, paths)
    return read_experiment(paths[name])


def read_experiment(path: Path) -> Experiment:
    with prefix_errors(path):
        document = read_document(path)
        if "trials" in document:
            raise InputError("a file with trials is a search; run it with python -m pgbench tune")
        return parse_experiment(document).check_consistency()


def parse_experiment(document: dict[str, Any]) -> Experiment:
    """Validate each key of `document` alone. `check_consistency` validates their combination."""
    if "baselines" in document:
        with prefix_errors("baselines"):
            document = _apply_baseline_defaults(document)
    return Experiment.parse(document)


def _apply_baseline_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """Add the baselines' tasks, seeds, budget and score window where `document` has none."""
    baselines = Baselines.from_value(document["baselines"])
    inherited_keys = {"tasks", "seeds"}
    key_groups: list[tuple[str, ...]] = [UNITS]
    if document.get("returns", "training") == baselines.source.returns:
        key_groups.append(("final_episodes", "final_updates"))
    for alternatives in key_groups:
        if document.keys().isdisjoint(alternatives):
            inherited_keys.update(alternatives)
    return baselines.source.model_dump(include=inherited_keys) | document | {"baselines": baselines}


def read_document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    document = read_yaml(path.read_bytes())
    if not isinstance(document, dict):
        raise InputError("expected keys such as tasks, seeds, steps and methods")
    return document
