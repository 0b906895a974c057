"""Which episodes make up a run's final score."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

lazy import pandas as pd
lazy from numpy.typing import NDArray

from pgbench.utils.text import format_count

MAX_DEFAULT_EPISODES = 100
DEFAULT_BUDGET_FRACTION = 0.1
type ReturnKind = Literal["training", "evaluation"]


class ScoreWindow(NamedTuple):
    """By default, the last 100 training episodes within the last tenth of the budget.

    For evaluation returns, the default is the last evaluation.
    """

    final_episodes: int | None = None
    final_updates: int | None = None
    returns: ReturnKind = "training"

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(record["final_episodes"], record["final_updates"], record["returns"])

    def select_episodes(
        self, episodes: pd.DataFrame, positions: NDArray[Any], end: int
    ) -> pd.DataFrame:
        """Return the rows of `episodes` in the window: at least one, unless there are none.

        `positions` has the budget spent at each episode's end, and `end` that at the run's end.
        """
        if self.final_updates:
            return episodes[episodes["update"] > episodes["update"].max() - self.final_updates]
        if self.final_episodes:
            return episodes.tail(self.final_episodes)
        if self.returns == "evaluation":
            return episodes[episodes["step"] == episodes["step"].max()]
        recent_count = int((positions > (1 - DEFAULT_BUDGET_FRACTION) * end).sum())
        return episodes.tail(min(max(recent_count, 1), MAX_DEFAULT_EPISODES))

    def describe_rows(self, noun: str) -> str:
        """Return the window in words, for a run whose rows are each one `noun`."""
        if self.final_updates:
            return f"{noun}s in the last {format_count(self.final_updates, 'update')}"
        if self.final_episodes:
            return f"last {format_count(self.final_episodes, noun)}"
        if self.returns == "evaluation":
            return f"{noun}s at the end of training"
        return f"last {noun}s (at most {MAX_DEFAULT_EPISODES}, within the last tenth of the budget)"

    def __str__(self) -> str:
        prefix = "deterministic " if self.returns == "evaluation" else ""
        return self.describe_rows(f"{prefix}{self.returns} episode")


DEFAULT_WINDOW = ScoreWindow()
