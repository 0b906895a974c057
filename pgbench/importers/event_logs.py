"""TensorBoard event logs, as CleanRL, Stable-Baselines3, Tianshou and RLlib write them."""

import functools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
lazy from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
lazy from tensorboard.compat.proto.event_pb2 import Event
lazy from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
lazy from tensorboard.util.tensor_util import make_ndarray

from pgbench.errors import InputError, prefix_errors
from pgbench.importers import headings as names
from pgbench.importers.csv_reader import format_headings
from pgbench.importers.hyperparameters import apply_config, find_difference
from pgbench.importers.logged_run import Column, LoggedRun, ReadOptions, check_size, make_curve
from pgbench.importers.steps import is_counter

CLEANRL_RETURN_TAG = "charts/episodic_return"
HPARAMS_TAG = "_hparams_/session_start_info"
RECORD_FRAME_BYTES = 16
MAX_TRUNCATED_RECORD_BYTES = 256
MAX_STEP_DECREASE_FRACTION = 0.1
"""Asynchronous workers log slightly out of order; a larger decrease is another run."""


@dataclass
class ScalarSeries:
    steps: array[int] = field(default_factory=lambda: array("q"))
    values: array[float] = field(default_factory=lambda: array("d"))
    file_starts: dict[Path, int] = field(default_factory=dict)
    """The index of the first value from each file."""


def is_event_log(path: Path) -> bool:
    return "tfevents" in path.name


def read_event_run(paths: list[Path], options: ReadOptions) -> LoggedRun:
    """Return the run that wrote `paths`, which are the event files of one directory in order."""
    source = paths[0].parent
    options.reject_columns(source, "seed")
    if options.step_column not in (None, "step"):
        raise InputError(f"{source} is an event log, whose only --step-column is 'step'")
    scalars, configs = _read_files(paths)
    with prefix_errors(source):
        tag = _select_return_tag(list(scalars), options)
        metric, series = names.get_metric(tag), scalars[tag]
        steps, returns = np.asarray(series.steps), np.asarray(series.values)
        _check_step_order(steps, series)
        lengths = _find_lengths(scalars, metric, len(steps))
        if metric != names.PLAIN_METRIC and not np.isnan(returns).all():
            has_return = ~np.isnan(returns)  # The mean of no episodes is NaN.
            steps, returns = steps[has_return], returns[has_return]
            lengths = None if lengths is None else lengths[has_return]
        curve = make_curve(steps, returns, lengths)
        has_single_step_episodes = lengths is not None and (lengths == 1).all()
        if is_counter(curve.steps) and not (options.step_column or has_single_step_episodes):
            raise InputError(
                f"the step of {tag!r} increases by 1, so it counts episodes or iterations; "
                "pass --step-column step if it does count environment steps"
            )
    log_format = "CleanRL's TensorBoard logs" if tag == CLEANRL_RETURN_TAG else "TensorBoard logs"
    run = LoggedRun(source, log_format, curve, metric.row_kind)
    file_runs = {name: apply_config(run, config) for name, config in configs.items()}
    difference = find_difference({name: item.hyperparameters for name, item in file_runs.items()})
    if difference:
        raise InputError(
            f"{source} holds the logs of several runs, which differ in {difference[0]!r}; "
            "give each a subdirectory"
        )
    return functools.reduce(apply_config, reversed(configs.values()), run)


def _read_events(path: Path) -> Iterator[Any]:
    check_size(path)
    unread_bytes = path.stat().st_size
    for record in RawEventFileLoader(str(path)).Load():
        unread_bytes -= RECORD_FRAME_BYTES + len(record)
        yield Event.FromString(record)
    if unread_bytes > MAX_TRUNCATED_RECORD_BYTES:  # The loader stops silently at a bad record.
        raise InputError(f"{path} is damaged, {unread_bytes:,} bytes before its end")


def _read_files(
    paths: list[Path],
) -> tuple[dict[str, ScalarSeries], dict[str, dict[str, str]]]:
    """Return the scalars by tag, and the logged configuration by file name."""
    scalars: dict[str, ScalarSeries] = defaultdict(ScalarSeries)
    configs: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        for event in _read_events(path):
            for value in event.summary.value:
                if value.tag == HPARAMS_TAG or value.tensor.string_val:
                    configs[path.name] |= _parse_config(value)
                elif (scalar := _get_scalar(value)) is not None:
                    series = scalars[value.tag]
                    series.file_starts.setdefault(path, len(series.steps))
                    series.steps.append(event.step)
                    series.values.append(scalar)
    return scalars, configs


def _get_scalar(value: Any) -> float | None:
    """Return the number in a Summary.Value, which tf.summary stores as a tensor, or None."""
    if value.HasField("simple_value"):
        return value.simple_value
    if value.HasField("tensor") and all(dim.size == 1 for dim in value.tensor.tensor_shape.dim):
        tensor = make_ndarray(value.tensor)
        return float(tensor.item()) if tensor.dtype.kind in "fiu" else None
    return None


def _parse_config(value: Any) -> dict[str, str]:
    """Return the entries of an HParams record, or of CleanRL's Markdown table."""
    if value.tag == HPARAMS_TAG:
        session = HParamsPluginData.FromString(value.metadata.plugin_data.content)
        return {
            name: str(content).removesuffix(".0")
            for name, entry in session.session_start_info.hparams.items()
            for _, content in entry.ListFields()
        }
    if not re.match("(?i)hyperparam|hparams|config|args", value.tag):
        return {}
    text = b"".join(value.tensor.string_val).decode(errors="replace")
    return dict(re.findall(r"^\| *([\w.]+) *\| *(.*?) *\|$", text, re.MULTILINE))


def _select_return_tag(tags: list[str], options: ReadOptions) -> str:
    if options.return_column is not None:
        matches = [tag for tag in tags if tag == options.return_column]
    elif CLEANRL_RETURN_TAG in tags:
        matches = [CLEANRL_RETURN_TAG]
    else:
        matches = names.find_return_headings(tags)
    if len(matches) != 1:
        problem = "several tags could be" if matches else "no tag is recognized as"
        raise InputError(
            f"{problem} the return; pass --return-column with one of the scalar tags: "
            f"{format_headings(tags)}"
        )
    return matches[0]


def _check_step_order(steps: Column, series: ScalarSeries) -> None:
    """Reject steps that start again, whether in a later file or within one file."""
    changes = np.diff(steps, prepend=steps[0])
    if (changes[list(series.file_starts.values())] < 0).any() or (
        changes.min() < -MAX_STEP_DECREASE_FRACTION * steps.max()
    ):
        raise InputError(
            "the steps start again, so it holds the logs of several runs; give each a subdirectory"
        )


def _find_lengths(
    scalars: dict[str, ScalarSeries], metric: names.Metric, row_count: int
) -> Column | None:
    """Return the episode lengths that were logged with the `row_count` returns, if any."""
    for tag, series in scalars.items():
        if names.normalize_heading(tag) in metric.length_names and len(series.values) >= row_count:
            lengths = np.asarray(series.values)[:row_count]
            return lengths.astype(np.int64) if (lengths % 1 == 0).all() else lengths
    return None
