"""The types of the registry's entries, which say what an algorithm is made of."""

# Without this, dataclass would evaluate the annotations, and planning would import torch.
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

lazy import numpy as np
lazy import torch

from pgbench.core.settings import Settings
lazy from pgbench.core.advantages import AdvantageEstimator
lazy from pgbench.core.agent import Agent, Metrics
lazy from pgbench.core.batch import Batch, Rollout
lazy from pgbench.core.objectives import BoundLoss, Objective
lazy from pgbench.environments.spaces import Array

type CriticKind = Literal["none", "state_value", "action_value"]
type UpdateRule = Callable[[Agent, Batch, Any], Metrics]
"""Changes the agent's weights, given a batch and the settings. Returns the values to log."""
type OptimizerFactory = Callable[[list[torch.nn.Parameter], float], torch.optim.Optimizer]
"""Takes the parameters and the learning rate."""


@dataclass(frozen=True)
class BranchSampler:
    """Builds a batch by branching from a rollout's states, in place of using its steps."""

    get_state_count: Callable[[Any], int]
    """From the settings, how many simulator states the rollout must save."""
    sample_batch: Callable[[Any, Rollout], tuple[Batch, Metrics]]
    """Takes the learner and the rollout."""


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    name: str
    settings_class: type[Settings]
    revision: int = 1
    """Raise it when the behavior changes. That retrains its runs and retires its published ones."""
    plugin_kinds: tuple[str, ...] = ()
    """The components that a user may replace."""
    max_weight_count: int = 100_000_000
    uses_gradients: bool = True
    critic: CriticKind = "none"
    branch_sampler: BranchSampler | None = None
    adapted_coefficient_names: tuple[str, ...] = ()
    """The objective's settings that change during a run, which an objective plug-in must take."""


@dataclass(frozen=True, kw_only=True)
class PolicyGradient(Algorithm):
    """An advantage estimator, an objective and an update rule."""

    advantage: AdvantageEstimator
    objective: Objective
    update: UpdateRule
    adapt_coefficients: Callable[[Metrics, Any], dict[str, float]] | None = None
    """From an update's metrics and the settings, the objective's coefficients for the next one."""
    loss_plugin: BoundLoss | None = None
    optimizer_plugin: OptimizerFactory | None = None
    plugin_kinds: tuple[str, ...] = (
        "objective",
        "advantage",
        "step_rule",
        "network",
        "distribution",
    )


@dataclass(frozen=True, kw_only=True)
class EvolutionStrategy(Algorithm):
    """A search over a policy's weights that sees only their returns."""

    create_strategy: Callable[[Array, Any, np.random.Generator], Any]
    """Takes the initial weights, the settings and a generator."""
    uses_gradients: bool = False
