"""The network shapes for a task's spaces, and the conversion of a policy's actions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, spaces
from numpy.typing import NDArray

from pgbench.errors import InputError

Array = NDArray[Any]
Space = spaces.Space[Any]
CATEGORICAL_SPACES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
INFINITE_BOUND = 1e9
"""A bound of this magnitude counts as infinite, since tasks often use the largest float."""


class EnvSpaces(NamedTuple):
    observation_space: Space
    action_space: Space

    @classmethod
    def from_env(cls, env: Env[Any, Any]) -> EnvSpaces:
        return cls(env.observation_space, env.action_space)


@dataclass(frozen=True)
class SpaceSpec:
    """The input and output shapes of a task's networks."""

    observation_shape: tuple[int, ...]
    is_image: bool
    """Whether observations are pixels from 0 to 255."""
    is_one_hot: bool
    """Whether encoded observations are already 0 or 1."""
    action_size: int
    category_counts: tuple[int, ...]
    """The number of values of each action component. It is empty for Box actions."""


def make_space_spec(observation_space: Space, action_space: Space) -> SpaceSpec:
    """Return the network shapes for the spaces, or raise InputError for an unsupported space."""
    if isinstance(observation_space, spaces.Box):
        shape = observation_space.shape or (1,)
    else:
        try:
            shape = (spaces.flatdim(observation_space),)
        except ValueError, NotImplementedError:
            raise InputError(
                f"its observation space {observation_space} cannot be flattened"
            ) from None

    if isinstance(action_space, spaces.Box):
        choices = []
    elif isinstance(action_space, spaces.Discrete):
        choices = [int(action_space.n)]
    elif isinstance(action_space, spaces.MultiDiscrete):
        choices = action_space.nvec.ravel().tolist()
    elif isinstance(action_space, spaces.MultiBinary):
        choices = [2] * spaces.flatdim(action_space)
    else:
        raise InputError(
            f"its action space is {type(action_space).__name__}; "
            "pgbench supports Box, Discrete, MultiDiscrete and MultiBinary"
        )
    return SpaceSpec(
        observation_shape=shape,
        is_image=is_image_space(observation_space),
        is_one_hot=isinstance(observation_space, CATEGORICAL_SPACES),
        action_size=len(choices) or spaces.flatdim(action_space),
        category_counts=tuple(choices),
    )


def is_image_space(space: Space) -> bool:
    """Return whether `space` is a Box of bytes up to 255 with at least two axes."""
    return (
        isinstance(space, spaces.Box)
        and len(space.shape) >= 2
        and space.low.dtype == np.uint8
        and space.high.min() == 255
    )


class ActionHandling(NamedTuple):
    """Whether a Box action is rescaled from [-1, 1] to its bounds, and whether it is clipped."""

    rescale: bool
    clip: bool


def make_action_converter(space: Space, handling: ActionHandling) -> Callable[[Array], Array]:
    """Return a function from rows of flat actions to the shape, offset and dtype of `space`."""
    shape, dtype = (-1, *(space.shape or ())), space.dtype
    if not isinstance(space, spaces.Box):
        start = getattr(space, "start", 0)
        return lambda actions: actions.reshape(shape).astype(dtype) + start
    low, high, is_integer = space.low, space.high, space.low.dtype.kind != "f"
    center, radius = compute_center_and_radius(low.astype(float), high.astype(float))
    has_offset = handling.rescale and center.any()
    has_scale = handling.rescale and (radius != 1).any()
    # NumPy is much faster with a scalar than with an array that it must broadcast.
    if (low == low.flat[0]).all() and (high == high.flat[0]).all():
        low, high, center, radius = (
            np.array(values.flat[0]) for values in (low, high, center, radius)
        )

    def convert_actions(actions: Array) -> Array:
        if len(shape) != 2:
            actions = actions.reshape(shape)
        if has_scale:
            actions = radius * actions
        if has_offset:
            actions = center + actions
        if is_integer:
            actions = np.rint(actions)
        if handling.clip:
            actions = np.minimum(np.maximum(actions, low), high)
        return actions if handling.clip and actions.dtype is dtype else actions.astype(dtype)

    return convert_actions


def compute_center_and_radius(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the midpoint and the half-width of the interval from `low` to `high`.

    An unbounded component has radius 1 around the allowed value that is nearest to 0.
    """
    bounded = (np.abs(low) < INFINITE_BOUND) & (np.abs(high) < INFINITE_BOUND)
    nearest = np.clip(0, low, high)
    low, high = np.where(bounded, low, nearest - 1), np.where(bounded, high, nearest + 1)
    return (low + high) / 2, (high - low) / 2
