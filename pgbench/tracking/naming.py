"""The names, groups and configs of W&B runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pgbench.runs.labels import make_labels
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest

MAX_NAME_LENGTH = 64
"""The service rejects longer names, groups and tags, although offline mode accepts them."""
METHOD_KEYS = ("algorithm", "settings", "budget", "code", "parts_code")
"""Runs of one method agree on these keys, whatever their task and seed."""


@dataclass(frozen=True)
class RunDescription:
    """The arguments of `wandb.init` that describe a run."""

    name: str
    tags: Sequence[str]
    group: str | None = None
    job_type: str | None = None
    config: dict[str, Any] = field(default_factory=dict)


def describe_training_run(request: Mapping[str, Any]) -> RunDescription:
    """Describe the W&B run of the training run in the upload request `request`."""
    config = {"seed": request["seed"], "identity": request["identity"]}
    method_name = make_method_name(request)
    return _describe_run(request, method_name, f"seed {request['seed']}", request["tags"], config)


def describe_mean_curve(experiment: str, runs: Sequence[Mapping[str, Any]]) -> RunDescription:
    """Describe the W&B run of the mean over `runs`, the summaries of one method on one task."""
    config = {"seeds": [run["seed"] for run in runs], "label": runs[0]["label"]}
    # A filter on the method's name must not count the mean as another seed.
    method_name = f"{make_method_name(runs[0])} mean"
    return _describe_run(runs[0], method_name, f"mean of {len(runs)}", [experiment], config)


def make_method_name(run: Mapping[str, Any]) -> str:
    """Return the label of `run`, followed by a hash of its settings, budget and code."""
    (label,) = make_labels([{**run, "ended": ""}])
    return f"{label} {compute_digest([run.get(key) for key in METHOD_KEYS])[:8]}"


def shorten_name(name: str) -> str:
    """Limit `name` to MAX_NAME_LENGTH characters. Distinct names stay distinct."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    suffix = f" {compute_digest(name)[:8]}"
    return name[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _describe_run(
    run: Mapping[str, Any],
    method_name: str,
    seed_description: str,
    tags: Sequence[str],
    extra_config: dict[str, Any],
) -> RunDescription:
    task = files.slugify(run["task"])
    return RunDescription(
        name=f"{run['algorithm']} {seed_description} {task}",
        tags=tags,
        group=f"{method_name} {task}",
        config={
            **run["settings"],
            **{key: run[key] for key in ("algorithm", "task", "budget")},
            # CleanRL logs these two keys, and openrlbenchmark filters on them.
            "env_id": run["task"],
            "exp_name": method_name,
            **extra_config,
        },
    )
