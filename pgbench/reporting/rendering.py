"""Render one figure or one table of a summary into its files."""

import importlib.util
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from pgbench.experiments.outputs import (
    REPORTING_DIRECTORY,
    TRPO_FIGURE_OUTPUT,
    get_output,
    select_trpo_experiments,
)
from pgbench.reporting import tables
from pgbench.reporting.results import Results
from pgbench.reporting.scores import IncomparableError
from pgbench.reporting.style import save_figure, use_theme
from pgbench.reporting.summary_file import list_outputs, list_summary_paths, read_summary
from pgbench.utils import files

FAILED_MEASUREMENT_NOTE = "The measurement failed. Its log, under logs/measure, gives the cause."
FIXED_TITLE_POSITION: dict[Any, Any] = {"axes.titley": 1.0}
"""Matplotlib would otherwise measure all tick labels on each draw, to place each panel's title."""


def load_renderer(name: str) -> ModuleType:
    """Import the script of the output `name`.

    It defines `build_figure(results)`, optionally with `build_data(results)`, or
    `build_table(results)`, or both.
    """
    script = get_output(name).script
    if script.parent == REPORTING_DIRECTORY:
        return importlib.import_module(f"{__package__}.{script.stem}")
    spec = importlib.util.spec_from_file_location(script.stem, script)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def render_figure(summary_path: Path, stem: Path) -> None:
    """Write the figure `stem.name` as PNG, PDF and CSV. If it has no data, the files say why."""
    name, results = stem.name, Results.from_record(read_summary(summary_path))
    renderer = load_renderer(name)
    with use_theme(), mpl.rc_context(FIXED_TITLE_POSITION):
        if name in results.measurements and results.measurements[name].empty:
            figure, data = _make_placeholder(name, FAILED_MEASUREMENT_NOTE)
        else:
            try:
                figure = renderer.build_figure(results)
                has_data = hasattr(renderer, "build_data")
                data = renderer.build_data(results) if has_data else results.measurements[name]
            except IncomparableError as error:
                figure, data = _make_placeholder(name, str(error))
        save_figure(figure, stem)
    files.write_atomically(stem.with_suffix(".csv"), tables.format_csv(data).encode())


def plot_trpo_figure(experiments: list[Results]) -> Figure:
    """Plot the panels of `experiments` in one figure, as in the TRPO paper's Figure 4."""
    if experiments[0].trial:
        note = f"{experiments[0].trial} run, not a replication"
    else:
        note = "; ".join(dict.fromkeys(results.origin for results in experiments))
    title = f"TRPO paper, Figure 4 ({note})"
    return load_renderer(TRPO_FIGURE_OUTPUT).plot_experiments(experiments, title)


def render_trpo_figure(root: Path, stem: Path) -> None:
    """Write the joined figure of the TRPO experiments that have a summary in `root`."""
    summaries = {path.stem: read_summary(path) for path in list_summary_paths(root)}
    names = select_trpo_experiments({name: list_outputs(s) for name, s in summaries.items()})
    with use_theme(), mpl.rc_context(FIXED_TITLE_POSITION):
        save_figure(plot_trpo_figure([Results.from_record(summaries[n]) for n in names]), stem)


def render_table(summary_path: Path, stem: Path) -> None:
    """Write the table `stem.name` in every format. If it has no data, the files say why."""
    results = Results.from_record(read_summary(summary_path))
    try:
        table = load_renderer(stem.name).build_table(results)
    except IncomparableError as error:
        note = pd.DataFrame({"note": ["not available"]})
        table = tables.Table(str(error), note, note)
    tables.save_table(table._replace(caption=f"{table.caption} {results.provenance}"), stem)


def _make_placeholder(name: str, note: str) -> tuple[Figure, pd.DataFrame]:
    """Return a figure and a data frame that contain only `note`."""
    figure = Figure(figsize=(7, 0.7))
    figure.text(0.01, 0.5, textwrap.fill(f"{name}: {note}", 90), verticalalignment="center")
    return figure, pd.DataFrame({"note": [note]})
