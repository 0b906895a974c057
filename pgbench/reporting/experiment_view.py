"""What the report shows of one experiment, read from its summary, figures and tables."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pgbench.experiments.outputs import FIGURE, SUFFIXES, TABLE, get_output
from pgbench.experiments.summaries import Record
from pgbench.reporting.chart_data import encode_curve_chart, encode_diagnostic_chart
from pgbench.reporting.embedding import Download, EmbeddedImage, embed_image, read_downloads
from pgbench.reporting.results import Results
from pgbench.reporting.summary_file import list_outputs, read_summary

CURVES, PAPER_CURVES = "curves", "paper_curves"
CHART_ENCODERS = {CURVES: encode_curve_chart, "diagnostics": encode_diagnostic_chart}
"""The figures that the page replaces with interactive charts."""
HEADINGS = {
    CURVES: "Learning curves",
    PAPER_CURVES: "Beside the paper's curves",
    "paper_scores": "Beside the paper's scores",
    "family_curves": "Learning curves by family",
}
"""The headings that are not an output's name."""
OUTPUT_BY_MEASURE = {
    "normalised score": "paper_scores",
    "largest KL": "diagnostics",
    "ms per update": "costs",
    "update µs per step": "costs",
}
"""The outputs that show a measure better than the learning curves do."""


class FigureView(NamedTuple):
    image: EmbeddedImage | None
    """None if an interactive chart replaces the image."""
    downloads: list[Download]


class TableView(NamedTuple):
    content: dict[str, Any]
    """The table's JSON file."""
    downloads: list[Download]


@dataclass
class OutputView:
    heading: str
    figure: FigureView | None = None
    table: TableView | None = None
    chart_data: str | None = None


@dataclass
class ExperimentView:
    name: str
    summary: Record
    results: Results
    outputs: dict[str, OutputView]
    """By name, without the verdicts."""
    verdict_table: TableView | None

    @property
    def verdicts(self) -> list[dict[str, Any]]:
        """The details of each verdict, with its anchor and the output that shows its data."""
        details = self.verdict_table.content["details"] if self.verdict_table else []
        return [
            entry
            | {"anchor": f"{self.name}/claim-{number}", "experiment_title": self.results.name}
            | {"output": select_claim_output(entry["measure"], self.outputs, self.results)}
            for number, entry in enumerate(details, start=1)
        ]

    @property
    def downloads(self) -> list[Download]:
        views = [view for output in self.outputs.values() for view in (output.figure, output.table)]
        return [file for view in (*views, self.verdict_table) if view for file in view.downloads]

    @property
    def has_paper_values(self) -> bool:
        return PAPER_CURVES in self.outputs or bool(self.results.methods["paper"].notna().any())

    @property
    def trained_runs(self) -> list[Record]:
        return [run for run in self.summary["runs"] if "imported" not in run]

    @property
    def cpu_minutes(self) -> float:
        runs = self.trained_runs
        return sum(run.get("cpu_seconds", sum(run["seconds"].values())) for run in runs) / 60

    @property
    def provenances(self) -> list[str]:
        return sorted({_format_provenance(run) for run in self.summary["runs"]})

    @property
    def settings(self) -> tuple[list[str], dict[str, list[str]]]:
        """The settings that all methods share, and the others by method, as `name=value`."""
        settings = {
            label: [
                f"{name}={'auto' if name == 'compile' and value is None else value}"
                for name, value in run["settings"].items()
            ]
            for label, run in {run["label"]: run for run in self.trained_runs}.items()
        }
        first = next(iter(settings.values()), [])
        shared = [text for text in first if all(text in texts for texts in settings.values())]
        return shared, {
            label: [text for text in texts if text not in shared]
            for label, texts in settings.items()
        }


def read_experiment_view(root: Path, summary_path: Path) -> ExperimentView:
    name, summary = summary_path.stem, read_summary(summary_path)
    results, output_names = Results.from_record(summary), list_outputs(summary)
    outputs = {}
    for output_name in output_names:
        # Another command may be redrawing a file. It then rewrites the page as well.
        with suppress(FileNotFoundError):
            outputs[output_name] = _read_output(root, name, output_name)
        if output_name.endswith("_curves") and CURVES not in output_names:
            outputs.setdefault(CURVES, OutputView(HEADINGS[CURVES]))
    for chart_name in CHART_ENCODERS.keys() & outputs.keys():
        outputs[chart_name].chart_data = CHART_ENCODERS[chart_name](results)
    verdict_table = outputs.pop("verdicts").table if "verdicts" in outputs else None
    return ExperimentView(name, summary, results, outputs, verdict_table)


def read_figure(root: Path, stem: Path, suffixes: Iterable[str]) -> FigureView:
    image = None if stem.name in CHART_ENCODERS else embed_image(stem.with_suffix(".png"))
    return FigureView(image, read_downloads(root, stem, suffixes))


def select_claim_output(
    measure: str, outputs: Mapping[str, OutputView], results: Results
) -> str | None:
    """Return the name of the output that best shows `measure`, if there are any `outputs`."""
    candidates = [kind for kind, rows in results.measurements.items() if measure in rows]
    candidates += [OUTPUT_BY_MEASURE.get(measure, PAPER_CURVES), PAPER_CURVES, CURVES]
    candidates += [name for name, output in outputs.items() if output.figure]
    return next((name for name in (*candidates, *outputs) if name in outputs), None)


def _read_output(root: Path, experiment: str, name: str) -> OutputView:
    output = OutputView(HEADINGS.get(name, name.replace("_", " ").capitalize()))
    if FIGURE in get_output(name).kinds:
        output.figure = read_figure(root, root / FIGURE / experiment / name, SUFFIXES[FIGURE])
    if TABLE in get_output(name).kinds:
        stem = root / TABLE / experiment / name
        content = json.loads(stem.with_suffix(".json").read_bytes())
        output.table = TableView(content, read_downloads(root, stem, (".csv", ".md", ".tex")))
    return output


def _format_provenance(run: Record) -> str:
    if "imported" in run:
        return f"{run['algorithm']}: imported from {run['imported']['format']}"
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    commit = f"commit {run['commit']}, " if run["commit"] else ""
    return f"{'Published' if 'published' in run else 'Own'}: {commit}{versions}, on {run['cpu']}"
