"""Python expressions that recreate values exactly."""

import ast
import pickle
from contextlib import suppress
from typing import Any

import numpy as np


def format_literal(value: Any) -> str | None:
    """Return the source of a float or of a Python literal, and None for any other value."""
    if isinstance(value, float):  # This includes NumPy's float64 and infinity.
        return f"float('{float(value)}')"
    with suppress(ValueError, SyntaxError):
        return repr(value) if ast.literal_eval(repr(value)) == value else None
    return None


def format_value(value: Any) -> str | None:
    """Extend `format_literal` to numeric arrays and to containers of such values."""
    if literal := format_literal(value):
        return literal
    if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
        array = f"__import__('numpy').array({format_value(value.tolist())}, {value.dtype.name!r})"
        return (
            f"{array}[()]" if isinstance(value, np.generic) else f"{array}.reshape({value.shape})"
        )
    if type(value) in (list, tuple, dict):
        items = list(map(format_value, value.items() if type(value) is dict else value))
        if None not in items:
            return f"{type(value).__name__}([{', '.join(filter(None, items))}])"
    return None


def are_equal(first: Any, second: Any) -> bool:
    """Compare by `==`, or by pickled content if that is undefined or compares identities."""
    if type(first) is not type(second):
        return False
    with suppress(ValueError, RuntimeError):  # An array's comparison has no truth value.
        if first == second:
            return True
    if hasattr(first, "tolist"):
        return bool(first.tolist() == second.tolist())
    with suppress(pickle.PicklingError, TypeError, AttributeError):
        return pickle.dumps(first) == pickle.dumps(second)
    return False
