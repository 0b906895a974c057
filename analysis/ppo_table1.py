"""The PPO paper's Table 1: each method's mean normalized score, beside the paper's."""

import pandas as pd

from pgbench.reporting.paper_scores import build_data
from pgbench.reporting.results import Results
from pgbench.reporting.tables import Table


def build_table(results: Results) -> Table:
    """Return each method's mean normalized score, its interval and its diverged run count."""
    data = build_data(results)
    text = data[["paper", "score", "low_95", "high_95"]].map("{:.2f}".format, na_action="ignore")
    cells = {
        "Method": data["method"],
        "Paper": text["paper"],
        "Ours": text["score"],
        "95% interval": text["low_95"].astype("str") + " to " + text["high_95"].astype("str"),
        "Diverged runs": data["diverged"].astype(str) + " of " + data["runs"].astype(str),
    }
    if data["paper"].isna().all():
        del cells["Paper"]
    caption = (
        f"Mean normalized score on {', '.join(results.tasks)}; {results.sample_description}. "
        f"A run's score is {results.score_description}, scaled so that the random policy has 0 "
        f"and the task's {results.best_run_description} has 1. "
        "Intervals are a stratified bootstrap of seeds within tasks, with that scale held fixed."
    )
    if not results.methods["sets_scale"].all():
        excluded_labels = "; ".join(results.methods.index[~results.methods["sets_scale"]])
        caption += f" The best run is not taken from: {excluded_labels}."
    if results.missing_tasks and "Paper" in cells:
        caption += f" The paper's scores also cover {', '.join(results.missing_tasks)}."
    return Table(caption, pd.DataFrame(cells).astype(object).fillna("n/a"), data)
