"""The looks of an experiment with `max_seeds`, and the runs that each look can add.

A look is a planned analysis at a fixed seed count. reporting/sequential.py decides the claims.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pgbench.errors import InputError
lazy from pgbench.experiments.claims import Claim
lazy from pgbench.experiments.schema import Experiment
lazy from pgbench.runs.spec import MAX_RUNS, RunSpec

type LabeledRun = tuple[str, RunSpec]


def plan_looks(seed_count: int, max_seeds: int) -> list[int]:
    """Return each look's seed count: `seed_count`, doubled until it reaches `max_seeds`."""
    looks = [seed_count]
    while looks[-1] < max_seeds:
        looks.append(min(2 * looks[-1], max_seeds))
    return looks


def get_last_seed(seeds: list[int], seed_count: int) -> int:
    """Return the largest seed of the look at `seed_count`. Added seeds follow `max(seeds)`."""
    return max(seeds) + seed_count - len(seeds)


def check_max_seeds(experiment: Experiment, max_seeds: int) -> None:
    """Raise InputError unless `experiment` can be extended to `max_seeds` seeds."""
    seed_count = len(experiment.seeds)
    if max_seeds < seed_count:
        raise InputError(
            f"max_seeds is {max_seeds}, which is fewer than the {seed_count} seeds under seeds"
        )
    if not experiment.claims:
        raise InputError("max_seeds needs claims, because seeds are added only for open claims")
    if experiment.measurement_kinds:
        raise InputError(
            f"max_seeds cannot add seeds to the measurement {experiment.measurement_kinds[0]}; "
            "remove one of the two"
        )
    added_count = len(_list_cells(experiment, experiment.claims)) * (max_seeds - seed_count)
    if (run_count := len(experiment.runs) + added_count) > MAX_RUNS:
        raise InputError(
            f"max_seeds allows {run_count:,} runs, which is more than the limit of {MAX_RUNS:,}"
        )


class LookSchedule:
    """The runs that `experiment` can add to those of its file. There are none without looks."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        seeds, cells = experiment.seeds, _list_cells(experiment, experiment.claims)
        last_seed = get_last_seed(seeds, experiment.max_seeds or len(seeds))
        self.possible_runs = [
            (label, replace(run, seed=seed))
            for label, run in experiment.runs
            if run.seed == seeds[0] and (label, run.task) in cells
            for seed in range(max(seeds) + 1, last_seed + 1)
        ]

    def select_runs(self, claims: Iterable[Claim], seed_count: int) -> list[LabeledRun]:
        """Return the added runs that `claims` need to have `seed_count` seeds."""
        cells = _list_cells(self.experiment, claims)
        last_seed = get_last_seed(self.experiment.seeds, seed_count)
        return [
            (label, run)
            for label, run in self.possible_runs
            if (label, run.task) in cells and run.seed <= last_seed
        ]

    def extend_experiment(self, runs: Iterable[LabeledRun]) -> Experiment:
        """Return the experiment with `runs` added once each, in order of method and task."""
        runs_by_cell: dict[tuple[str, str], dict[int, LabeledRun]] = {}
        for label, run in (*self.experiment.runs, *runs):
            runs_by_cell.setdefault((label, run.task), {})[run.seed] = label, run
        all_runs = [run for cell_runs in runs_by_cell.values() for run in cell_runs.values()]
        return self.experiment.model_copy(update={"runs": all_runs})

    def extend_with_complete_looks(self, is_available: Callable[[RunSpec], object]) -> Experiment:
        """Return the experiment with each claim's looks whose added runs are all available."""
        available_runs: list[LabeledRun] = []
        for seed_count in self.experiment.looks[1:]:
            for claim in self.experiment.claims:
                runs = self.select_runs([claim], seed_count)
                if all(is_available(run) for _, run in runs):
                    available_runs += runs
        return self.extend_experiment(available_runs)


def _list_cells(experiment: Experiment, claims: Iterable[Claim]) -> set[tuple[str, str]]:
    """Return the pairs of a method label and a task that `claims` compare."""
    return {
        (label, task)
        for claim in claims
        for label in claim.labels
        for task in claim.tasks or experiment.tasks
    }
