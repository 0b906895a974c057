"""A search in rounds: propose trials for every method, train them together, and score them.

The stored runs are its only state. Repeating a search repeats its proposals and reuses their runs.
"""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from pgbench.errors import InputError, prefix_errors
from pgbench.reporting.tables import format_csv
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.runs.summary import format_outcome, summarize_run
from pgbench.tuning.schema import Document, Tuning
from pgbench.tuning.search_space import SearchSpace, Values
from pgbench.utils import files
from pgbench.utils.text import format_settings


class Trial(NamedTuple):
    values: Values
    returns: list[float]
    """By task, the mean final score over the tuning seeds. NaN if a run diverged or has none."""


def compute_scores(trials: list[Trial]) -> list[float]:
    """Return each trial's percentile rank as a mean over the tasks, or 0 if it has a NaN return.

    Ranks give each task the same weight, whatever the scale of its returns.
    """
    ranks = pd.DataFrame([trial.returns for trial in trials]).rank(pct=True)
    return ranks.mean(axis=1, skipna=False).fillna(0).tolist()


def select_best_trial(trials: list[Trial]) -> int:
    """Return the index of the first trial with the highest score."""
    scores = compute_scores(trials)
    if not max(scores):
        raise InputError(
            "every trial diverged or ended no episode; change its ranges or the budget"
        )
    return scores.index(max(scores))


class Search:
    def __init__(self, tuning: Tuning, root: Path, name: str) -> None:
        """The search `name` stores its runs in the results directory `root`."""
        self.tuning, self.root, self.name = tuning, root, name
        self.directory = root / "searches" / name
        self.trials: dict[str, list[Trial]] = {space.label: [] for space in tuning.spaces}

    def run_rounds(self, train_experiment: Callable[[Path], None]) -> Path:
        """Return the path of the experiment file that confirms the best trials.

        `train_experiment` takes an experiment file, and trains its runs into `root`.
        """
        options = self.tuning.options
        round_count = math.ceil(options.trials / options.trials_per_round)
        for round_index in range(round_count):
            proposals = self.propose_round(round_index)
            print(f"Round {round_index + 1} of {round_count}: {len(proposals)} trials", flush=True)
            self._train_round(round_index, proposals, train_experiment)
            for space, values in proposals:
                self.trials[space.label].append(self._score_trial(space, values))
            table = format_csv(self.tabulate_trials())
            files.write_atomically(self.directory / "trials.csv", table.encode())

        best_values = {}
        for label, trials in self.trials.items():
            with prefix_errors(f"method {label!r}"):
                index = select_best_trial(trials)
            best_values[label] = trials[index].values
            print(f"{label}: trial {index + 1} is best: {format_settings(best_values[label])}")
        return self._write_experiment(self.name, self.tuning.make_confirmation(best_values))

    def propose_round(self, round_index: int) -> list[tuple[SearchSpace, Values]]:
        """Return the same number of proposals for each method, given its trials so far."""
        options, proposals = self.tuning.options, []
        count = min(
            options.trials_per_round, options.trials - round_index * options.trials_per_round
        )
        seed = int(np.random.SeedSequence([options.sampler_seed, round_index]).generate_state(1)[0])
        for space in self.tuning.spaces:
            trials = self.trials[space.label]
            history = [*zip([t.values for t in trials], compute_scores(trials), strict=True)]
            with prefix_errors(f"method {space.label!r}"):
                proposals += [(space, v) for v in space.propose_values(history, count, seed)]
        return proposals

    def list_runs(self, space: SearchSpace, values: Values) -> list[RunSpec]:
        """Return the runs of one trial, by task and then by seed."""
        settings, experiment = space.validate_values(values), self.tuning.experiment
        return [
            RunSpec(space.algorithm, task, seed, experiment.budget, settings)
            for task in experiment.tasks
            for seed in self.tuning.options.tuning_seeds
        ]

    def tabulate_trials(self) -> pd.DataFrame:
        """Return a row per trial, with its score, its return on each task, and its values."""
        columns = [f"return on {task}" for task in self.tuning.experiment.tasks]
        return pd.DataFrame(
            {"method": label, "trial": index + 1, "trial score": score}
            | dict(zip(columns, trials[index].returns, strict=True))
            | {
                name: str(v) if isinstance(v, list) else v
                for name, v in trials[index].values.items()
            }
            for label, trials in self.trials.items()
            for index, score in enumerate(compute_scores(trials))
        ).convert_dtypes()  # A column of integers keeps its type where other methods lack it.

    def _train_round(
        self,
        round_index: int,
        proposals: list[tuple[SearchSpace, Values]],
        train_experiment: Callable[[Path], None],
    ) -> None:
        runs = [run for proposal in proposals for run in self.list_runs(*proposal)]
        if all(RunDirectory(self.root, run).is_done for run in runs):
            return
        methods = [
            {"label": index, "algorithm": space.algorithm, "settings": space.merge_settings(values)}
            for index, (space, values) in enumerate(proposals)
        ]
        name = f"round-{round_index + 1}-of-{self.name}"
        train_experiment(self._write_experiment(name, self.tuning.make_round(methods)))

    def _score_trial(self, space: SearchSpace, values: Values) -> Trial:
        """A failed run stops the search, since a successful retry would change the proposals."""
        experiment, scores = self.tuning.experiment, []
        for run in self.list_runs(space, values):
            summary = summarize_run(RunDirectory(self.root, run).path, experiment.score_window)
            if summary["status"] == "failed":
                raise InputError(f"the trial {format_settings(values)}: {format_outcome(summary)}")
            scores.append(summary["final_score"] if summary["status"] == "finished" else None)
        returns = np.array(scores, float).reshape(len(experiment.tasks), -1).mean(axis=1)
        return Trial(values, returns.tolist())

    def _write_experiment(self, name: str, document: Document) -> Path:
        yaml, stream, path = YAML(pure=True), io.BytesIO(), self.directory / f"{name}.yaml"
        yaml.dump(document, stream)
        files.write_atomically(path, stream.getvalue())
        return path
