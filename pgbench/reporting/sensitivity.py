"""Final return against each setting that a method varies, alone, from the first method."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pgbench.reporting.results import Results
from pgbench.reporting.style import (
    PANEL_HEIGHT,
    create_figure,
    get_algorithm_color,
    get_run_columns,
    plot_seed_scores,
)


def find_variations(results: Results) -> dict[str, dict[Any, str]]:
    """Return method labels by setting and value, for methods that change exactly one setting."""
    runs = results.runs.drop_duplicates("label")
    baseline = runs.iloc[0]
    variations: dict[str, dict[Any, str]] = {}
    for _, variant in runs[runs["algorithm"] == baseline["algorithm"]].iterrows():
        changed_names = [
            name
            for name, value in variant["settings"].items()
            if value != baseline["settings"].get(name)
        ]
        if len(changed_names) == 1:
            for run in (baseline, variant):
                value = run["settings"].get(changed_names[0])
                key = value if isinstance(value, float | int) else str(value)
                variations.setdefault(changed_names[0], {})[key] = run["label"]
    return variations


def build_data(results: Results) -> pd.DataFrame:
    """Return the final score of each run."""
    return get_run_columns(results.runs).assign(final_return=results.scores)


def build_figure(results: Results) -> Figure:
    """Plot a panel per task and varied setting."""
    variations = find_variations(results)
    subtitle = (
        f"Final return, {results.sample_description}: "
        "each seed, and the mean with Student's 95% interval"
    )
    size = max(2.6 * len(variations), 6.5), 0.85 * PANEL_HEIGHT * len(results.tasks) + 0.7
    fig = create_figure(results, subtitle, size)
    grid = fig.subplots(len(results.tasks), len(variations) or 1, squeeze=False, sharey="row")
    color, runs = get_algorithm_color(results.runs["algorithm"][0]), results.runs
    for task, row in zip(results.tasks, grid, strict=True):
        row[0].set_ylabel(f"return on {task}")
        for (name, labels), ax in zip(variations.items(), row, strict=False):
            values = sorted(labels, key=lambda value: (isinstance(value, str), value))
            scores = {
                str(value): results.scores[
                    (runs["label"] == labels[value]) & (runs["task"] == task)
                ]
                for value in values
            }
            plot_seed_scores(ax, scores, [color] * len(scores))
            ax.set_xlabel(name)
    return fig
