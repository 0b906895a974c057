"""Local final returns beside those published for the same settings and seeds."""

import pandas as pd

from pgbench.reporting.formatting import format_number
from pgbench.reporting.results import Results
from pgbench.reporting.statistics import compute_welch_interval
from pgbench.reporting.tables import Table, pivot_by_task
from pgbench.utils.text import format_count


def build_table(results: Results) -> Table:
    """Return the local and the published mean of each method on each task."""
    runs = results.runs.assign(score=results.scores).dropna(subset="published_score")
    rows = []
    for (label, task), group in runs.groupby(["label", "task"], sort=False):
        local_scores, published_scores = group["score"], group["published_score"].astype(float)
        _, low, high = compute_welch_interval([(1, local_scores), (-1, published_scores)])
        identical_count = int((local_scores == published_scores).sum())
        rows.append(
            (
                label,
                task,
                local_scores.mean(skipna=False),
                published_scores.mean(),
                low,
                high,
                identical_count,
                len(group),
            )
        )
    columns = ["method", "task", "own", "published", "low_95", "high_95", "identical", "seeds"]
    data = pd.DataFrame(rows, columns=columns)
    marks = ((data["low_95"] > 0) | (data["high_95"] < 0)).map({True: " *", False: ""})
    text = (
        data["own"].map(format_number) + " (" + data["published"].map(format_number) + ")" + marks
    )
    caption = (
        "Mean final return, with the published one in parentheses; "
        f"{results.sample_description}. A run's score is {results.score_description}. "
        "* marks a difference whose 95% interval excludes 0, as one in twenty does by chance. "
        f"{data['identical'].sum()} of {format_count(data['seeds'].sum(), 'run')} reproduced the "
        "published score exactly, as all should on the same CPU type and versions."
    )
    return Table(caption, pivot_by_task(data, text).fillna("n/a").reset_index(names="Method"), data)
