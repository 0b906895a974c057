"""Wraps the plug-ins that take part in an update, and validates their results."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from pgbench.core.advantages import AdvantageEstimate, AdvantageEstimator, Trajectories
from pgbench.core.agent import Agent, Metrics
from pgbench.core.algorithm import OptimizerFactory, PolicyGradient, UpdateRule
from pgbench.core.batch import Batch, ObjectiveInput
from pgbench.core.objectives import BoundLoss, Objective
from pgbench.core.settings import Settings
from pgbench.errors import InputError, prefix_errors
from pgbench.plugins.signatures import get_plugin_arguments, get_plugins
from pgbench.utils.user_code import import_object, make_plugin_error, wrap_user_errors

RESERVED_METRIC_NAMES = {
    *("steps", "episodes", "updates", "branch_steps", "kl", "entropy", "beta"),
    *("policy_loss", "value_loss", "explained_variance", "clip_fraction"),
}
"""pgbench logs these itself, so a step rule's values of these names get the prefix "own_"."""
type Constants = tuple[tuple[str, Any], ...]


def apply_plugins(algorithm: PolicyGradient, settings: Settings) -> PolicyGradient:
    """Return `algorithm` with the components that `settings` replaces."""
    adapters: dict[str, tuple[str, Callable[..., Any]]] = {
        "objective": ("objective", _adapt_objective),
        "advantage": ("advantage", _adapt_advantage),
        "step_rule": ("update", _adapt_step_rule),
        "loss": ("loss_plugin", _adapt_loss),
        "optimizer": ("optimizer_plugin", _adapt_optimizer),
    }
    components = {}
    for kind, plugin in get_plugins(settings):
        if kind in adapters:
            field, adapt = adapters[kind]
            components[field] = adapt(import_object(plugin), get_plugin_arguments(settings, kind))
    return dataclasses.replace(algorithm, **components)


def _adapt_objective(function: Objective, arguments: dict[str, Any]) -> Objective:
    return _make_scalar_function(function, *_split_arguments(arguments))


def _adapt_loss(function: Callable[..., Tensor], arguments: dict[str, Any]) -> BoundLoss:
    coefficient_names, constants = _split_arguments(arguments)
    coefficients = {name: torch.tensor(arguments[name]) for name in coefficient_names}
    return BoundLoss(_make_scalar_function(function, coefficient_names, constants), coefficients)


def _split_arguments(arguments: dict[str, Any]) -> tuple[tuple[str, ...], Constants]:
    """Return the names of the float arguments, which become tensors, and the other arguments."""
    coefficient_names = tuple(name for name, value in arguments.items() if isinstance(value, float))
    constants = tuple(item for item in arguments.items() if item[0] not in coefficient_names)
    return coefficient_names, constants


@functools.cache
def _make_scalar_function(
    function: Callable[..., Tensor], coefficient_names: tuple[str, ...], constants: Constants
) -> Callable[..., Tensor]:
    """Return one object for all values of the coefficients, so that runs share its kernels."""

    def compute_scalar(step: ObjectiveInput, /, *inputs: Any, **coefficients: Tensor) -> Tensor:
        value = function(step, *inputs, **dict(constants), **coefficients)
        if not isinstance(value, Tensor) or value.dim():
            expected = "a tensor of one number, such as a mean over the batch"
            raise make_plugin_error(function, f"should return {expected}, not {_describe(value)}")
        if any(tensor.requires_grad for tensor in step.new) and not value.requires_grad:
            raise make_plugin_error(function, "has no gradient with respect to step.new")
        return value

    vars(compute_scalar)["__signature__"] = inspect.Signature(
        [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in ("_", *coefficient_names)]
    )
    return compute_scalar


def _adapt_advantage(function: Any, arguments: dict[str, Any]) -> AdvantageEstimator:
    def compute_advantages(trajectories: Trajectories, settings: Settings) -> AdvantageEstimate:
        shapes = [trajectories.values.shape, trajectories.rewards.shape]
        result = function(trajectories, **arguments)
        if not isinstance(result, tuple) or [getattr(x, "shape", None) for x in result] != shapes:
            expected = f"advantages and value targets, each an array of shape {shapes[0]}"
            raise make_plugin_error(function, f"should return {expected}, not {_describe(result)}")
        return AdvantageEstimate(*map(np.asarray, result))

    return compute_advantages


def _adapt_step_rule(function: Any, arguments: dict[str, Any]) -> UpdateRule:
    def update(agent: Agent, batch: Batch, settings: Settings) -> Metrics:
        old_tensors = agent.weights, agent.policy_weights, agent.critic_weights
        metrics = function(agent, batch, **arguments)
        agent.report_uncompiled("a step rule, apart from the toolkit's functions that it calls")
        new_tensors = agent.weights, agent.policy_weights, agent.critic_weights
        for old, new in zip(old_tensors, new_tensors, strict=True):
            if old is not new or new.requires_grad:
                raise make_plugin_error(
                    function, "should change the weights in place, as add_ does"
                )
        if metrics is None:
            return {}
        if not isinstance(metrics, Mapping):
            raise make_plugin_error(function, "should return nothing, or a dict of numbers")
        return {
            f"own_{name}" if name in RESERVED_METRIC_NAMES else str(name): float(value)
            for name, value in metrics.items()
        }

    return update


def _adapt_optimizer(optimizer_class: Any, arguments: dict[str, Any]) -> OptimizerFactory:
    def create_optimizer(parameters: list[nn.Parameter], learning_rate: float) -> Optimizer:
        with prefix_errors(f"optimizer {optimizer_class.__name__}"), wrap_user_errors():
            if not (isinstance(optimizer_class, type) and issubclass(optimizer_class, Optimizer)):
                raise InputError("it should be a subclass of torch.optim.Optimizer")
            return optimizer_class(parameters, lr=learning_rate, **arguments)  # type: ignore[call-arg]

    return create_optimizer


def _describe(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe, value))})"
    if isinstance(value, Tensor | np.ndarray):
        return f"{type(value).__name__} of shape {tuple(value.shape)}"
    return type(value).__name__
