"""The tables and figures of docs/results.md, from the published runs alone.

python -m pgbench.reporting.results_page rewrites them in a clone.
"""

import functools
import io
import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pgbench.experiments import published
from pgbench.experiments.outputs import TRPO_EXPERIMENTS, TRPO_FIGURE
from pgbench.experiments.schema import list_builtin_experiments, load_builtin_experiment
from pgbench.experiments.summaries import Record
from pgbench.reporting import final_returns, measures, papers, verdicts
from pgbench.reporting.formatting import format_number
from pgbench.reporting.rendering import load_renderer, plot_trpo_figure
from pgbench.reporting.results import Results
from pgbench.reporting.style import use_theme
from pgbench.reporting.tables import Table, format_markdown, pivot_by_task
from pgbench.runs.migration import migrate_record
from pgbench.runs.provenance import format_commits, list_distinct_values
from pgbench.utils import files
from pgbench.utils.paths import WORKFLOW_DIRECTORY

PAGE_PATH = WORKFLOW_DIRECTORY / "docs" / "results.md"
BLOCK_PATTERN = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.S)
FIGURE_PATTERN = re.compile(r"\(figures/(\w+)-(\w+)\.png\)")
METHODS_BY_ALGORITHM = {
    "PPO": [
        ("ppo_objectives", "Clipping, ε = 0.2"),
        ("algorithms", "ppo"),
        ("classic_control", "ppo"),
    ],
    "TRPO": [("ppo_comparison", "TRPO"), ("algorithms", "trpo")],
    "REINFORCE": [("algorithms", "reinforce")],
    "A2C": [("ppo_comparison", "A2C")],
    "A2C+TrustRegion": [("ppo_comparison", "A2C with a trust region")],
    "VanillaPG-adaptive": [("ppo_comparison", "Vanilla PG, adaptive")],
    "CEM": [("ppo_comparison", "CEM")],
}
"""The `(experiment, label)` pairs of each algorithm, by its name in elsewhere.csv."""


@functools.cache
def load_published_results() -> dict[str, Results]:
    """Return the published results of each built-in experiment, by name."""
    summaries = {name: published.build_summary(name) for name in list_builtin_experiments()}
    return {
        name: Results.from_record(migrate_record(summary))
        for name, summary in summaries.items()
        if summary
    }


def load_published_runs(name: str) -> list[Record]:
    """Return the summaries of the published runs of the experiment `name`, from any look."""
    return [record for record in published.read_records(name).values() if "kind" not in record]


def format_progress() -> str:
    """Return a table of each experiment's published run count and training time."""
    rows = []
    runs_by_identity: dict[str, Any] = {}
    for name in list_builtin_experiments():
        runs, experiment = load_published_runs(name), load_builtin_experiment(name)
        runs_by_identity |= {run["identity"]: run for run in runs}
        hours = f"{sum(run['cpu_seconds'] for run in runs) / 3600:.2f}"
        diverged = str(sum(run["status"] == "diverged" for run in runs))
        count = sum(run["seed"] in experiment.seeds for run in runs)
        added_count = str(len(runs) - count) if experiment.max_seeds else ""
        rows.append((name, f"{count} of {len(experiment.runs)}", added_count, diverged, hours))
    runs = list(runs_by_identity.values())
    caption = (
        f"{len(runs):,} distinct runs, {sum(run['spent']['steps'] for run in runs):,} steps and "
        f"{sum(run['cpu_seconds'] for run in runs) / 3600:.1f} core-hours of training, on "
        f"{'; '.join(list_distinct_values(run['cpu'] for run in runs))}, at commit "
        f"{format_commits(run['commit'] for run in runs)}."
    )
    headings = ["Experiment", "Runs", "Runs of later looks", "Diverged", "Core-hours"]
    return _format_table(caption, pd.DataFrame(rows, columns=headings))


def format_verdicts() -> str:
    """Return one table with the verdict of every published experiment's claims."""
    tables = {
        results.name: verdicts.build_table(results)
        for results in load_published_results().values()
        if results.claims
    }
    cells = {name: verdict_table.cells for name, verdict_table in tables.items()}
    table = pd.concat(cells, names=["Experiment"]).reset_index("Experiment")
    table["Experiment"] = table["Experiment"].mask(table["Experiment"].duplicated(), "")
    verdict_counts = pd.concat(entry.data["verdict"] for entry in tables.values()).value_counts()
    counts = ", ".join(f"{count} × {verdict}" for verdict, count in verdict_counts.items())
    table = table[["Experiment", "Claim", "Verdict", "Paper", "Ours"]]
    return format_markdown(Table(f"{len(table)} claims: {counts}.", table, table, prose=True))


def format_output_table(output: str, name: str) -> str:
    """Return the table of the renderer `output` for the published experiment `name`."""
    return format_markdown(load_renderer(output).build_table(load_published_results()[name]))


def load_stand_in_runs() -> pd.DataFrame:
    """Return the published runs on the TRPO paper's stand-ins, with reward per step and speed."""
    runs = load_published_results()["trpo_locomotion"].runs
    return runs.assign(
        reward=runs["final_score"] / runs["task"].map(measures.get_time_limit),
        speed=measures.compute_forward_speed(runs),
    )


def format_stand_ins() -> str:
    """Return each method's final results on the stand-ins, beside the paper's last value."""
    rows, budget = [], load_builtin_experiment("trpo_locomotion").budget
    for task, task_runs in load_stand_in_runs().groupby("task"):
        paper_curves = papers.get_paper_curves(str(task), budget.unit, budget.amount)
        paper_rewards = paper_curves.iloc[-1].map("{:.2f}".format)
        for method, method_runs in task_runs.groupby("label", sort=False):
            rows.append(
                {
                    "Task and method": f"{papers.TRPO_PANELS[str(task)]}: {method}",
                    "Paper": paper_rewards.get(method, ""),
                    "Ours": f"{method_runs['reward'].mean():.2f}",
                    "By seed": ", ".join(map("{:.2f}".format, method_runs["reward"])),
                    "Speed, m/s": f"{method_runs['speed'].mean():.2f}",
                    "Episode length": f"{method_runs['final_length'].mean():.0f}",
                }
            )
    caption = (
        "Final reward per step of the time limit, where standing still earns 1. The speed also "
        "covers the whole time limit, so a fall lowers it."
    )
    return _format_table(caption, pd.DataFrame(rows))


def format_step_counts(*names: str) -> str:
    """Return the range of steps per run, by method and task, in the experiments `names`."""
    runs = pd.concat(load_published_results()[name].runs for name in names)
    steps = runs["spent"].map(lambda spent: round(spent["steps"] / 1000))
    ranges = runs.assign(method=runs["label"], steps=steps).groupby(["method", "task"], sort=False)
    data = ranges["steps"].agg(["min", "max"]).reset_index()
    text = (
        f"{low:,}" if low == high else f"{low:,} to {high:,}"
        for low, high in zip(data["min"], data["max"], strict=True)
    )
    cells = pivot_by_task(data, text).fillna("").reset_index(names="Method")
    return _format_table("Environment steps per run, in thousands, as a range over seeds.", cells)


def load_external_returns() -> pd.DataFrame:
    """Return the final returns that other sources report, by source, algorithm and task."""
    return pd.read_csv(published.PUBLISHED_DIRECTORY / "elsewhere.csv")


def format_external_results() -> str:
    """Return a table per algorithm with a column per source, and each source's metric."""
    external_rows = load_external_returns()
    external_rows["text"] = (
        external_rows["mean"].map(format_number) + " (" + external_rows["task_version"] + ")"
    )
    sections, source_rows = [], []
    for algorithm, methods in METHODS_BY_ALGORITHM.items():
        reference_rows = external_rows[external_rows["algorithm"] == algorithm]
        local_rows = pd.DataFrame(
            [row for method in methods for row in _list_final_returns(*method)]
        )
        if len(local_rows) and (tasks := set(local_rows["task"]) & set(reference_rows["task"])):
            rows = pd.concat(
                [source[source["task"].isin(tasks)] for source in (local_rows, reference_rows)]
            )
            table = rows.pivot(index="task", columns="source", values="text")
            table = table[rows["source"].unique()].fillna("").reset_index(names="Task")
            sections.append(_format_table(f"{algorithm}:", table))
            source_rows.append(rows)
    sources = pd.concat(source_rows).groupby(["source", "metric"], sort=False, as_index=False)
    legend = sources.agg(
        steps=("steps", lambda steps: " or ".join(map("{:,}".format, steps.unique())))
    )
    legend = legend.rename(columns=str.capitalize)
    return "\n".join(
        [*sections, format_markdown(Table("What each source reports:", legend, legend, prose=True))]
    )


def _list_final_returns(name: str, label: str) -> list[Record]:
    """Return the final returns of `label` in the experiment `name`, as rows of elsewhere.csv."""
    if not (results := load_published_results().get(name)):
        return []
    data = final_returns.build_table(results).data
    rows = []
    for row in data[data["method"] == label].to_dict("records"):
        task, _, version = row["task"].rpartition("-")
        margin = format_number(row["margin_95"], row["mean"])
        text = f"{format_number(row['mean'])} ± {margin} ({version})"
        metric = f"{results.score_window}, ± Student's 95% margin"
        source = {"source": f"pgbench, {name}", "steps": results.amount, "metric": metric}
        rows.append(source | {"task": task, "text": text})
    return rows


def _format_table(caption: str, cells: pd.DataFrame) -> str:
    return format_markdown(Table(caption, cells, cells))


BLOCK_FORMATTERS: dict[str, Callable[..., str]] = {
    "progress": format_progress,
    "all_verdicts": format_verdicts,
    "scores_of": functools.partial(format_output_table, "normalised_scores"),
    "returns_of": functools.partial(format_output_table, "final_returns"),
    "agreement_of": functools.partial(format_output_table, "paper_curves"),
    "stand_ins": format_stand_ins,
    "step_counts": format_step_counts,
    "external_results": format_external_results,
}


def render_page(page: str) -> str:
    """Return `page` with every generated block recomputed from the published runs."""

    def render_block(block: re.Match[str]) -> str:
        name, *arguments = block[2].split()
        return f"{block[1]}\n{BLOCK_FORMATTERS[name](*arguments)}\n{block[3]}"

    return BLOCK_PATTERN.sub(render_block, page)


def plot_published_figure(experiment: str, name: str) -> Figure:
    """Plot the output `name` of `experiment`, or the joined figure if these name it."""
    results = load_published_results()
    if f"{experiment}_{name}" == TRPO_FIGURE:
        return plot_trpo_figure([results[key] for key in TRPO_EXPERIMENTS if key in results])
    return load_renderer(name).build_figure(results[experiment])


def main() -> None:
    page = render_page(PAGE_PATH.read_text())
    files.write_atomically(PAGE_PATH, page.encode())
    for experiment, name in FIGURE_PATTERN.findall(page):
        with use_theme():
            plot_published_figure(experiment, name).savefig(image := io.BytesIO(), dpi=130)
        files.write_atomically(
            PAGE_PATH.parent / "figures" / f"{experiment}-{name}.png", image.getvalue()
        )


if __name__ == "__main__":
    main()
