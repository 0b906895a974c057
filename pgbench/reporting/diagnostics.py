"""Update diagnostics: a row of panels per task, with the median over seeds."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pgbench.reporting.results import Results
from pgbench.reporting.style import (
    create_budget_grid,
    get_bin_edges,
    get_line_styles,
    mark_if_empty,
    tabulate_by_run,
    wrap_text,
)

AXIS_LABELS = {
    "kl": "KL per update",
    "entropy": "entropy",
    "clip_fraction": "clip fraction",
    "explained_variance": "explained variance",
}


def list_diagnostics(results: Results) -> list[str]:
    """Return the diagnostics that any run logged, or `kl` alone if there are none."""
    return [
        name for name in AXIS_LABELS if any(name in run for run in results.runs["diagnostics"])
    ] or ["kl"]


def build_data(results: Results) -> pd.DataFrame:
    """Return a row per diagnostic and run that logged it."""
    diagnostics = results.runs["diagnostics"]
    tables = {
        name: tabulate_by_run(results, results.runs, [run.get(name, []) for run in diagnostics])
        for name in list_diagnostics(results)
    }
    rows = pd.concat(tables, names=["diagnostic"]).reset_index("diagnostic")
    return rows.dropna(how="all", subset=rows.columns[5:]).reset_index(drop=True)


def compute_medians(results: Results) -> dict[tuple[str, str, str], pd.Series]:
    """Return the nonempty median curves of the finished runs, by label, task and diagnostic."""
    medians, names = {}, list_diagnostics(results)
    finished_runs = results.runs[results.runs["status"] == "finished"]
    for (task, label), runs in finished_runs.groupby(["task", "label"], sort=False):
        for name in names:
            curves = [run[name] for run in runs["diagnostics"] if name in run]
            median = pd.DataFrame(curves, dtype=float).median()
            if name == "kl":
                median = median.where(median > 0)  # Its axis is logarithmic.
            if median.notna().any():
                medians[str(label), str(task), name] = median
    return medians


def build_figure(results: Results) -> Figure:
    """Plot the median curves. The legend lists only the methods that have one."""
    subtitle = f"Medians over the finished runs; {results.sample_description}"
    names, medians = list_diagnostics(results), compute_medians(results)
    labels = {label for label, _, _ in medians}
    fig, axes = create_budget_grid(results, (len(results.tasks), len(names)), subtitle, labels)
    keys = [(task, name) for task in results.tasks for name in names]
    styles, axes_by_key = get_line_styles(results), dict(zip(keys, axes, strict=True))
    for (label, task, name), median in medians.items():
        x = get_bin_edges(results, len(median))
        axes_by_key[task, name].plot(x, median.to_numpy(), **styles[label])

    for (task, name), ax in axes_by_key.items():
        ax.set(title=wrap_text(task), ylabel=AXIS_LABELS[name])
        if mark_if_empty(ax, "nothing logged"):
            continue
        if name == "kl":
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter("{x:g}")
            low, high = ax.get_ylim()
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
            ax.minorticks_off()
        elif name == "explained_variance":
            ax.set_ylim(-0.25, 1.05)
    return fig
