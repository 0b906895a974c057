"""Replications of the policy-gradient papers: REINFORCE, TRPO and PPO. See docs/python.md."""

lazy from pgbench.api import (
    compare,
    evaluate,
    import_runs,
    load_curves,
    load_policy,
    load_published,
    plot,
    report,
    status,
    train,
)
lazy from pgbench.errors import InputError
lazy from pgbench.runs.loading import load_episodes, load_evaluations, load_updates
lazy from pgbench.utils.version import __version__

__all__ = [
    "InputError",
    "__version__",
    "compare",
    "evaluate",
    "import_runs",
    "load_curves",
    "load_episodes",
    "load_evaluations",
    "load_policy",
    "load_published",
    "load_updates",
    "plot",
    "report",
    "status",
    "train",
]
