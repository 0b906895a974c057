"""The data of an experiment's interactive charts, which web/charts.js draws."""

import base64
import gzip
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from matplotlib.colors import to_hex
from scipy import stats

from pgbench.reporting import diagnostics
from pgbench.reporting.results import Results
from pgbench.reporting.statistics import CONFIDENCE_LEVEL
from pgbench.reporting.style import get_line_styles

SIGNIFICANT_DIGITS = 4
DIAGNOSTIC_SCALES = {"kl": {"distr": 3}, "explained_variance": {"range": [-0.25, 1.05]}}
"""uPlot's options for a y axis. The distribution 3 is logarithmic."""


def encode_curve_chart(results: Results) -> str:
    """Return a chart with a panel per task, and the learning curve of each run."""
    runs_by_cell, point_count = defaultdict(list), 0
    columns = results.all_runs[["label", "task", "seed", "status", "curves"]]
    for label, task, seed, status, curves in columns.itertuples(index=False):
        values = _round_values(curves[results.unit]["values"])
        point_count = max(point_count, len(values))
        # A seed may exceed the integers that JavaScript represents exactly.
        runs_by_cell[label, task].append({"seed": str(seed), "status": status, "values": values})
    labels = results.methods.index
    panels = [
        {"title": task, "groups": [_build_group(runs_by_cell[label, task]) for label in labels]}
        for task in results.tasks
    ]
    return _encode_chart(results, panels, point_count)


def encode_diagnostic_chart(results: Results) -> str:
    """Return a chart with a panel per task and diagnostic, and each method's median as one run."""
    medians = diagnostics.compute_medians(results)
    runs = {key: [{"values": _round_values(median)}] for key, median in medians.items()}
    names, labels = diagnostics.list_diagnostics(results), results.methods.index
    panels = [
        {
            "title": f"{task}: {diagnostics.AXIS_LABELS[name]}",
            "scale": DIAGNOSTIC_SCALES.get(name, {}),
            "groups": [{"runs": runs.get((label, task, name), [])} for label in labels],
        }
        for task in results.tasks
        for name in names
    ]
    return _encode_chart(results, panels, max(map(len, medians.values()), default=0))


def _encode_chart(results: Results, panels: list[dict[str, Any]], point_count: int) -> str:
    """Return the chart as gzipped JSON in Base64, in which no label can end an HTML element."""
    styles = get_line_styles(results)
    chart = {
        "unit": results.unit,
        "amount": results.amount,
        "pointCount": point_count,
        "methods": [_describe_method(label, styles[label]) for label in results.methods.index],
        "panels": panels,
    }
    content = json.dumps(chart, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


def _describe_method(label: str, style: dict[str, Any]) -> dict[str, Any]:
    linestyle = style["linestyle"]
    dashes = linestyle[1] if isinstance(linestyle, tuple) else ()
    return {"label": label, "color": to_hex(style["color"]), "dashes": dashes}


def _build_group(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Return one method's `runs` on one task, with the t quantile of their mean's interval."""
    sample_size = sum(run["status"] != "incomplete" for run in runs)
    quantile = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, sample_size - 1) if sample_size > 1 else None
    return {"runs": runs, "quantile": quantile}


def _round_values(values: Iterable[float | None]) -> list[float | None]:
    return [
        None if value is None or math.isnan(value) else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        for value in values
    ]
