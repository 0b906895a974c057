"""An experiment's methods, and the grid points that they expand to."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from pgbench.algorithms.registry import normalize_algorithm_name
from pgbench.errors import prefix_errors
from pgbench.experiments import sweeps
from pgbench.runs import labels
from pgbench.utils.text import format_settings
from pgbench.utils.validation import Float, StrictModel, to_list

Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class Method(StrictModel):
    algorithm: Annotated[str, AfterValidator(normalize_algorithm_name)]
    label: str = Field("", max_length=200, coerce_numbers_to_str=True)
    settings: Overrides = Field(default_factory=dict)
    paper: Float | None = None
    """The normalized score in the paper, which tables show beside the measured one."""
    sets_scale: bool = True
    """Whether this method's best run may define the normalized score of 1."""

    def expand_points(self, shared: dict[str, Any]) -> list[Point]:
        """Return the points of this method's grid, given the experiment's `shared` settings."""
        with prefix_errors(f"method {self.format_label(self.settings)!r}"):
            grid = sweeps.expand_grid(self.algorithm, shared, self.settings)
        points = []
        for swept in grid:
            fixed = {name: value for name, value in self.settings.items() if name not in swept}
            changes: dict[str, Any] = {
                **self.format_point_labels(fixed, swept),
                "settings": sweeps.merge_applicable_settings(
                    self.algorithm, shared, self.settings | swept
                ),
                "swept": swept,
                "baseline": False,
                "method": self,
            }
            points.append(Point.model_construct(**vars(self) | changes))
        return points

    def format_label(self, settings: dict[str, Any]) -> str:
        return self.label or f"{self.algorithm} {format_settings(settings)}".strip()

    def format_point_labels(self, fixed: dict[str, Any], swept: dict[str, Any]) -> dict[str, str]:
        """Return the `label` and the `family` of a point that name these settings."""
        family = self.format_label(fixed)
        separator = " " if family == self.algorithm else ", "
        label = separator.join(filter(None, [family, format_settings(swept)]))
        return {"label": label, "family": family}


class Point(Method):
    """A method with one value for each of its settings, including the shared ones."""

    family: str
    """The label of the method whose grid contains this point."""
    swept: dict[str, Any]
    """The values of the swept settings at this point."""
    baseline: bool
    """Whether the point comes from another experiment, whose published runs are reused."""
    method: Method = Field(exclude=True)
    """The method whose grid contains this point."""


def shorten_labels(points: list[Point], cited_labels: Collection[str]) -> list[Point]:
    """Return `points` with automatic labels that name only the settings that differ, rounded.

    The labels stay in full if two would become equal, or if one of `cited_labels` would change.
    """
    variants = [labels.Variant(point.algorithm, point.settings) for point in points]
    precisions = labels.choose_precisions(variants)
    algorithms = {point.algorithm for point in points}
    common_settings = {name: labels.find_common_settings(name, variants) for name in algorithms}

    def shorten_label(point: Point) -> Point:
        omitted = common_settings[point.algorithm] | point.swept.keys()
        fixed = {name: v for name, v in point.method.settings.items() if name not in omitted}
        rounded = (labels.round_settings(values, precisions) for values in (fixed, point.swept))
        return point.model_copy(update=point.method.format_point_labels(*rounded))

    shortened = [point if point.baseline else shorten_label(point) for point in points]
    is_distinct = len({point.label for point in shortened}) == len(points)
    keeps_citations = all(
        old.label == new.label or old.label not in cited_labels
        for old, new in zip(points, shortened, strict=True)
    )
    return shortened if is_distinct and keeps_citations else points


def _parse_methods(value: object) -> list[object]:
    """Expand each algorithm name in `value` to a method entry."""
    return [{"algorithm": item} if isinstance(item, str) else item for item in to_list(value)]


Methods = Annotated[list[Method], BeforeValidator(_parse_methods), Field(min_length=1)]
