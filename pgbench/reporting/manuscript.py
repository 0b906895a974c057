"""Figures and tables for the user's own paper: in their style and size, with short captions."""

import itertools
from dataclasses import replace
from numbers import Real

import matplotlib as mpl
from matplotlib.figure import Figure

from pgbench.errors import InputError
from pgbench.reporting import curves, family_curves
from pgbench.reporting.figure_text import prepare_text
from pgbench.reporting.latex import format_latex_table
from pgbench.reporting.rendering import load_renderer
from pgbench.reporting.results import Results
from pgbench.reporting.scores import pool_scores
from pgbench.reporting.significance import ALPHA
from pgbench.reporting.style import resize_figure
from pgbench.reporting.tables import Table
from pgbench.reporting.theme import get_changed_settings, use_user_settings

MIN_INCHES, MAX_INCHES = 1, 100
CAPTION_SUBJECTS = {
    "aggregates": "Aggregate scores with 95% bootstrap intervals",
    "final_returns": "Mean final return ± Student's 95% margin",
    "improvement": "Probability that the row's method beats the column's, with its 95% interval",
}
MARK_NOTES = {
    "★": f"★ marks a significant lead (error rate {ALPHA:.1%}).",
    "†": "† counts diverged runs.",
}


def check_figure_options(name: str, smoothing: float | None, size: object) -> None:
    """Raise InputError unless the figure `name` accepts `smoothing` and `size`."""
    if smoothing is not None and not _is_within(smoothing, 0, 1):
        raise InputError(
            f"smoothing is {smoothing!r}; give a fraction of the budget from 0 to 1, such as 0.05"
        )
    if smoothing and name not in ("curves", "family_curves"):
        raise InputError(f"smoothing applies to curves and family_curves, not to {name}")
    lengths = size if isinstance(size, tuple | list) else ()
    are_valid = [_is_within(length, MIN_INCHES, MAX_INCHES) for length in lengths]
    if size is not None and are_valid != [True, True]:
        raise InputError(
            f"size is {size!r}; give (width, height) in inches, "
            f"each from {MIN_INCHES} to {MAX_INCHES}"
        )


def _is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high


def build_figure(
    results: Results,
    name: str,
    smoothing: float | None,
    size: tuple[float, float] | None,
    title: bool | str,
) -> Figure:
    """Plot the figure `name` with the user's Matplotlib settings."""
    if name == "sweep" and not results.has_sweep:
        raise InputError("these runs are not a sweep: no algorithm has two values of a setting")
    user_settings = get_changed_settings()
    size = size or user_settings.get("figure.figsize")
    if "axes.prop_cycle" in user_settings:
        styles = list(itertools.islice(mpl.rcParams["axes.prop_cycle"](), len(results.methods)))
        results = replace(results, methods=results.methods.assign(style=styles))
    options = {} if smoothing is None else {"smoothing": smoothing}
    with use_user_settings():
        if name == "curves":
            figure = curves.build_figure(results, size=size, **options)
        elif name == "family_curves":
            figure = family_curves.build_figure(results, **options)
        else:
            figure = load_renderer(name).build_figure(results)
        if size:
            resize_figure(figure, size)
        if title is not True:
            figure.suptitle(title or "", in_layout=bool(title))
        prepare_text(figure)
    return figure


def format_latex(results: Results, name: str, table: Table, label: str) -> str:
    """Return the table `name` as LaTeX with `label`, and a caption of a few lines."""
    subject, data = CAPTION_SUBJECTS[name], table.data
    if name != "final_returns":
        tasks = pool_scores(results).tasks
        scale = " (normalized per task)" if name == "aggregates" else ""
        subject += f", on {tasks[0]}" if len(tasks) == 1 else f", over {len(tasks)} tasks{scale}"
    elif data["margin_95"].isna().all():
        subject = "Final return"
    cell_text = "".join(table.cells.iloc[:, 1:].to_numpy().flat)
    notes = [note for mark, note in MARK_NOTES.items() if mark in cell_text]
    caption = " ".join([f"{subject}; {results.sample_description}.", *notes])
    return format_latex_table(caption, table.cells, table.prose, label)
