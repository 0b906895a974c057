"""Methods ranked by interquartile mean, with the median and the mean (Agarwal et al. 2021)."""

import functools
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from pgbench.reporting import significance, statistics
from pgbench.reporting.formatting import format_interval_cell
from pgbench.reporting.results import Results
from pgbench.reporting.scores import pool_scores
from pgbench.reporting.seed_lists import (
    add_seed_column,
    describe_seeds_by_method,
    format_seed_caption,
)
from pgbench.reporting.significance import ALPHA
from pgbench.reporting.style import create_figure, get_line_styles, wrap_text
from pgbench.reporting.tables import Table

AGGREGATES = {
    "IQM": statistics.compute_interquartile_mean,
    "Median": statistics.compute_median,
    "Mean": statistics.compute_mean,
}


@functools.lru_cache(maxsize=1)
def build_data(results: Results) -> pd.DataFrame:
    """Return a row per method and aggregate, sorted by descending IQM."""
    pooled = pool_scores(results)
    records = [
        (label, name, *map(float, statistics.compute_stratified_interval(task_scores, aggregate)))
        for label, task_scores in pooled.final_scores.items()
        for name, aggregate in AGGREGATES.items()
        if name != "Median" or len(task_scores) > 1  # On one task, it equals the mean.
    ]
    rows = pd.DataFrame(records, columns=["method", "aggregate", "value", "low_95", "high_95"])
    iqm = rows[rows["aggregate"] == "IQM"].set_index("method")["value"]
    rows.insert(0, "rank", rows["method"].map(iqm.rank(method="min", ascending=False)).astype(int))
    rows["winner"] = False
    for _, group in rows.groupby("aggregate"):
        leader, *others = group.sort_values("value", ascending=False).index
        is_separated = (group["low_95"][leader] > group["high_95"][others]).all()
        if others and pooled.is_complete and is_separated:
            rows.loc[leader, "winner"] = outranks_all(pooled.final_scores, group["method"][leader])
    rows["scale"] = pooled.scale_name
    rows["seed_list"] = rows["method"].map(describe_seeds_by_method(results, pooled.tasks))
    return rows.sort_values("rank", kind="stable", ignore_index=True)


def build_table(results: Results) -> Table:
    """Return a row per method and a column per aggregate."""
    rows, pooled = build_data(results), pool_scores(results)
    cells = rows.assign(text=rows.apply(format_interval_cell, axis=1))
    cells = cells.pivot(index="method", columns="aggregate", values="text")
    ranks = rows.drop_duplicates("method").set_index("method")["rank"]
    cells = cells.reindex(index=ranks.index, columns=rows["aggregate"].unique())
    cells.insert(0, "Rank", ranks.astype(str))
    seed_lists = describe_seeds_by_method(results, pooled.tasks)
    caption = (
        f"Methods ranked by interquartile mean (IQM) on {pooled.caption}"
        f"{format_seed_caption(seed_lists)} "
        "Brackets are 95% intervals, from a stratified bootstrap of the seeds. "
    )
    if rows["winner"].any():
        caption += (
            "★ marks an interval above all the others, confirmed by a permutation test with a "
            f"{ALPHA:.1%} error rate for the whole table."
        )
    elif significance.compute_min_winner_p_value(pooled.final_scores) > ALPHA:
        caption += "There are too few seeds for any lead to be significant."
    else:
        caption += "There is no significant winner."
    if results.has_sweep:
        caption += " The best point of a sweep has a selection bias: confirm it on other seeds."
    return Table(caption, add_seed_column(cells, seed_lists).reset_index(names="Method"), rows)


def build_figure(results: Results) -> Figure:
    """Plot the interval of each method, with a panel per aggregate."""
    rows, styles = build_data(results), get_line_styles(results)
    labels = [wrap_text(label, 44) for label in rows["method"].unique()]
    row_height = 0.16 + 0.14 * max(label.count("\n") + 1 for label in labels)
    subtitle = f"{results.sample_description}; 95% intervals from a stratified bootstrap"
    fig = create_figure(results, subtitle, (8.5, 1.4 + row_height * len(labels)))
    groups = rows.groupby("aggregate", sort=False)
    axes = fig.subplots(1, len(groups), sharey=True)
    for ax, (name, group) in zip(axes, groups, strict=True):
        colors, y = [styles[label]["color"] for label in group["method"]], range(len(group))
        ax.hlines(y, group["low_95"], group["high_95"], colors, linewidth=7, alpha=0.45)
        ax.scatter(group["value"], y, 70, colors, marker="|", zorder=3)
        ax.set(title=name, xlabel=group["scale"].iloc[0])
        ax.grid(visible=False, axis="y")
    axes[0].set_yticks(range(len(labels)), labels)
    axes[0].set_ylim(len(labels) - 0.4, -0.6)
    return fig


def outranks_all(scores: Mapping[str, Sequence[statistics.Scores]], leader: str) -> bool:
    """Return whether `leader` beats every other method in `scores` in a two-sided rank test.

    All aggregates share this test, so their number needs no correction.
    """
    return all(
        2 * significance.compute_rank_p_value(scores[leader], scores[label]) <= ALPHA
        for label in scores
        if label != leader
    )
