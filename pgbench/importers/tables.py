"""Tables of returns: plain CSV files, other tools' progress files, and charts' exports."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pgbench.errors import InputError, prefix_errors
from pgbench.importers import headings as names
from pgbench.importers import mixed_rows
from pgbench.importers.csv_reader import (
    CsvTable,
    Header,
    NumberColumn,
    find_header,
    format_headings,
    read_csv,
)
from pgbench.importers.hyperparameters import apply_config
from pgbench.importers.logged_run import (
    MAX_STEPS,
    Column,
    LoggedRun,
    ReadOptions,
    RowKind,
    check_size,
    is_sorted,
)
from pgbench.importers.number_parsing import MISSING_INTEGER, NumberType
from pgbench.importers.run_names import CLEANRL_NAME_PATTERN, assign_seeds
from pgbench.importers.steps import RunRows, interpret_steps
from pgbench.importers.table_layout import TableLayout, count_roles, select_layout
from pgbench.runs.spec import MAX_SEEDS

TABLE_FORMAT = "a CSV file"


def read_table_runs(path: Path, options: ReadOptions) -> list[LoggedRun]:
    """Return one run per seed and return column. Rows without a return are skipped."""
    check_size(path)
    with prefix_errors(path):
        header = find_header(path, lambda headings: count_roles(headings, options))
        try:
            layout = select_layout(header.headings, options)
            _check_exported_tag(path, header.headings, layout, options)
            table = _read_columns(path, header, layout, options)
            mixed_rows.check_named_columns(table, header.headings, is_single_seed=False)
            return [
                run
                for seed, seed_table in _split_by_seed(table, layout.seed)
                for run in _make_runs(path, header.headings, layout, seed, seed_table, options)
            ]
        except InputError as error:
            raise InputError(f"{error}. Headings: {format_headings(header.headings)}") from None


def _check_exported_tag(
    path: Path, headings: list[str], layout: TableLayout, options: ReadOptions
) -> None:
    """Reject a TensorBoard export whose file name, `run-RUN-tag-TAG.csv`, names another scalar."""
    heading = headings[next(iter(layout.returns.run_names))]
    tag = path.stem.partition("-tag-")[2]
    is_other_scalar = tag and not re.search("(?i)rew|ret|score", tag)
    if is_other_scalar and heading == "Value" and options.return_column is None:
        raise InputError(
            f"the exported tag is {tag!r}; pass --return-column Value if it is a return"
        )


def _read_columns(
    path: Path, header: Header, layout: TableLayout, options: ReadOptions
) -> CsvTable:
    # A mean over an iteration in which no episode ended is logged as NaN.
    is_mean = layout.returns.metric.row_kind is RowKind.TRAINING_MEANS
    return_type = NumberType.FLOAT_OR_NAN if is_mean else NumberType.FLOAT
    step_type = NumberType.FLOAT if layout.step_unit else NumberType.INTEGER
    number_columns = {layout.step: NumberColumn("step", step_type)}
    number_columns |= dict.fromkeys(layout.returns.run_names, NumberColumn("return", return_type))
    if layout.length is not None:
        number_columns[layout.length] = NumberColumn("length", return_type)
    if layout.episode is not None:
        number_columns[layout.episode] = NumberColumn("episode", NumberType.LENIENT_INTEGER)
    if layout.seed is not None and options.seed_column is None:
        number_columns[layout.seed] = NumberColumn("seed", NumberType.INTEGER)
    text_columns = [
        index
        for index, heading in enumerate(header.headings)
        if index not in number_columns
        and (index == layout.seed or not names.is_measurement_heading(heading))
    ]
    table = read_csv(path, header, number_columns, text_columns, layout.returns.run_names)
    if not len(table.line_numbers):
        raise InputError("the file has no returns")
    for index in set(text_columns) - set(table.columns):
        heading = header.headings[index]
        if index == layout.seed or names.normalize_heading(heading) in names.RUN_NAMES:
            raise InputError(f"{heading!r} has more than the limit of {MAX_SEEDS:,} values")
    table.require_values(layout.step, "step")
    if layout.step_unit:
        steps = (table.columns[layout.step] * layout.step_unit).round()
        table.columns[layout.step] = steps.clip(MISSING_INTEGER, MAX_STEPS + 1).astype(np.int64)
    if layout.seed is not None:
        table.require_values(layout.seed, "seed")
        if layout.seed in table.categories:
            table.columns[layout.seed] = _convert_to_seeds(table, layout.seed)
    return table


def _convert_to_seeds(table: CsvTable, index: int) -> Column:
    """Return the seed of each row for a selected seed column, whose values may be run names."""
    run_names = table.categories.pop(index)[1:]
    numbers = [re.fullmatch(r"([0-9]{1,18})(\.0*)?", name) for name in run_names]
    seeds = assign_seeds([number and int(number[1]) for number in numbers], run_names)
    if not all(numbers) and len(set(seeds)) < len(seeds):
        raise InputError("two values of --seed-column contain the same seed")
    return np.array([MISSING_INTEGER, *seeds])[table.columns[index]]


def _split_by_seed(table: CsvTable, index: int | None) -> Iterator[tuple[int | None, CsvTable]]:
    if index is None:
        yield None, table
        return
    if not is_sorted(table.columns[index]):
        table.sort_rows(index)
    seeds = table.columns.pop(index)
    starts = [0, *np.flatnonzero(seeds[1:] != seeds[:-1])[:MAX_SEEDS] + 1]
    if len(starts) > MAX_SEEDS:
        raise InputError(f"the file has more than the limit of {MAX_SEEDS:,} seeds")
    for start, stop in itertools.pairwise([*starts, len(seeds)]):
        yield int(seeds[start]), table.select_rows(slice(start, stop))


def _make_runs(
    path: Path,
    headings: list[str],
    layout: TableLayout,
    seed: int | None,
    table: CsvTable,
    options: ReadOptions,
) -> Iterator[LoggedRun]:
    """Yield a run for each return column that has a value in `table`, the rows of one seed."""
    mixed_rows.check_named_columns(table, headings, is_single_seed=True)
    config = _get_constant_columns(table, headings)
    for index, run_name in layout.returns.run_names.items():
        has_return = ~np.isnan(table.columns[index])
        if not has_return.any():
            continue
        run_table = table if has_return.all() else table.select_rows(has_return)
        mixed_rows.check_splitting_columns(run_table, headings, layout.step)
        columns = run_table.columns
        rows = RunRows(
            run_table.line_numbers,
            columns[layout.step],
            columns[index],
            None if layout.length is None else columns[layout.length],
            None if layout.episode is None else columns[layout.episode],
        )
        curve = interpret_steps(rows, headings[layout.step], options)
        run = LoggedRun(path, TABLE_FORMAT, curve, layout.returns.metric.row_kind, seed, run_name)
        if match := re.fullmatch(CLEANRL_NAME_PATTERN, run_name or ""):
            run = apply_config(run, match.groupdict())
        yield replace(apply_config(run, config), seed=run.seed)


def _get_constant_columns(table: CsvTable, headings: list[str]) -> dict[str, str]:
    """Return, by heading, the value of each text column that describes the whole run."""
    constants = {}
    for index in table.categories:
        heading, values = headings[index], mixed_rows.get_column_values(table, index)
        is_named = names.normalize_heading(heading) in names.METHOD_NAMES + names.TASK_NAMES
        is_repeated = len(table.line_numbers) > 1 and table.columns[index].all()
        if len(values) == 1 and (is_named or is_repeated or names.is_variant_heading(heading)):
            constants[heading] = values[0]
    return constants
