"""The difference in final return between each method and the first one."""

import pandas as pd

from pgbench.reporting.formatting import format_number
from pgbench.reporting.results import Results
from pgbench.reporting.statistics import compute_welch_interval
from pgbench.reporting.tables import Table, pivot_by_task


def build_table(results: Results) -> Table:
    """Return each difference with Welch's interval, and the ratio of the best mean to the worst."""
    scores = (
        results.scores.groupby([results.runs["label"], results.runs["task"]]).agg(list).to_dict()
    )
    baseline, *labels = results.methods.index
    rows = [
        (
            label,
            task,
            *compute_welch_interval([(1, scores[label, task]), (-1, scores[baseline, task])]),
        )
        for label in labels
        for task in results.tasks
    ]
    data = pd.DataFrame(rows, columns=["method", "task", "change", "low_95", "high_95"])
    text = [
        f"{format_number(change)} [{format_number(low)}, {format_number(high)}]"
        for _, _, change, low, high in rows
    ]
    cells = pivot_by_task(data, text)

    variants = results.methods.index[
        results.methods["algorithm"] == results.methods["algorithm"][baseline]
    ]
    for task in results.tasks:
        means = pd.Series([pd.Series(scores[label, task]).mean(skipna=False) for label in variants])
        ratio = means.max(skipna=False) / means.min() if means.min() > 0 else float("nan")
        cells.loc["(best mean ÷ worst, same algorithm)", task] = format_number(ratio)
    caption = (
        f"Change in final return relative to {baseline}, with Welch's 95% interval; "
        f"{results.sample_description}. A run's score is {results.score_description}. "
        "Noise alone puts the last row above 1."
    )
    return Table(caption, cells.reset_index(names="Method"), data)
