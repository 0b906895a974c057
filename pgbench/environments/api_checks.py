"""Checks that what an environment returns follows Gymnasium's API.

A value is rejected only if training would misread it. Another dtype, an extra axis of length 1
and a value outside a Box's bounds are all accepted.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from pgbench.environments.spaces import Array, Space, is_image_space
from pgbench.errors import InputError

RESULT_FIELDS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


class ApiViolationError(InputError):
    """An environment returned a value that Gymnasium's API does not allow."""


def check_result(method_name: str, result: Any) -> Any:
    """Return `result` if it is the tuple that `reset` or `step` must return."""
    fields, is_sequence = RESULT_FIELDS[method_name], isinstance(result, (tuple, list))
    if is_sequence and len(result) == len(fields):
        return result
    actual = f"{len(result)} values" if is_sequence else f"one {type(result).__name__}"
    raise ApiViolationError(
        f"{method_name}() must return the tuple ({', '.join(fields)}), but returned {actual}"
    )


def convert_scalar(name: str, value: Any) -> float:
    """Convert a reward or a flag, which may be an array of one element, to a float."""
    if isinstance(value, (float, int)):
        return value
    array = np.asarray(value)
    try:
        return float(array.item())
    except TypeError, ValueError:
        raise ApiViolationError(
            f"step() must return one number as `{name}`, but returned {value!r:.80}"
        ) from None


class ObservationEncoder:
    """Validates the observations of `space` and converts them to the arrays that a policy reads."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.is_box, self.is_image = isinstance(space, spaces.Box), is_image_space(space)

    def encode(self, observation: Any) -> Array:
        if self.is_box:
            # Only an image is cast to its space's dtype. Any other Box is stored as float32.
            return _check_array(self.space, observation, "the observation", self.is_image)
        _check_observation(self.space, observation, "the observation")
        return np.asarray(spaces.flatten(self.space, observation))


def _check_observation(space: Space, value: Any, name: str) -> None:
    if isinstance(space, spaces.Discrete):
        index = value if isinstance(value, (int, np.integer)) else _check_array(space, value, name)
        if not int(space.start) <= index < int(space.start) + int(space.n):
            raise _make_error(name, f"is {value!r:.80}", space)
    elif isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not space.keys() <= value.keys():
            raise _make_error(name, f"is not a dict with the keys {list(space.keys())}", space)
        for key, subspace in space.items():
            _check_observation(subspace, value[key], f"{name}[{key!r}]")
    elif isinstance(space, spaces.Tuple):
        if not isinstance(value, (tuple, list, np.ndarray)) or len(value) != len(space):
            raise _make_error(name, f"is not a tuple of {len(space)} values", space)
        for index, subspace in enumerate(space):
            _check_observation(subspace, value[index], f"{name}[{index}]")
    elif isinstance(space, spaces.MultiDiscrete):
        offsets = _check_array(space, value, name) - space.start
        if ((offsets < 0) | (offsets >= space.nvec)).any():
            raise _make_error(name, f"is {value!r:.80}", space)
    elif isinstance(space, (spaces.Box, spaces.MultiBinary)):
        _check_array(space, value, name)


def _check_array(space: Space, value: Any, name: str, is_cast: bool = True) -> Array:
    """Return `value` in the shape of `space`. If `is_cast`, an integer dtype must represent it."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            array = np.array([float(item) for item in array.flat]).reshape(array.shape)
    except TypeError, ValueError:
        raise _make_error(name, f"is {value!r:.80}, not an array of numbers", space) from None
    shape, dtype = space.shape or (), space.dtype
    if array.shape != shape:
        lengths = [length for length in shape if length != 1]
        if array.squeeze().shape not in (tuple(lengths), (np.prod(shape),)):
            raise _make_error(name, f"has the shape {array.shape}, not {shape}", space)
        array = array.reshape(shape)
    if is_cast and dtype is not None and dtype.kind != "f" and array.dtype != dtype:
        with np.errstate(invalid="ignore"):
            altered = array[array.astype(dtype) != array]
        if altered.size:
            problem = f"has the {array.dtype} value {altered[0]:g}, which {dtype} cannot represent"
            raise _make_error(name, problem, space)
    return array


def _make_error(name: str, problem: str, space: Space) -> ApiViolationError:
    return ApiViolationError(f"{name} {problem}, so it is not in the observation space {space}")
