"""The functions for scripts and notebooks. Lazy imports keep `import pgbench` instant."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from pgbench.errors import make_unknown_name_error
from pgbench.runs.loading import Directories
from pgbench.utils import files
lazy from pgbench import importers
lazy from pgbench.evaluation.policy import TrainedPolicy, find_single_run
lazy from pgbench.experiments.published import PublishedRun, list_published_runs
lazy from pgbench.pipeline.directory_report import write_directory_report
lazy from pgbench.plugins.notebook import train_in_subprocess
lazy from pgbench.reporting import manuscript
lazy from pgbench.reporting.curve_table import tabulate_curves
lazy from pgbench.reporting.rendering import load_renderer
lazy from pgbench.reporting.selection import (
    Names,
    Runs,
    Selection,
    collect_runs,
    load_results,
    load_results_by_budget,
)
lazy from pgbench.runs.status import get_status

TableName = Literal["aggregates", "final_returns", "improvement"]
FigureName = Literal[
    "curves", "family_curves", "aggregates", "profiles", "efficiency", "diagnostics", "sweep"
]
Unit = Literal["steps", "updates", "episodes"]


def train(
    algorithm: str,
    task: str | Callable[..., Any],
    *,
    seeds: int | str | Iterable[int] = 0,
    steps: int | None = None,
    episodes: int | None = None,
    updates: int | None = None,
    out: str | Path = "results",
    wandb: Literal["offline", "online", "disabled"] | None = None,
    label: str | None = None,
    cores: int | None = None,
    **settings: Any,
) -> list[Path]:
    """Train like `python -m pgbench train`, and return the run directories.

    `task` and any plug-in in `settings` may be a function or class instead of its name. A list of
    values for a setting defines a sweep. `label` names the method in reports, and `cores` limits
    the number of cores, which is all of them by default.
    """
    seed_list = ",".join(map(str, [seeds] if isinstance(seeds, int | str) else seeds))
    budget = {"steps": steps, "episodes": episodes, "updates": updates}
    options = {"seeds": seed_list, **budget, "wandb": wandb, "label": label, "cores": cores}
    return train_in_subprocess(algorithm, task, options, settings, Path(out).expanduser())


def import_runs(
    path: str | Path,
    label: str,
    task: str,
    out: str | Path = "results",
    seed: int | None = None,
    *,
    step_column: str | None = None,
    return_column: str | None = None,
    seed_column: str | None = None,
) -> list[Path]:
    """Store another tool's logs as runs, and return their directories.

    `step_column`, `return_column` and `seed_column` select headings that are not recognized.
    """
    return importers.import_runs(
        Path(path).expanduser(),
        label,
        task,
        Path(out).expanduser(),
        seed,
        step_column=step_column,
        return_column=return_column,
        seed_column=seed_column,
    )


def load_policy(run: Directories, seed: int = 0) -> TrainedPolicy:
    """Load the policy of the only run in or below `run`. This imports its task and network."""
    return TrainedPolicy(find_single_run(run), seed)


def evaluate(
    run: Directories,
    episodes: int = 10,
    deterministic: bool = False,
    seed: int = 0,
    video: str | Path | None = None,
) -> pd.DataFrame:
    """Return each evaluation episode's return and length, and record the first to `video`."""
    path = Path(video).expanduser() if video else None
    return load_policy(run).evaluate(episodes, deterministic, seed, path)


def load_published(experiment: str) -> list[PublishedRun]:
    """Return the published runs of the built-in `experiment`, to add to a list of directories."""
    return list_published_runs(experiment)


def load_curves(
    runs: Runs,
    *,
    methods: Names = None,
    tasks: Names = None,
    labels: Mapping[str, str] | None = None,
    unit: Unit | None = None,
) -> pd.DataFrame:
    """Return method, task, seed, step, update and episode_return, in up to 100 bins per run.

    The bins are equal parts of `unit`, which defaults to the unit of the budget.
    """
    if unit is not None:
        _check_name("unit", unit, Unit)
    manifests = collect_runs(runs)
    all_results = load_results_by_budget(manifests, Selection(methods, tasks, labels))
    return tabulate_curves(all_results, manifests, unit)


def compare(
    runs: Runs,
    table: TableName = "aggregates",
    *,
    methods: Names = None,
    tasks: Names = None,
    labels: Mapping[str, str] | None = None,
    latex: str | Path | None = None,
) -> pd.DataFrame:
    """Return the values of the report's `table`, with "caption" and "latex" in its `attrs`.

    `latex` is a file to write that LaTeX to. The table's label is tab:STEM, from the name of the
    file, or else from `table`.
    """
    _check_name("name", table, TableName)
    results = load_results(collect_runs(runs), Selection(methods, tasks, labels))
    rendered_table = load_renderer(table).build_table(results)
    label = f"tab:{files.slugify(Path(latex or table).stem)}"
    source = manuscript.format_latex(results, table, rendered_table, label)
    if latex:
        files.write_atomically(Path(latex).expanduser(), source.encode())
    rendered_table.data.attrs |= {"caption": rendered_table.caption, "latex": source}
    return rendered_table.data


def plot(
    runs: Runs,
    figure: FigureName = "curves",
    *,
    methods: Names = None,
    tasks: Names = None,
    labels: Mapping[str, str] | None = None,
    smoothing: float | None = None,
    size: tuple[float, float] | None = None,
    title: bool | str = True,
) -> Figure:
    """Return the report's `figure` for `runs`. A notebook displays it, and `savefig` saves it.

    `methods` and `tasks` select and order the runs, and `labels` renames them. `smoothing` is the
    width of a moving average as a fraction of the budget, and `size` is in inches. `title` is
    False for none, or a text that replaces the automatic title.
    """
    _check_name("name", figure, FigureName)
    manuscript.check_figure_options(figure, smoothing, size)
    results = load_results(collect_runs(runs), Selection(methods, tasks, labels))
    return manuscript.build_figure(results, figure, smoothing, size, title)


def report(folder: str | Path = "results") -> Path:
    """Write report.html for the runs below the directory `folder`, and return its path."""
    return write_directory_report(Path(folder).expanduser())


def status(folder: str | Path = "results") -> pd.DataFrame:
    """Return a row per requested run, with request, run, state, progress, cause and folder."""
    return pd.DataFrame(get_status(Path(folder).expanduser()))


def _check_name(kind: str, name: str, literal_type: object) -> None:
    """Raise InputError unless `name` is a value of `literal_type`."""
    if name not in get_args(literal_type):
        raise make_unknown_name_error(kind, name, get_args(literal_type))
