"""Expand sweeps: a list of values gives one method per value, and several lists give a grid."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, get_args, get_origin

from pgbench.core.settings import LayerWidths
from pgbench.errors import InputError
from pgbench.plugins import signatures
from pgbench.runs.settings import get_setting_names

MAX_POINTS = 1000
SettingValues = Mapping[str, Any]


def merge_applicable_settings(
    algorithm: str, shared: SettingValues, overrides: SettingValues
) -> dict[str, Any]:
    """Return the `shared` settings that `algorithm` has, updated with a method's `overrides`."""
    names = get_setting_names(algorithm, {**shared, **overrides})
    return {name: value for name, value in shared.items() if name in names} | dict(overrides)


def expand_grid(
    algorithm: str, shared: SettingValues, overrides: SettingValues
) -> list[dict[str, Any]]:
    """Return the values of the swept settings at each grid point, or [{}] if none is swept."""
    points: list[dict[str, Any]] = []
    all_settings = {**shared, **overrides}
    # Plug-ins are expanded first, because they determine which other settings exist.
    swept_plugins = {
        kind: all_settings[kind]
        for kind in signatures.PLUGIN_KINDS
        if isinstance(all_settings.get(kind), list)
        and (kind in overrides or kind in get_setting_names(algorithm, {}))
    }
    for plugins in _compute_product(swept_plugins):
        settings = merge_applicable_settings(algorithm, shared, {**overrides, **plugins})
        model = signatures.build_settings_model(algorithm, signatures.find_plugins(settings))
        swept_settings = {
            name: value
            for name, value in settings.items()
            if name in model.model_fields and _is_sweep(value, model.model_fields[name].annotation)
        }
        points += [plugins | point for point in _compute_product(swept_settings, len(points))]
    return points


def _is_sweep(value: object, annotation: object) -> bool:
    """Return whether `value` lists several values of a setting whose type is `annotation`.

    `hidden: [64, 64]` is one value, and `hidden: [[32], [64, 64]]` is two.
    """
    if not isinstance(value, list):
        return False
    is_tuple = get_origin(annotation) is tuple or LayerWidths in get_args(annotation)
    return not is_tuple or any(isinstance(item, list) for item in value)


def _compute_product(
    axes: Mapping[str, list[Any]], previous_point_count: int = 0
) -> list[dict[str, Any]]:
    """Return the Cartesian product of `axes`, which maps setting names to lists of values."""
    if previous_point_count + math.prod(map(len, axes.values())) > MAX_POINTS:
        raise InputError(f"its sweep has more than the limit of {MAX_POINTS:,} points")
    for name, values in axes.items():
        if not values:
            raise InputError(f"{name}: the list of values is empty")
        if duplicates := [value for index, value in enumerate(values) if value in values[:index]]:
            raise InputError(f"{name}: {duplicates[0]!r:.80} is given twice")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
