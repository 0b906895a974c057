"""The time spent in updates, outside the simulator, per update and per sample."""

from pgbench.reporting import measures
from pgbench.reporting.formatting import format_number
from pgbench.reporting.results import Results
from pgbench.reporting.tables import Table

HEADINGS = {"ms per update": "ms per update", "update µs per step": "µs per sample"}


def build_table(results: Results) -> Table:
    """Return the mean times of each method on each task."""
    costs = {heading: measures.compute_measure(results, name) for name, heading in HEADINGS.items()}
    # Seeds that looks add to some methods may have been timed on another machine.
    runs = results.runs[["label", "task"]].assign(**costs)[results.runs["seed"].isin(results.seeds)]
    data = (
        runs.groupby(["label", "task"], sort=False)
        .mean()
        .reset_index()
        .rename(columns={"label": "method"})
    )
    cells = data.assign(**{heading: data[heading].map(format_number) for heading in costs})
    caption = (
        f"Mean time spent in updates on one core; {results.sample_description}. "
        "These times depend on the machine."
    )
    return Table(caption, cells.rename(columns={"method": "Method", "task": "Task"}), data)
