"""The probability that a run of one method beats a run of another (Agarwal et al. 2021)."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pgbench.reporting import significance
from pgbench.reporting.formatting import format_interval_cell
from pgbench.reporting.results import Results
from pgbench.reporting.scores import NO_POOLED_TASK, IncomparableError, pool_scores
from pgbench.reporting.seed_lists import describe_seeds_by_method, format_seed_caption
from pgbench.reporting.significance import ALPHA
from pgbench.reporting.statistics import Scores, compute_improvement_probability
from pgbench.reporting.tables import Table

MAX_BASELINES = 4


def compare_methods(scores: Mapping[str, Sequence[Scores]]) -> pd.DataFrame:
    """Compare each method with those of the first `MAX_BASELINES` methods that precede it."""
    labels = list(scores)
    rows, p_values = [], []
    for index, baseline in enumerate(labels[:MAX_BASELINES]):
        for label in labels[index + 1 :]:
            samples = scores[label], scores[baseline]
            value, low, high = map(float, compute_improvement_probability(*samples))
            rows.append((label, baseline, value, low, high))
            # A ★ needs both an interval above 0.5 and a significant test.
            p_values.append(significance.compute_rank_p_value(*samples) if low > 0.5 else 1.0)
    data = pd.DataFrame(rows, columns=["method", "rival", "value", "low_95", "high_95"])
    data["winner"] = significance.adjust_holm(p_values) <= ALPHA
    return data


def build_table(results: Results) -> Table:
    """Return the probabilities of improvement, with a row per method and a column per baseline."""
    if len(results.methods) < 2:
        raise IncomparableError("The probability of improvement needs two or more methods.")
    pooled = pool_scores(results)
    scores, labels = pooled.final_scores, list(pooled.final_scores)
    if len(labels) < 2:
        raise IncomparableError(NO_POOLED_TASK)
    data = compare_methods(scores)
    baselines = data["rival"].unique()
    min_p_values = [
        significance.compute_min_p_value(scores[label], scores[baseline])
        for label, baseline in zip(data["method"], data["rival"], strict=True)
    ]
    seed_lists = describe_seeds_by_method(results, pooled.tasks)
    data["seed_list"] = data["method"].map(seed_lists)
    data["rival_seed_list"] = data["rival"].map(seed_lists)

    cells = data.assign(text=data.apply(format_interval_cell, axis=1))
    cells = cells.pivot(index="method", columns="rival", values="text")
    cells = cells.reindex(index=labels[1:], columns=baselines).fillna("").add_prefix("over ")
    caption = (
        "The probability that a run of the row's method beats a run of the column's method on the "
        f"same task, with its 95% interval, on {pooled.caption}"
    )
    if seed_caption := format_seed_caption(seed_lists):
        caption += seed_caption
    else:
        cells["Seeds"] = cells.index.map(seed_lists)
        caption += f" {labels[0]} has {seed_lists[labels[0]]}."
    if data["winner"].any():
        caption += (
            " ★ marks an interval above 0.5, confirmed by a permutation test with a "
            f"{ALPHA:.1%} error rate for the whole table."
        )
    elif significance.adjust_holm(min_p_values).min() > ALPHA:
        caption += " There are too few seeds for any lead to be significant."
    return Table(caption, cells.reset_index(names="Method"), data)
