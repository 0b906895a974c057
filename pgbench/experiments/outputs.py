"""The registry of figures and tables, and the paths of their files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pgbench.errors import make_unknown_name_error
from pgbench.utils.paths import PACKAGE_DIRECTORY, WORKFLOW_DIRECTORY

REPORTING_DIRECTORY = PACKAGE_DIRECTORY / "reporting"
ANALYSIS_DIRECTORY = WORKFLOW_DIRECTORY / "analysis"

FIGURE, TABLE = "figures", "tables"
"""The kinds of output. Each is the name of a subdirectory of the results directory."""
SUFFIXES = {FIGURE: (".png", ".pdf", ".csv"), TABLE: (".md", ".csv", ".tex", ".json")}


class Output(NamedTuple):
    script: Path
    """The module that defines `build_figure(results)`, `build_table(results)` or both."""
    kinds: tuple[str, ...]


OUTPUTS = {
    "curves": Output(REPORTING_DIRECTORY / "curves.py", (FIGURE,)),
    "family_curves": Output(REPORTING_DIRECTORY / "family_curves.py", (FIGURE,)),
    "final_returns": Output(REPORTING_DIRECTORY / "final_returns.py", (TABLE,)),
    "diagnostics": Output(REPORTING_DIRECTORY / "diagnostics.py", (FIGURE,)),
    "aggregates": Output(REPORTING_DIRECTORY / "aggregates.py", (FIGURE, TABLE)),
    "improvement": Output(REPORTING_DIRECTORY / "improvement.py", (TABLE,)),
    "profiles": Output(REPORTING_DIRECTORY / "profiles.py", (FIGURE,)),
    "efficiency": Output(REPORTING_DIRECTORY / "efficiency.py", (FIGURE,)),
    "sweep": Output(REPORTING_DIRECTORY / "sweep.py", (FIGURE,)),
    "sensitivity": Output(REPORTING_DIRECTORY / "sensitivity.py", (FIGURE,)),
    "effects": Output(REPORTING_DIRECTORY / "effects.py", (TABLE,)),
    "costs": Output(REPORTING_DIRECTORY / "costs.py", (TABLE,)),
    "normalised_scores": Output(ANALYSIS_DIRECTORY / "ppo_table1.py", (TABLE,)),
    "paper_scores": Output(REPORTING_DIRECTORY / "paper_scores.py", (FIGURE,)),
    "verdicts": Output(REPORTING_DIRECTORY / "verdicts.py", (TABLE,)),
    "beside_published": Output(REPORTING_DIRECTORY / "published_comparison.py", (TABLE,)),
    "short_corridor": Output(ANALYSIS_DIRECTORY / "short_corridor.py", (FIGURE,)),
    "clipped_term": Output(ANALYSIS_DIRECTORY / "ppo_figure1.py", (FIGURE,)),
    "first_update": Output(ANALYSIS_DIRECTORY / "ppo_figure2.py", (FIGURE,)),
    "paper_curves": Output(ANALYSIS_DIRECTORY / "paper_curves.py", (FIGURE, TABLE)),
    "vine_variance": Output(ANALYSIS_DIRECTORY / "vine_variance.py", (FIGURE,)),
    "rock_paper_scissors": Output(ANALYSIS_DIRECTORY / "rock_paper_scissors.py", (FIGURE,)),
    "grid_world": Output(ANALYSIS_DIRECTORY / "grid_world.py", (FIGURE,)),
    "gradient_theorem": Output(ANALYSIS_DIRECTORY / "gradient_theorem.py", (FIGURE,)),
}
BASIC_OUTPUTS = ("curves", "final_returns", "diagnostics")
IMPLIED_OUTPUTS = ("verdicts", "normalised_scores", "beside_published")
"""Tables that are written whenever a summary has their data."""
OUTPUT_NAMES = tuple(name for name in OUTPUTS if name not in IMPLIED_OUTPUTS)
"""The names that an experiment can list under `show`."""
TRPO_FIGURE, TRPO_FIGURE_OUTPUT = "trpo_figure4", "paper_curves"
"""ROOT/figures/trpo_figure4.png joins this output of `TRPO_EXPERIMENTS` in one figure."""
TRPO_EXPERIMENTS = ("trpo_cartpole", "trpo_swimmer", "trpo_locomotion")


def get_output(name: str) -> Output:
    """Look up `name`. Summaries are untrusted, so only registered scripts are ever imported."""
    if name not in OUTPUTS:
        raise make_unknown_name_error("figure or table", name, OUTPUT_NAMES)
    return OUTPUTS[name]


def get_default_outputs(method_count: int, task_count: int, has_sweep: bool) -> list[str]:
    """Return the outputs of an experiment that has no `show` key, in the report's order."""
    names = ["sweep"] if has_sweep else []
    names += ["curves", "final_returns"]
    if method_count > 1:
        names += ["aggregates", "improvement"]
        if task_count > 1:
            names += ["profiles", "efficiency"]
    return [*names, "diagnostics"]


def add_implied_outputs(
    show: Iterable[str], *, has_claims: bool, has_random_policy: bool, has_published_scores: bool
) -> list[str]:
    """Return the implied outputs that apply, followed by the names in `show`."""
    conditions = has_claims, has_random_policy, has_published_scores
    implied = [name for name, applies in zip(IMPLIED_OUTPUTS, conditions, strict=True) if applies]
    return [*implied, *show]


def select_trpo_experiments(output_names: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the experiments of the joined figure, from the `output_names` of each experiment."""
    names = [name for name in TRPO_EXPERIMENTS if TRPO_FIGURE_OUTPUT in output_names.get(name, ())]
    return names if len(names) > 1 else []


def list_output_files(root: Path, experiment: str, output_names: Iterable[str]) -> list[Path]:
    """Return every file below `root` that `experiment` has for `output_names`."""
    return [
        root / kind / experiment / f"{name}{suffix}"
        for name in output_names
        for kind in get_output(name).kinds
        for suffix in SUFFIXES[kind]
    ]
