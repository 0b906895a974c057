"""Mean normalized scores with their intervals, beside the scores that a paper reports."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pgbench.reporting.measures import normalize_returns
from pgbench.reporting.results import Results
from pgbench.reporting.scores import IncomparableError
from pgbench.reporting.statistics import compute_stratified_interval
from pgbench.reporting.style import add_legend, create_figure, get_line_styles, wrap_text
from pgbench.utils.text import format_count


def build_data(results: Results) -> pd.DataFrame:
    """Return each method's mean normalized score, its interval and its diverged run count."""
    if not results.random_policy:
        raise IncomparableError("Normalized scores need `normalised_scores: true`.")
    rows = []
    scored_runs = results.runs.assign(score=normalize_returns(results, results.scores))
    for label, runs in scored_runs.groupby("label", sort=False):
        task_scores = [scores.to_numpy() for _, scores in runs.groupby("task")["score"]]
        mean, low, high = compute_stratified_interval(task_scores)
        paper, diverged_count = (
            results.methods["paper"][str(label)],
            (runs["status"] == "diverged").sum(),
        )
        rows.append((label, paper, mean, low, high, len(runs), diverged_count))
    columns = ["method", "paper", "score", "low_95", "high_95", "runs", "diverged"]
    return pd.DataFrame(rows, columns=columns).astype({"paper": float})


def build_figure(results: Results) -> Figure:
    """Plot a row per method, with its score and interval, and the paper's score."""
    data, styles = build_data(results), get_line_styles(results)
    # The variants of an algorithm are adjacent, and a gap separates algorithms.
    family_indices = pd.factorize(data["method"].map(results.methods["algorithm"]))[0]
    data = data.assign(family=family_indices).sort_values("family", kind="stable")
    y = data["family"] / 2 + np.arange(len(data))
    subtitle = f"Mean over {format_count(len(results.tasks), 'task')}"
    size = 7.5, 1.6 + 0.26 * y.max()
    fig = create_figure(results, f"{subtitle}; {results.sample_description}", size)
    ax = fig.subplots()
    colors = [styles[label]["color"] for label in data["method"]]
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.hlines(y, data["low_95"], data["high_95"], colors, linewidth=2)
    ax.scatter(data["score"], y, 36, colors, zorder=3)
    handles = {"pgbench, with its 95% interval": Line2D([], [], color="0.3", marker="o", lw=2)}
    if data["paper"].notna().any():
        (handles["the paper"],) = ax.plot(
            data["paper"], y, "D", color="0.1", mfc="none", ms=6, zorder=4
        )
    ax.set_yticks(y, [wrap_text(label, 44) for label in data["method"]])
    ax.set_ylim(y.max() + 0.7, -0.7)
    ax.set_xlabel(f"normalized score (0: random policy, 1: {results.best_run_description})")
    add_legend(fig, list(handles.values()), list(handles))
    return fig
