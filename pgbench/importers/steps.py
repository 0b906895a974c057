"""Interpretation of a step column: cumulative steps, episode lengths, or a row counter."""

from typing import NamedTuple

import numpy as np

from pgbench.errors import InputError
from pgbench.importers.headings import LENGTH_NAMES, is_counter_heading, normalize_heading
from pgbench.importers.logged_run import Column, Curve, ReadOptions, is_sorted, make_curve

MIN_COUNTER_VALUES = 4
MIN_INCREASING_FRACTION = 0.6
"""Rows whose steps increase more often than this are in logging order, not shuffled."""


class RunRows(NamedTuple):
    """One run's rows in file order."""

    line_numbers: Column
    steps: Column
    returns: Column
    lengths: Column | None
    episode_numbers: Column | None

    def select_rows(self, indices: Column) -> RunRows:
        return RunRows._make(None if values is None else values[indices] for values in self)


def is_counter(sorted_steps: Column) -> bool:
    """Return whether the distinct values of `sorted_steps` are mostly consecutive integers."""
    distinct_count = 1 + np.count_nonzero(sorted_steps[1:] != sorted_steps[:-1])
    span = sorted_steps[-1] - sorted_steps[0] + 1
    return bool(distinct_count >= MIN_COUNTER_VALUES and distinct_count > 0.9 * span)


def interpret_steps(rows: RunRows, heading: str, options: ReadOptions) -> Curve:
    """Return `rows` against cumulative steps, or raise InputError if those cannot be determined."""
    is_selected = options.step_column is not None
    rows = _sort_by_episode(rows)
    if _contains_lengths(rows, heading, options):
        numbers = rows.episode_numbers
        if numbers is not None and numbers[-1] - numbers[0] + 1 != len(numbers):
            raise InputError(
                f"{heading!r} holds episode lengths, but episodes are missing, so their sum is "
                "not the step count; pass --step-column with a cumulative column"
            )
        return make_curve(rows.steps.cumsum(), rows.returns, rows.steps.astype(float))

    curve = make_curve(rows.steps, rows.returns, rows.lengths)
    has_single_step_episodes = rows.lengths is not None and (rows.lengths == 1).all()
    is_confirmed = is_selected and not is_counter_heading(heading)
    if is_counter(curve.steps) and not (has_single_step_episodes or is_confirmed):
        raise InputError(
            f"{heading!r} increases by 1, so it counts rows, episodes or iterations; "
            "pass --step-column with the column that counts environment steps"
        )
    return curve


def _sort_by_episode(rows: RunRows) -> RunRows:
    """Sort by episode number, or discard the numbers if they do not identify the rows."""
    numbers = rows.episode_numbers
    if numbers is None or (numbers[0] >= 0 and (numbers[1:] > numbers[:-1]).all()):
        return rows
    order = np.argsort(numbers, kind="stable")
    if numbers.min() < 0 or not np.diff(numbers[order]).all():
        return rows._replace(episode_numbers=None)
    # Parallel environments may finish episodes in another order than they started them.
    if is_sorted(rows.steps):
        return rows._replace(episode_numbers=None)
    return rows.select_rows(order)


def _contains_lengths(rows: RunRows, heading: str, options: ReadOptions) -> bool:
    """Return True for episode lengths and False for cumulative steps; reject anything else."""
    steps, is_numbered = rows.steps, rows.episode_numbers is not None
    if normalize_heading(heading) in (*LENGTH_NAMES, "l", "len", "eplen", "eplength"):
        return True
    if len(steps) == 1:
        return False
    may_be_lengths = rows.lengths is None and steps.min() > 0 and steps.max() <= options.time_limit
    is_confirmed = is_numbered or options.step_column is not None
    if is_numbered and rows.lengths is not None and np.array_equal(steps, rows.lengths):
        return True

    if is_sorted(steps):
        # Sorted lengths stay at their maximum, or equal returns that count the steps survived.
        repeat_count = np.count_nonzero(steps == steps[-1])
        repeats_only_maximum = (
            may_be_lengths
            and repeat_count >= min(3, len(steps))
            and len(np.unique(steps)) == len(steps) - repeat_count + 1
        )
        equals_returns = is_numbered and np.array_equal(steps, np.abs(rows.returns))
        if not (repeats_only_maximum or (may_be_lengths and equals_returns)):
            return False
    elif not (may_be_lengths and is_numbered):
        decreases = steps[1:] < steps[:-1]
        increase_count = np.count_nonzero(steps[1:] > steps[:-1])
        increasing_fraction = increase_count / (increase_count + np.count_nonzero(decreases))
        if is_numbered or increasing_fraction > MIN_INCREASING_FRACTION:
            raise InputError(
                f"line {rows.line_numbers[decreases.argmax() + 1]}: the steps start again; pass "
                "--seed-column if a column identifies the runs, or rename "
                f"{heading!r} to 'length' and pass --step-column length if it holds episode lengths"
            )
        if not may_be_lengths or _is_evenly_spaced(steps):
            return False
    if not is_confirmed:
        raise InputError(
            f"{heading!r} may hold episode lengths instead of cumulative steps; pass "
            f"--step-column {heading!r} to sum them in file order, or sort the rows by step"
        )
    return True


def _is_evenly_spaced(steps: Column) -> bool:
    gaps = np.diff(np.sort(steps))
    return bool(gaps[0] > 0 and (gaps == gaps[0]).all())
