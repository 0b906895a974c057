"""Learning curves as one tidy table, in the same bins for stored and for published runs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pgbench.errors import InputError
from pgbench.experiments.summaries import Record
from pgbench.reporting.results import Results
from pgbench.runs.labels import format_budget
from pgbench.runs.loading import read_table
from pgbench.runs.records import Manifests

COLUMNS = ["method", "task", "seed", "step", "update", "episode_return"]


def tabulate_curves(
    all_results: Sequence[Results], manifests: Manifests, unit: str | None
) -> pd.DataFrame:
    """Return a row per run and bin of `unit`, which defaults to the unit of the run's budget.

    `all_results` has an entry per budget of the runs in `manifests`.
    """
    directories = {run["identity"]: path for path, run in manifests.items()}
    budget_counts = Counter(label for results in all_results for label in results.methods.index)
    tables = []
    for results in all_results:
        for record in results.all_runs.to_dict("records"):
            directory, method = directories[record["identity"]], record["label"]
            run = manifests[directory] | {"curves": record["curves"]}
            if budget_counts[method] > 1:
                method += f", {format_budget(results.unit, results.amount)}"
            if run["status"] != "failed":
                table = _tabulate_run(run, directory, unit or results.unit)
                tables.append(table.assign(method=method, task=record["task"], seed=run["seed"]))
    if not tables:
        raise InputError("there is no finished run among these runs")
    rows = pd.concat(tables, ignore_index=True).dropna(subset="episode_return", ignore_index=True)
    return rows[[*COLUMNS, *rows.columns.difference(COLUMNS)]]


def _tabulate_run(run: Record, directory: Path, unit: str) -> pd.DataFrame:
    """Return each bin's mean return, with the step and the update at which the bin ends."""
    values, end = run["curves"][unit]["values"], run["curves"][unit]["end"]
    edges = np.arange(1, len(values) + 1) * end // max(len(values), 1)
    counters = _read_counters(run, directory)
    if unit in counters:
        counters = counters.reindex(counters[unit].searchsorted(edges)).reset_index(drop=True)
    else:
        counters = counters.iloc[:0].reindex(range(len(edges)))
    table = counters.reindex(columns=["steps", "updates"]).assign(**{unit: edges}).astype("Int64")
    table = table.rename(columns=lambda name: name.removesuffix("s"))
    return table.assign(episode_return=np.array(values, float))


def _read_counters(run: Record, directory: Path) -> pd.DataFrame:
    """Return the budget spent after each update of `run`, by unit, as far as it is known."""
    if "published" not in run:
        return read_table(directory, "updates", run).filter(["steps", "episodes", "updates"])
    # Only the totals are published. They determine the rest if every batch has the same size.
    batch_size = run["settings"].get("horizon", 0) * run["settings"].get("actors", 1)
    if run["spent"]["steps"] != batch_size * run["spent"]["updates"]:
        return pd.DataFrame()
    updates = np.arange(1, run["spent"]["updates"] + 1)
    return pd.DataFrame({"steps": batch_size * updates, "updates": updates})
