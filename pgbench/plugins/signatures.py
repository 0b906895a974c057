"""Plug-ins as settings: `objective: mine:f`, and the settings that f's parameters add."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.core.settings import BUILTIN_COMPONENTS, Settings
from pgbench.errors import InputError, prefix_errors
from pgbench.utils import user_code
from pgbench.utils.validation import Float, Number, to_list

PLUGIN_KINDS = {
    "objective": ("step",),
    "advantage": ("paths",),
    "step_rule": ("agent", "batch"),
    "network": (),
    "loss": ("step", "minibatch"),
    "distribution": ("feature_count", "output_count"),
    "optimizer": ("parameters",),
}
"""Each kind with the positional arguments that pgbench passes. Other parameters are settings."""
POLICY_KINDS = ("network", "distribution")
"""The kinds that a policy needs in order to act. The others are only for learning."""
REPLACED_SETTINGS = {
    "objective": ("epsilon", "beta"),
    "advantage": ("gae_lambda", "baseline", "best_episode_fraction"),
    "step_rule": (
        *("learning_rate", "anneal", "epochs", "adam_epsilon", "value_learning_rate"),
        *("value_coefficient", "entropy_coefficient", "max_gradient_norm", "kl_slope"),
        *("average_decay", "cg_iterations", "cg_damping", "fisher_stride", "max_kl"),
        *("line_search_steps", "line_search_shrink", "kl_tolerance"),
        *("normalize_minibatch_advantages", "value_clip_range", "early_stop_kl"),
        *("recompute_advantages", "weight_decay", "optimizer", "loss"),
    ),
    "network": ("hidden", "activation", "critic_hidden"),
    "loss": (),
    "distribution": (),
    "optimizer": ("adam_epsilon", "weight_decay"),
}
"""By kind, the settings that only the built-in component reads."""
RESERVED_OPTIMIZER_PARAMETERS = (
    "lr",
    "maximize",
    "foreach",
    "fused",
    "capturable",
    "differentiable",
)
"""`lr` follows `learning_rate`, and the others keep their defaults."""
ALL_SETTINGS = "settings"
"""A parameter with this name receives the whole settings object."""
NO_DEFAULT = inspect.Parameter.empty
type Plugins = tuple[tuple[str, str], ...]
"""Pairs of a kind and a `module:Name`."""
Scalar = bool | Number | str | None


def find_plugins(values: Mapping[str, Any]) -> Plugins:
    return tuple(
        (kind, str(value))
        for kind in PLUGIN_KINDS
        if (value := values.get(kind)) is not None
        and (kind not in BUILTIN_COMPONENTS or (isinstance(value, str) and ":" in value))
    )


def get_plugins(settings: Settings) -> Plugins:
    return find_plugins(vars(settings))


def get_plugin_arguments(settings: Settings, kind: str) -> dict[str, Any]:
    """Return the keyword arguments with which the plug-in of this kind is called."""
    return {
        name: settings if name == ALL_SETTINGS else getattr(settings, name)
        for name in _get_setting_parameters(kind, getattr(settings, kind))
    }


def get_distribution_name(settings: Settings) -> str:
    """Evolution strategies lack this setting."""
    return vars(settings).get("distribution", "gaussian")


def get_policy_key(settings: Settings) -> tuple[Any, ...]:
    """Return a value that is equal for two runs if their policies have the same architecture."""
    plugins = dict(get_plugins(settings))
    body = plugins.get("network") or (settings.hidden, settings.activation)
    kinds = [kind for kind in POLICY_KINDS if kind in plugins]
    arguments = [tuple(get_plugin_arguments(settings, kind).items()) for kind in kinds]
    return body, get_distribution_name(settings), *arguments


@functools.cache
def build_settings_model(algorithm: str, plugins: Plugins) -> type[Settings]:
    """Return the algorithm's settings class, extended by the settings of `plugins`."""
    base = ALGORITHMS[algorithm].settings_class
    fields: dict[str, Any] = dict.fromkeys(dict(plugins), (str, ...))
    for kind, plugin in plugins:
        with prefix_errors(kind):
            _require_replaceable(algorithm, kind, plugin)
            for name, parameter in _get_setting_parameters(kind, plugin).items():
                if hasattr(base, name) or name in PLUGIN_KINDS:
                    raise InputError(f"pgbench uses the name {name!r}; rename that argument")
                # A plug-in may give a replaced setting that was added later a type of its own.
                is_redefined = name in REPLACED_SETTINGS[kind] and name in base.expand_key({})
                if name != ALL_SETTINGS and (is_redefined or name not in base.model_fields):
                    fields[name] = _infer_type(parameter), ...
    return create_model(base.__name__, __base__=base, **fields) if plugins else base


def get_plugin_defaults(algorithm: str, plugins: Plugins) -> dict[str, Any]:
    """Return the plug-ins' defaults, which may override only those of the replaced component."""
    defaults: dict[str, Any] = {}
    fields = ALGORITHMS[algorithm].settings_class.model_fields
    for kind, plugin in plugins:
        for name, parameter in _get_setting_parameters(kind, plugin).items():
            if (default := parameter.default) is NO_DEFAULT or name == ALL_SETTINGS:
                continue
            is_shared = name in fields and name not in REPLACED_SETTINGS[kind]
            if defaults.setdefault(name, fields[name].default if is_shared else default) != default:
                raise InputError(
                    f"{name!r} has the default {default!r} in {plugin}, but {defaults[name]!r} in "
                    f"the rest of {algorithm}; rename that argument, or give it no default"
                )
    return defaults


def find_unused_settings(plugins: Plugins) -> dict[str, str]:
    """Return the settings that no longer have an effect, each with the plug-in that caused it."""
    used_names = {name for pair in plugins for name in _get_setting_parameters(*pair)}
    return {
        name: plugin
        for kind, plugin in plugins
        for name in REPLACED_SETTINGS[kind]
        if name not in used_names and ALL_SETTINGS not in _get_setting_parameters(kind, plugin)
    }


def takes_observation_shape(network: str) -> bool:
    """A network's first parameter is the observation's shape, unless it is a setting."""
    first = next(iter(_get_parameters(network)), None)
    return bool(
        first and first.default is NO_DEFAULT and first.name not in ("hidden", ALL_SETTINGS)
    )


def _get_parameters(plugin: str) -> list[inspect.Parameter]:
    try:
        # Annotations stay strings, since they may name what only a type checker imports.
        function = user_code.import_object(plugin)
        signature = inspect.signature(function, annotation_format=Format.STRING)
    except ValueError as error:
        raise InputError(str(error)) from None
    variadic_kinds = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return [p for p in signature.parameters.values() if p.kind not in variadic_kinds]


@functools.cache
def _get_setting_parameters(kind: str, plugin: str) -> dict[str, inspect.Parameter]:
    """Return the parameters that are settings. One whose default is not plain data is not."""
    parameters, positional_names = _get_parameters(plugin), PLUGIN_KINDS[kind]
    if len(parameters) < len(positional_names):
        message = f"should take ({', '.join(positional_names)}, …)"
        raise user_code.make_plugin_error(user_code.import_object(plugin), message)
    start = takes_observation_shape(plugin) if kind == "network" else len(positional_names)
    reserved_names = RESERVED_OPTIMIZER_PARAMETERS if kind == "optimizer" else ()
    return {
        parameter.name: parameter
        for parameter in parameters[start:]
        if _is_plain_data(parameter.default)
        and not parameter.name.startswith("_")
        and parameter.name not in reserved_names
    }


def _is_plain_data(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | str) for item in value)
    return value is NO_DEFAULT or isinstance(value, int | float | str | None)


def _infer_type(parameter: inspect.Parameter) -> Any:
    types: dict[type, Any] = {bool: bool, int: Number, float: Float, str: str}
    types |= dict.fromkeys((list, tuple), Annotated[tuple[Scalar, ...], BeforeValidator(to_list)])
    return types.get(type(parameter.default), Scalar)


def _require_replaceable(algorithm: str, kind: str, plugin: str) -> None:
    entry = ALGORITHMS[algorithm]
    if kind not in entry.plugin_kinds:
        raise InputError(f"{algorithm} cannot take a plug-in of this kind")
    for name in entry.adapted_coefficient_names if kind == "objective" else ():
        if name not in _get_setting_parameters(kind, plugin):
            raise InputError(f"{algorithm} adapts {name}, which {plugin} does not take")
