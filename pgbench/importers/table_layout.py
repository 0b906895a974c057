"""Selection of a table's step, return, length and seed columns from its headings."""

import re
from collections.abc import Collection
from typing import NamedTuple

from pgbench.errors import InputError
from pgbench.importers import headings as names
from pgbench.importers.headings import PLAIN_METRIC, Metric, normalize_heading
from pgbench.importers.logged_run import ReadOptions, RowKind
from pgbench.importers.run_names import SEED_PATTERN

TENSORBOARD_EXPORT_HEADINGS = ["walltime", "step", "value"]


class ReturnColumns(NamedTuple):
    run_names: dict[int, str | None]
    """By column index; None unless the table has a column per run."""
    metric: Metric


class TableLayout(NamedTuple):
    """The column index of each role."""

    step: int
    step_unit: float | None
    returns: ReturnColumns
    length: int | None
    seed: int | None
    episode: int | None


def count_roles(headings: list[str], options: ReadOptions) -> int:
    """Return how many of the two required roles, step and return, have a candidate heading."""
    if len(headings) < 2:
        return 0
    has_step = bool(_find_step_candidates(headings, options))
    return has_step + bool(_find_return_candidates(headings, options).run_names)


def select_layout(headings: list[str], options: ReadOptions) -> TableLayout:
    """Assign roles to `headings`, or raise InputError with the option that resolves the problem."""
    steps = _find_step_candidates(headings, options)
    returns = _find_return_candidates(headings, options)
    seeds = _find_columns(headings, names.SEED_NAMES)
    if options.seed_column is not None:
        seeds = find_selected_columns(headings, options.seed_column)
    seeds = [index for index in seeds if index not in returns.run_names or options.seed_column]
    for role, indices in (("step", steps), ("return", returns.run_names), ("seed", seeds)):
        if not indices and (selection := getattr(options, f"{role}_column")) is not None:
            raise InputError(f"--{role}-column {selection!r} matches no heading")
    if not steps or not returns.run_names:
        missing = [
            f"--{role}-column"
            for role, indices in (("step", steps), ("return", returns.run_names))
            if not indices
        ]
        raise InputError(f"no line has the headings step and return; pass {' and '.join(missing)}")

    is_wide = None not in returns.run_names.values()
    for role, indices in (("step", steps), ("return", returns.run_names), ("seed", seeds)):
        if len(indices) > 1 and not (role == "return" and is_wide):
            listed = " and ".join(repr(headings[index]) for index in indices)
            raise InputError(f"{listed} could each be the {role}; pass --{role}-column")
    selected = [*steps, *returns.run_names, *seeds]
    if len(set(selected)) < len(selected):
        raise InputError("the step, the return and the seed must be different columns")
    if options.step_column is None:
        _check_step_heading(headings[steps[0]], headings)
    for index, run_name in returns.run_names.items():
        if options.return_column is None and re.match(r"[\w.]+: ", run_name or ""):
            raise InputError(
                f"{headings[index]!r} is the mean of a W&B group; export the runs ungrouped, "
                "or pass --return-column to import the mean as one seed"
            )

    def find_optional_column(candidates: Collection[str]) -> int | None:
        indices = [index for index in _find_columns(headings, candidates) if index not in selected]
        return indices[0] if len(indices) == 1 else None

    return TableLayout(
        step=steps[0],
        step_unit=names.parse_step_unit(headings[steps[0]]),
        returns=returns,
        length=None if is_wide else find_optional_column(returns.metric.length_names),
        seed=seeds[0] if seeds else None,
        episode=find_optional_column(names.EPISODE_NAMES),
    )


def find_selected_columns(headings: list[str], selection: str) -> list[int]:
    """Return the indices of the headings equal to `selection`, ignoring case if none is exact."""
    selection = selection.strip()
    return [index for index, heading in enumerate(headings) if heading == selection] or [
        index for index, heading in enumerate(headings) if heading.lower() == selection.lower()
    ]


def _find_columns(headings: list[str], candidates: Collection[str]) -> list[int]:
    return [i for i, heading in enumerate(headings) if normalize_heading(heading) in candidates]


def _is_row_counter(heading: str, headings: list[str]) -> bool:
    """Return whether `heading` is W&B's `_step`, which a chart's export calls `Step`."""
    return heading == "_step" or (
        heading == "Step" and any(other.endswith("__MIN") for other in headings)
    )


def _find_step_candidates(headings: list[str], options: ReadOptions) -> list[int]:
    if options.step_column is not None:
        return find_selected_columns(headings, options.step_column)
    for candidates in (names.STEP_NAMES, *((name,) for name in names.FALLBACK_STEP_NAMES)):
        indices = _find_columns(headings, candidates)
        if indices := [i for i in indices if not _is_row_counter(headings[i], headings)]:
            return indices
    # _check_step_heading rejects each of these with its specific cause.
    with_unit = "(in)?(x|k|m|e|xe|mio|thousands?|millions?)?"
    pattern = f"{with_unit}({'|'.join(names.STEP_NAMES + names.FALLBACK_STEP_NAMES)}){with_unit}"
    return [i for i, text in enumerate(headings) if re.fullmatch(pattern, normalize_heading(text))]


def _check_step_heading(heading: str, headings: list[str]) -> None:
    """Reject a step heading that is only safe to use when the user selects it."""
    if _is_row_counter(heading, headings):
        raise InputError(
            f"{heading!r} is W&B's row counter; export global_step instead, or pass "
            f"--step-column {heading!r} if the run logged environment steps under it"
        )
    if unit := names.parse_step_unit(heading):
        raise InputError(
            f"the heading {heading!r} has a unit; pass --step-column {heading!r} "
            f"to multiply its values by {unit:,.0f}"
        )
    if normalize_heading(heading) not in names.STEP_NAMES + names.FALLBACK_STEP_NAMES:
        raise InputError(f"the heading {heading!r} may have a unit; pass --step-column")


def _find_return_candidates(headings: list[str], options: ReadOptions) -> ReturnColumns:
    if options.return_column is not None:
        return _find_selected_returns(headings, options.return_column)
    if any(heading.endswith(":shaded") for heading in headings):
        run_names = {i: name for i, text in enumerate(headings) if (name := _parse_tianshou(text))}
        return ReturnColumns(dict(run_names), Metric(RowKind.EVALUATIONS))
    per_seed = {
        index: heading
        for index, heading in enumerate(headings)
        if re.search(SEED_PATTERN, heading)
        and normalize_heading(re.sub(SEED_PATTERN, "", heading)) in ("", *names.RETURN_NAMES)
    }
    if len(per_seed) > 1:
        return ReturnColumns(dict(per_seed), PLAIN_METRIC)
    if matches := names.find_return_headings(headings):
        indices = [index for index, heading in enumerate(headings) if heading in matches]
        return ReturnColumns(dict.fromkeys(indices), names.get_metric(matches[0]))
    if list(map(normalize_heading, headings)) == TENSORBOARD_EXPORT_HEADINGS:
        return ReturnColumns({2: None}, PLAIN_METRIC)
    metrics = {heading.rpartition(" - ")[2] for heading in headings if " - " in heading}
    matches = names.find_return_headings(sorted(metrics))
    return _find_wandb_returns(headings, matches[0] if len(matches) == 1 else None)


def _find_selected_returns(headings: list[str], selection: str) -> ReturnColumns:
    """Match `selection` as a heading, as a metric of a W&B export, or as a pattern with `*`."""
    if indices := find_selected_columns(headings, selection):
        heading = headings[indices[0]]
        wandb_name, _, metric = heading.rpartition(" - ")
        seed_name = heading if re.search(SEED_PATTERN, heading) else None
        run_name = wandb_name or _parse_tianshou(heading) or seed_name
        return ReturnColumns(dict.fromkeys(indices, run_name), names.get_metric(metric))
    if "*" not in selection:
        return _find_wandb_returns(headings, selection)
    # The pattern declares that its columns are seeds of one method, so only their numbers count.
    pattern = "(.*)".join(map(re.escape, selection.split("*", 1)))
    run_names: dict[int, str | None] = {}
    for index, heading in enumerate(headings):
        if match := re.fullmatch(pattern, heading):
            seed = re.search(SEED_PATTERN, heading) or re.search(r"\d+$", match[1])
            run_names[index] = seed[0] if seed else ""
    return ReturnColumns(run_names, names.get_metric(selection.rpartition(" - ")[2]))


def _find_wandb_returns(headings: list[str], metric: str | None) -> ReturnColumns:
    """Return the columns headed `RUN - metric`."""
    run_names: dict[int, str | None] = {
        index: heading.removesuffix(f" - {metric}")
        for index, heading in enumerate(headings)
        if metric and heading.endswith(f" - {metric}")
    }
    return ReturnColumns(run_names, names.get_metric(metric or ""))


def _parse_tianshou(heading: str) -> str | None:
    """Return the run's path in a heading such as `reward:ppo/3/TIME/test_reward.csv`."""
    match = re.fullmatch(r"rew(?:ard)?:(?!shaded$)(.+)", heading)
    return match and re.sub(r"(^|/)(\d{1,9})/", r"\1seed\2/", match[1], count=1)
