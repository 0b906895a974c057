"""Follow one experiment with `max_seeds` from look to look."""

from pathlib import Path

from pgbench.experiments.looks import LabeledRun, LookSchedule
from pgbench.experiments.schema import Experiment
from pgbench.experiments.summaries import Record, assemble_summary
from pgbench.runs.migration import migrate_record
from pgbench.utils.text import format_count
lazy from pgbench.reporting.results import Results
lazy from pgbench.reporting.sequential import decide_claims


class LookProgress:
    """The current look and its open claims. Nothing is stored: each command replays the looks."""

    def __init__(self, name: str, experiment: Experiment) -> None:
        self.name = name
        self.schedule = LookSchedule(experiment)
        self.experiment = experiment
        """The experiment with the runs of every look up to the current one."""
        self.seed_count = len(experiment.seeds)
        self.open_claims = experiment.claims
        for _, run in self.schedule.possible_runs:
            assert run.identity  # Cached now, while the user's modules can be imported.

    @property
    def job_name(self) -> str:
        return f"{self.name}.{self.seed_count}"

    @property
    def later_looks(self) -> list[int]:
        """The seed counts of the looks that can still follow the current one."""
        looks = self.experiment.looks if self.open_claims else []
        return [seed_count for seed_count in looks if seed_count > self.seed_count]

    def advance(self, root: Path, summary_spec: Record) -> None:
        """Decide the current look from its runs in `root`, and add the open claims' next runs."""
        results = Results.from_record(migrate_record(assemble_summary(root, summary_spec)))
        pairs = zip(self.experiment.claims, decide_claims(results), strict=True)
        self.open_claims = [claim for claim, decision in pairs if decision.is_open]
        if self.open_claims:
            self.seed_count = self.later_looks[0]
            runs = self.schedule.select_runs(self.open_claims, self.seed_count)
            self.experiment = self.schedule.extend_experiment([*self.experiment.runs, *runs])

    def list_later_runs(self) -> list[LabeledRun]:
        """Return the runs that later looks add if no open claim is decided before the last."""
        runs = self.schedule.select_runs(self.open_claims, self.experiment.looks[-1])
        current_runs = set(self.experiment.runs)
        return [run for run in runs if run not in current_runs]

    def format_status(self) -> str:
        later_looks = ", ".join(map(str, self.later_looks))
        return (
            f"{self.name}: {format_count(len(self.open_claims), 'open claim')} for the look at "
            f"{format_count(self.seed_count, 'seed')}; "
            + (f"later looks at {later_looks}." if later_looks else "it is the last look.")
        )
