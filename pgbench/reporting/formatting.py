"""Text for the numbers and seed lists in tables."""

import itertools
import math
from collections.abc import Iterable

import pandas as pd


def format_number(value: float, reference: float | None = None) -> str:
    """Format `value` with the decimals that give `reference` about three significant digits.

    `reference` defaults to `value`. The integer part is never rounded.
    """
    if math.isnan(value):
        return "n/a"
    magnitude = abs(value if reference is None else reference)
    decimals = sum((magnitude or 1) < limit for limit in (100, 10, 0.1, 0.01, 0.001))
    return f"{value:z.{decimals}f}" if magnitude < 1e7 else f"{value:.2e}"


def format_tick(value: float, _position: float) -> str:
    """Format an amount of the budget for an axis, such as 250k or 1M."""
    for suffix, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= scale:
            return f"{value / scale:g}{suffix}"
    return f"{value:g}"


def format_interval_cell(row: pd.Series) -> str:
    """Format the `value`, `low_95` and `high_95` of `row`, with a ★ if `winner` is set."""
    numbers = row[["value", "low_95", "high_95"]].astype(float)
    # A narrow interval gets enough digits to distinguish its bounds.
    reference = min(numbers.abs().max(), 4 * (row["high_95"] - row["low_95"]) or math.inf)
    value, low, high = (format_number(number, reference) for number in numbers)
    return ("★ " if row["winner"] else "") + value + ("" if low == "n/a" else f" [{low}, {high}]")


def format_seeds(seeds: Iterable[int]) -> str:
    """Format `seeds` as ranges, such as "seeds 0-4, 100".

    The noun also stops a spreadsheet from reading a range as a date.
    """
    sorted_seeds = sorted(set(seeds))
    ranges = []
    for _, group in itertools.groupby(enumerate(sorted_seeds), lambda pair: pair[1] - pair[0]):
        first, *remaining = (seed for _, seed in group)
        ranges.append(f"{first}-{remaining[-1]}" if remaining else str(first))
    return f"{'seed' if len(sorted_seeds) == 1 else 'seeds'} {', '.join(ranges)}"
