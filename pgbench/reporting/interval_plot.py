"""The geometry of a verdict's interval plot, which the report draws as SVG."""

import math
from collections.abc import Sequence
from typing import Any

MARGIN = 0.12
"""The fraction of the plot's width that stays free on each side of the data."""


def layout_interval_plot(
    intervals: Sequence[tuple[float, float, float]], claimed_range: tuple[float, float]
) -> dict[str, Any]:
    """Return the positions of `intervals` and `claimed_range`, in percent of the plot's width.

    Each interval is `(value, low, high)`, with NaN bounds for a single seed. An infinite bound of
    `claimed_range` lies at the edge of the plot, and a finite one gets a tick.
    """
    bounds = [bound for bound in claimed_range if math.isfinite(bound)]
    values = [*bounds, *(x for interval in intervals for x in interval if math.isfinite(x))]
    center, span = (min(values) + max(values)) / 2, (max(values) - min(values)) or 1

    def compute_position(value: float) -> float:
        fraction = 0.5 + (1 - 2 * MARGIN) * (value - center) / span
        return round(100 * min(max(fraction, 0), 1), 1)

    return {
        "intervals": [
            [compute_position(interval[0] if math.isnan(x) else x) for x in interval]
            for interval in intervals
        ],
        "claimed_range": [compute_position(bound) for bound in claimed_range],
        "ticks": [(compute_position(x), f"{x:z.5g}".replace("-", "−")) for x in bounds],
    }
