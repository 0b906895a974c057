"""Detection of a column that splits one seed's rows into several methods or runs."""

import numpy as np
import pandas as pd

from pgbench.errors import InputError
from pgbench.importers import headings as names
from pgbench.importers.csv_reader import CsvTable
from pgbench.importers.logged_run import Column, is_sorted

SAMPLE_ROWS = 50_000
MIN_SHARED_STEPS = 5
MAX_VARIANTS = 20


def get_column_values(table: CsvTable, index: int) -> list[str]:
    """Return the distinct non-empty values of text column `index`, in order of appearance."""
    return [table.categories[index][code] for code in pd.unique(table.columns[index]) if code]


def check_named_columns(table: CsvTable, headings: list[str], is_single_seed: bool) -> None:
    """Reject a table whose method or task column varies, or a seed whose run column varies."""
    kinds = {"method": names.METHOD_NAMES, "task": names.TASK_NAMES}
    for kind, candidates in ({"run": names.RUN_NAMES} if is_single_seed else kinds).items():
        for index in table.categories:
            if names.normalize_heading(headings[index]) in candidates:
                values = get_column_values(table, index)
                if len(values) > 1 and not _is_index_column(headings[index], values):
                    raise _make_mixture_error(kind, headings[index], values)


def check_splitting_columns(table: CsvTable, headings: list[str], step_index: int) -> None:
    """Reject one seed's rows if any text column, whatever its heading, separates two curves."""
    if not table.categories:
        return
    steps = table.columns[step_index]
    if len(steps) > SAMPLE_ROWS:
        if is_sorted(steps):
            table = table.select_rows(slice(SAMPLE_ROWS))
        else:
            last_step = np.partition(steps, SAMPLE_ROWS)[SAMPLE_ROWS]
            table = table.select_rows(np.flatnonzero(steps <= last_step)[: 2 * SAMPLE_ROWS])
        steps = table.columns[step_index]
    has_repeated_steps = len(np.unique(steps)) < len(steps)
    for index in table.categories:
        heading, codes = headings[index], table.columns[index]
        values = get_column_values(table, index)
        group_count = len(values) + (codes == 0).any()
        is_variant = names.is_variant_heading(heading)
        if group_count < 2 or _is_index_column(heading, values):
            continue
        if (is_variant and _has_overlapping_groups(steps, codes)) or (
            has_repeated_steps
            and (is_variant or 2 * group_count <= len(steps))
            and _separates_repeated_steps(steps, codes)
        ):
            raise _make_mixture_error("method", heading, [*values, ""])


def _is_index_column(heading: str, values: list[str]) -> bool:
    """Return whether the column numbers the parallel environments or episodes of one run."""
    return names.is_index_heading(heading) and not any(
        names.normalize_heading(value) and not names.is_index_heading(value) for value in values
    )


def _has_overlapping_groups(steps: Column, codes: Column) -> bool:
    """Return whether a few groups of rows cover overlapping ranges of steps."""
    ranges = pd.Series(steps[codes > 0]).groupby(codes[codes > 0]).agg(["min", "max"])
    return 1 < len(ranges) <= MAX_VARIANTS and ranges["min"].max() < ranges["max"].min()


def _separates_repeated_steps(steps: Column, codes: Column) -> bool:
    """Return whether the groups in `codes` share steps as separate curves do.

    Each curve has a fixed number of rows per step, and there are few curves. A measurement of
    parallel episodes has either many values or an irregular number of rows per step and value.
    """
    row_counts = pd.DataFrame({"step": steps, "code": codes}).value_counts()
    if (row_counts.groupby(level="code").nunique() > 1).any():
        return False
    groups_per_step = row_counts.groupby(level="step").size()
    if len(np.unique(codes)) > 2 * groups_per_step.max():
        return False
    shared = groups_per_step[groups_per_step > 1]
    return len(shared) >= MIN_SHARED_STEPS or 2 * shared.sum() >= len(row_counts)


def _make_mixture_error(kind: str, heading: str, values: list[str]) -> InputError:
    message = f"the column {heading!r} mixes the {kind}s {values[0]!r:.60} and {values[1]!r:.60}; "
    if kind != "run":
        message += f"import each {kind} from its own file"
    if kind != "task":
        message += "pass" if kind == "run" else ", or pass"
        message += f" --seed-column {heading!r} if its values are seeds of one method"
    return InputError(message)
