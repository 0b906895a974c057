"""A run's episodes, updates and evaluations so far, in the task's own units."""

import math
from array import array
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgbench.core.batch import Rollout
from pgbench.environments.spaces import Array
from pgbench.runs.records import EVALUATION_POSITIONS

EPISODE_COLUMN_TYPES = {"step": "q", "update": "q", "episode_return": "d", "episode_length": "q"}
EVALUATION_COLUMN_TYPES = EPISODE_COLUMN_TYPES | {"training_episodes": "q"}
TABLE_NAMES = ("episodes", "updates", "evaluations")


class TrainingMetrics:
    def __init__(self, actor_count: int, has_evaluations: bool = False) -> None:
        self.spent = {"steps": 0, "episodes": 0, "updates": 0}
        self.seconds: dict[str, float] = defaultdict(float)
        """Wall-clock time, by phase."""
        self.cpu_seconds = 0.0
        self.episodes: dict[str, array[Any]] = {
            name: array(type_code) for name, type_code in EPISODE_COLUMN_TYPES.items()
        }
        self.updates: dict[str, array[Any]] = {unit: array("q") for unit in self.spent}
        self.evaluations: dict[str, array[Any]] = {
            name: array(code) for name, code in EVALUATION_COLUMN_TYPES.items() if has_evaluations
        }
        self.open_returns = [0.0] * actor_count
        """The return so far of each actor's unfinished episode."""
        self.open_lengths = [0] * actor_count

    def add_episodes(self, rollout: Rollout, step_count: int) -> None:
        """Count the rollout's first `step_count` steps, and record the episodes that end there."""
        rewards, ended = rollout.rewards[:step_count], rollout.ended[:step_count]
        actor_count = len(self.open_returns)
        # An actor's n-th episode in this rollout has the id n·actor_count + actor.
        episode_ids = (ended.cumsum(0) - ended) * actor_count + np.arange(actor_count)
        open_ids, ended_ids = (
            ended.sum(0) * actor_count + np.arange(actor_count),
            episode_ids[ended],
        )
        flat_ids = episode_ids.ravel()
        returns = np.bincount(flat_ids, rewards.ravel(), open_ids.max() + 1).astype(float)
        lengths = np.bincount(flat_ids, minlength=len(returns))
        returns[:actor_count] += self.open_returns
        lengths[:actor_count] += self.open_lengths
        end_steps = self.spent["steps"] + (ended.nonzero()[0] + 1) * actor_count
        self.episodes["step"].extend(end_steps.tolist())
        self.episodes["update"].extend([self.spent["updates"] + 1] * len(ended_ids))
        self.episodes["episode_return"].extend(returns[ended_ids].tolist())
        self.episodes["episode_length"].extend(lengths[ended_ids].tolist())
        self.open_returns = returns[open_ids].tolist()
        self.open_lengths = lengths[open_ids].tolist()
        self.spent["steps"] += rewards.size
        self.spent["episodes"] = len(self.episodes["step"])

    def add_update(self, values: Mapping[str, float]) -> None:
        self.spent["updates"] += 1
        self.spent["steps"] += int(values.get("branch_steps", 0))
        row = {**self.spent, **values}
        # A step rule plug-in may log a value in some updates only.
        for name in row:
            if name not in self.updates:
                self.updates[name] = array("d", [math.nan] * (self.spent["updates"] - 1))
        for name, column in self.updates.items():
            column.append(row.get(name, math.nan))

    def add_evaluation(self, returns: Array, lengths: Array) -> None:
        """Record one row per episode of an evaluation, with the budget spent so far."""
        for unit, name in EVALUATION_POSITIONS.items():
            self.evaluations[name].extend([self.spent[unit]] * len(returns))
        self.evaluations["episode_return"].extend(returns.tolist())
        self.evaluations["episode_length"].extend(lengths.tolist())

    def to_tables(self) -> dict[str, dict[str, Array]]:
        return {
            table: {name: np.array(column) for name, column in columns.items()}
            for table in TABLE_NAMES
            if (columns := getattr(self, table))
        }

    def state_dict(self) -> dict[str, Any]:
        """The attribute names are the keys of stored checkpoints."""
        return vars(self) | self.to_tables()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state, seconds=defaultdict(float, state["seconds"]))
        for table in state.keys() & TABLE_NAMES:
            columns = state[table].items()
            setattr(self, table, {n: array(c.dtype.char, c.tobytes()) for n, c in columns})
