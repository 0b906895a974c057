"""Write report.html: one self-contained page with all verdicts, figures and tables."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from pgbench.experiments.outputs import FIGURE, TRPO_FIGURE, select_trpo_experiments
from pgbench.experiments.schema import list_builtin_experiments
from pgbench.reporting.embedding import embed_downloads
from pgbench.reporting.experiment_view import (
    PAPER_CURVES,
    ExperimentView,
    FigureView,
    read_experiment_view,
    read_figure,
)
from pgbench.reporting.latex import BREAK_PATTERN
from pgbench.reporting.summary_file import list_summary_paths
from pgbench.runs.loading import find_trial_directories
from pgbench.runs.provenance import read_commit
from pgbench.utils import files
from pgbench.utils.text import format_count

WEB_DIRECTORY = Path(__file__).with_name("web")
SECTION_TITLES = {
    "ppo": "PPO paper",
    "trpo": "TRPO paper",
    "lecture": "Lecture",
    "benchmark": "Benchmark",
    "own": "Your own",
}


class Section(NamedTuple):
    name: str
    title: str
    experiments: list[ExperimentView]

    @property
    def verdicts(self) -> list[dict[str, Any]]:
        return [verdict for experiment in self.experiments for verdict in experiment.verdicts]


class PaperFigure(NamedTuple):
    """A figure of the first screen, with a paper's curves and those of `experiments`."""

    title: str
    figure: FigureView
    experiments: list[ExperimentView]


def render_page(root: Path) -> None:
    """Write `root`/report.html, with every experiment that has a summary in `root`."""
    experiments = [read_experiment_view(root, path) for path in list_summary_paths(root)]
    sections = group_experiments(experiments)
    paper_figures = select_paper_figures(root, sections)
    downloads = [download for experiment in experiments for download in experiment.downloads]
    downloads += [download for entry in paper_figures for download in entry.figure.downloads]
    embed_downloads(downloads)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(WEB_DIRECTORY),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["format_count"] = format_count
    environment.filters["add_word_breaks"] = _add_word_breaks
    environment.globals["read_asset"] = _read_asset
    page = environment.get_template("report.html").render(
        sections=sections,
        experiment_count=len(experiments),
        verdicts=[verdict for section in sections for verdict in section.verdicts],
        paper_figures=paper_figures,
        trials=[directory.name for directory in find_trial_directories(root)],
        version=version("pgbench"),
        commit=read_commit(),
        run_counts=count_runs_by_release(experiments),
    )
    files.write_atomically(root / "report.html", page.encode())


def get_section_name(experiment_name: str) -> str:
    """Return the key in `SECTION_TITLES`: for a built-in experiment, the prefix of its name."""
    if experiment_name not in list_builtin_experiments():
        return "own"
    prefix = experiment_name.partition("_")[0]
    return prefix if prefix in SECTION_TITLES else "benchmark"


def group_experiments(experiments: Sequence[ExperimentView]) -> list[Section]:
    """Return the nonempty sections. Each starts with the experiments that have a paper's values."""
    sections = {name: Section(name, title, []) for name, title in SECTION_TITLES.items()}
    for experiment in sorted(experiments, key=lambda experiment: not experiment.has_paper_values):
        sections[get_section_name(experiment.name)].experiments.append(experiment)
    return [section for section in sections.values() if section.experiments]


def select_paper_figures(root: Path, sections: Sequence[Section]) -> list[PaperFigure]:
    """Return a figure per paper: the joined one, or else that of its first complete experiment."""
    paper_figures = []
    for section in sections:
        if section.name not in ("ppo", "trpo"):
            continue
        experiments = {experiment.name: experiment for experiment in section.experiments}
        figures = {
            name: output.figure
            for name, experiment in experiments.items()
            if (output := experiment.outputs.get(PAPER_CURVES)) and output.figure
        }
        if names := select_trpo_experiments({name: [PAPER_CURVES] for name in figures}):
            with suppress(FileNotFoundError):  # Another command is redrawing it.
                figure = read_figure(root, root / FIGURE / TRPO_FIGURE, (".png", ".pdf"))
                joined_experiments = [experiments[name] for name in names]
                paper_figures.append(PaperFigure(section.title, figure, joined_experiments))
        elif figures:
            name = min(figures, key=lambda name: bool(experiments[name].results.missing_tasks))
            paper_figures.append(PaperFigure(section.title, figures[name], [experiments[name]]))
    return paper_figures


def count_runs_by_release(experiments: Sequence[ExperimentView]) -> Counter[tuple[str, str | None]]:
    """Return the number of distinct runs that each version and commit of pgbench trained."""
    runs = {run["identity"]: run for experiment in experiments for run in experiment.trained_runs}
    return Counter((run["versions"]["pgbench"], run["commit"]) for run in runs.values())


def _add_word_breaks(text: str) -> Markup:
    """Return `text` as HTML in which a task name such as InvertedPendulum-v5 can wrap."""
    return Markup("<wbr>").join(re.split(BREAK_PATTERN, text))


def _read_asset(name: str) -> Markup:
    """Return a script or style sheet as it is. Jinja's `include` would parse it as a template."""
    return Markup((WEB_DIRECTORY / name).read_text(encoding="utf-8"))
