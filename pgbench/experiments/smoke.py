"""smoke.yaml reduces every built-in experiment to one task and a tiny budget."""

from pathlib import Path

from pgbench.errors import prefix_errors
from pgbench.experiments.methods import Method, Overrides
from pgbench.experiments.schema import Experiment, Seeds, read_document
from pgbench.experiments.sweeps import merge_applicable_settings
from pgbench.runs.spec import BudgetKeys
from pgbench.utils.validation import PositiveInt


class SmokeSettings(BudgetKeys):
    seeds: Seeds
    repeats: PositiveInt
    random_episodes: PositiveInt
    settings: Overrides
    episode_settings: Overrides
    """Further overrides for the methods that have `episodes_per_update`."""
    tasks: dict[str, str]
    """The task of each experiment whose first task ends no episode within the budget."""

    def shrink_experiment(self, name: str, experiment: Experiment) -> Experiment:
        """Return the smoke version of `experiment`, whose name is `name`."""
        task = self.tasks.get(name, experiment.tasks[0])
        methods = [
            point.model_dump(include=set(Method.model_fields))
            | {"settings": self._shrink_settings(point)}
            for point in experiment.points
        ]
        claims = [
            claim.model_dump(exclude_unset=True, exclude={"tasks", "on_tasks", "at"})
            for claim in experiment.claims
            if task in (claim.tasks or [task])
        ]
        changes = self.model_dump(exclude={"settings", "episode_settings"})
        changes |= {"tasks": [task], "max_seeds": None}
        changes |= {"methods": methods, "claims": claims, "settings": {}, "baselines": None}
        changes["show"] = [output for output in experiment.output_names if output != "sweep"]
        return Experiment.parse(experiment.model_dump() | changes).check_consistency()

    def _shrink_settings(self, method: Method) -> Overrides:
        overrides = self.settings
        if method.settings.get("episodes_per_update"):
            overrides = overrides | self.episode_settings
        return method.settings | merge_applicable_settings(method.algorithm, overrides, {})


def read_smoke_settings(path: Path) -> SmokeSettings:
    with prefix_errors(path):
        return SmokeSettings.parse(read_document(path))
