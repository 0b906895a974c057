"""Parsing of numbers with a decimal point or comma, and with thousands separators."""

from enum import Enum, auto

import numpy as np
import pyarrow
import pyarrow.compute

from pgbench.importers.logged_run import Column

MISSING_INTEGER = -1
OTHER_MARK = {".": ",", ",": "."}


class NumberType(Enum):
    INTEGER = auto()
    """Non-negative; an empty cell is MISSING_INTEGER."""
    LENIENT_INTEGER = auto()
    """As INTEGER, but any other text is also MISSING_INTEGER."""
    FLOAT = auto()
    """An empty cell is NaN."""
    FLOAT_OR_NAN = auto()
    """As FLOAT, but the text `nan` also counts as an empty cell."""

    @property
    def is_integer(self) -> bool:
        return self in (NumberType.INTEGER, NumberType.LENIENT_INTEGER)


def match_cells(cells: pyarrow.Array, pattern: str) -> Column:
    """Return a Boolean mask of the `cells` that contain the regular expression `pattern`."""
    return pyarrow.compute.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def parse_numbers(
    cells: pyarrow.Array, number_type: NumberType, decimal_mark: str
) -> tuple[Column, Column]:
    """Return the values of `cells`, and a Boolean mask of the cells that are invalid."""
    values = _parse_floats(cells, decimal_mark)
    missing = np.isnan(values)
    if number_type.is_integer:
        missing |= (values != np.floor(values)) | (values < 0) | (values >= 2.0**63)
        values = np.where(missing, MISSING_INTEGER, values).astype(np.int64)
    if number_type is NumberType.LENIENT_INTEGER or not missing.any():
        return values, np.zeros_like(missing)
    empty_pattern = "(?i)^(nan)?$" if number_type is NumberType.FLOAT_OR_NAN else "^$"
    return values, missing & ~match_cells(cells, empty_pattern)


def _parse_floats(cells: pyarrow.Array, decimal_mark: str) -> Column:
    """Return `cells` as floats, with NaN for each cell that is not a number."""
    if not match_cells(cells, r"^-?\d+(\.\d+)?$" if decimal_mark == "." else r"^-?\d+$").all():
        separator = f"[{OTHER_MARK[decimal_mark]} '’\u00a0\u202f]"
        integer = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+)"
        pattern = rf"^[-+]?({integer}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)([eE][-+]?\d+)?$"
        cells = pyarrow.compute.replace_substring(cells, "−", "-")
        cells = pyarrow.compute.if_else(match_cells(cells, pattern), cells, "nan")
        cells = pyarrow.compute.replace_substring_regex(cells, rf"^\+|{separator}", "")
        cells = pyarrow.compute.replace_substring(cells, ",", ".")
    return cells.cast(pyarrow.float64()).to_numpy()
