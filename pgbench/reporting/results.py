"""An experiment's summary, in the form that figures and tables read."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pgbench.runs.labels import format_budget
from pgbench.runs.provenance import format_commits
from pgbench.runs.score_window import DEFAULT_WINDOW, ScoreWindow
from pgbench.utils.text import format_count, format_count_range

TRAINING_EPISODE = "training episode"
EVALUATION_RETURN = "evaluation return"
IMPORTED_ROW_NOUNS = {
    "mean training returns": "mean training return",
    "evaluation returns": EVALUATION_RETURN,
}
"""What one row is, by the stored `RowKind` of an imported run whose rows are not episodes."""


@dataclass(eq=False)  # Hashable by identity, so that a figure and its table share one bootstrap.
class Results:
    name: str
    tasks: list[str]
    seeds: list[int]
    unit: str
    amount: int
    methods: pd.DataFrame
    """Indexed by label, with algorithm, paper, sets_scale, swept and, in a sweep, family."""
    runs: pd.DataFrame
    """One run summary per row, without the incomplete runs."""
    random_policy: dict[str, list[float]]
    """The episode returns of the untrained policy, by task."""
    measurements: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[dict[str, Any]] = field(default_factory=list)
    trial: str | None = None
    reduced_scale: bool = False
    score_window: ScoreWindow = DEFAULT_WINDOW
    missing_tasks: list[str] = field(default_factory=list)
    """The experiment's tasks that are omitted because some of their runs are not published."""
    incomplete_runs: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The imported runs whose logs end before the budget. They are shown, but not scored."""
    looks: list[int] = field(default_factory=list)
    """With `max_seeds`, the seed count of each look. `seeds` has those of the first."""
    scale_seeds: list[int] = field(default_factory=list)
    """The seeds whose best run defines the normalized score of 1. Empty for all seeds."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Results:
        """Build the results from an experiment's summary `record`."""
        runs = pd.DataFrame(record["runs"]).astype({"final_score": float})
        is_incomplete = runs["status"] == "incomplete"
        return cls(
            name=record["title"],
            tasks=record["tasks"],
            seeds=record["seeds"],
            **record["budget"],
            methods=pd.DataFrame(record["methods"]).set_index("label"),
            runs=runs[~is_incomplete].reset_index(drop=True),
            random_policy=record["random_policy"],
            measurements={
                kind: pd.DataFrame(rows) for kind, rows in record["measurements"].items()
            },
            claims=record["claims"],
            trial=record["trial"],
            reduced_scale=record["reduced_scale"],
            score_window=ScoreWindow.from_record(record),
            missing_tasks=record["lacking"],
            incomplete_runs=runs[is_incomplete],
            looks=record["looks"],
            scale_seeds=record["scale_seeds"],
        )

    @property
    def all_runs(self) -> pd.DataFrame:
        """The rows of `runs`, followed by those of `incomplete_runs`."""
        if self.incomplete_runs.empty:
            return self.runs
        return pd.concat([self.runs, self.incomplete_runs], ignore_index=True)

    @property
    def title(self) -> str:
        if self.trial:
            return f"{self.name} ({self.trial} run, not a replication)"
        name = f"{self.name}, at reduced scale" if self.reduced_scale else self.name
        return f"{name} ({self.origin})"

    @property
    def origin(self) -> str:
        """The sources of the runs, such as "own and published runs"."""
        has_origin = self.runs.reindex(columns=["published", "imported"]).notna()
        has_origin.insert(0, "own", ~has_origin.any(axis=1))
        return f"{' and '.join(has_origin.columns[has_origin.any()])} runs"

    @property
    def provenance(self) -> str:
        """A caption sentence with the origin, and the commits of any published runs."""
        published = self.runs.reindex(columns=["published", "commit"]).dropna()
        commits = format_commits(published["commit"])
        origin = self.origin.replace("own", "local")
        return f"The data come from {origin}{f' (commit {commits})' if commits else ''}."

    @property
    def best_run_description(self) -> str:
        seeds = ", ".join(map(str, self.scale_seeds))
        return f"best run of seeds {seeds}" if seeds else "best run"

    @property
    def has_sweep(self) -> bool:
        return bool(self.methods["swept"].astype(bool).any())

    @property
    def seed_counts(self) -> pd.Series:
        """The number of runs, by method label and task."""
        return self.runs.groupby(["label", "task"]).size()

    @property
    def sample_description(self) -> str:
        """The seed count and the budget, such as "5 seeds, 1,000 steps"."""
        seeds = format_count_range(self.seed_counts, "seed")
        if incomplete_count := len(self.incomplete_runs):
            seeds += f" (without {format_count(incomplete_count, 'incomplete run')})"
        return f"{seeds}, {format_budget(self.unit, self.amount)}{self.returns_note}"

    @property
    def returns_note(self) -> str:
        """The kind of the scored returns if any run has both kinds, or else ""."""
        return f", {self.score_window.returns} returns" if "evaluation" in self.runs else ""

    @property
    def row_nouns(self) -> pd.Series:
        """What one row of each run's log is, such as "training episode" or "evaluation return"."""
        imports = self.runs.reindex(columns=["imported"])["imported"]
        row_kinds = imports.map(lambda record: record.get("rows"), na_action="ignore")
        return row_kinds.map(lambda kind: IMPORTED_ROW_NOUNS.get(kind, TRAINING_EPISODE))

    @property
    def _row_exceptions(self) -> str:
        """A parenthesis that names the methods whose rows are not training episodes, or ""."""
        notes = [
            f"{noun}s for {', '.join(labels.unique())}"
            for noun, labels in self.runs["label"].groupby(self.row_nouns)
            if noun != TRAINING_EPISODE
        ]
        return f" ({'; '.join(notes)})" if notes else ""

    @property
    def score_description(self) -> str:
        nouns = set(self.row_nouns)
        if len(nouns) == 1 and TRAINING_EPISODE not in nouns:
            return f"the mean of its {self.score_window.describe_rows(nouns.pop())}"
        return f"the mean return of its {self.score_window}{self._row_exceptions}"

    @property
    def random_scores(self) -> pd.Series:
        """The mean return of the untrained policy by task, or NaN if its measurement failed."""
        means = {task: pd.Series(returns).mean() for task, returns in self.random_policy.items()}
        return pd.Series(means, dtype=float)

    @property
    def scores(self) -> pd.Series:
        """The final score of each run. A diverged run keeps its score, and a failed run has NaN."""
        return self.runs["final_score"].where(self.runs["status"] != "failed")
