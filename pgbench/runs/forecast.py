"""Describe the runs that a command will train, and estimate their duration."""

from collections import defaultdict
from collections.abc import Iterable

from pgbench.runs.packing import Pack, estimate_makespan, estimate_pack_cost
from pgbench.runs.spec import RunSpec
from pgbench.utils.text import format_count


def format_run_list(runs: Iterable[tuple[str, RunSpec, str]]) -> str:
    """Format (label, run, state) triples as one line per label, state and set of seeds."""
    seeds_by_cell: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for label, run, state in runs:
        seeds_by_cell[label, state, run.task].append(run.seed)
    tasks_by_line: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for (label, state, task), seeds in seeds_by_cell.items():
        tasks_by_line[label, state, _format_seed_ranges(seeds)].append(task)
    return "\n".join(
        f"  {state:<9}  {label}: {seed_ranges} on {', '.join(tasks)}"
        for (label, state, seed_ranges), tasks in tasks_by_line.items()
    )


def format_time_estimate(jobs: list[list[Pack]], cores: int, heading: str = "To train") -> str:
    """State the runs and steps in `jobs`, and their estimated wall-clock time on `cores` cores."""
    runs = [run for job in jobs for pack in job for run in pack]
    if not runs:
        return "There is nothing to train."
    job_costs = [sum(map(estimate_pack_cost, job)) for job in jobs]
    cores = min(cores, len(jobs))
    step_count = sum(run.expected_steps for run in runs)
    seconds = estimate_makespan(job_costs, cores) / 1e6
    compiles = any(run.should_compile for run in runs)
    return (
        f"{heading}: {format_count(len(runs), 'run')}, {step_count:,} steps. "
        f"Roughly {_format_duration(seconds)} on {format_count(cores, 'core')}"
        f"{', plus any first compilation' if compiles else ''}."
    )


def _format_seed_ranges(seeds: list[int]) -> str:
    """Format [0, 1, 2, 7] as "seeds 0-2,7"."""
    seed_set = set(seeds)
    starts = sorted(seed for seed in seed_set if seed - 1 not in seed_set)
    ends = sorted(seed for seed in seed_set if seed + 1 not in seed_set)
    ranges = (
        str(start) if start == end else f"{start}-{end}"
        for start, end in zip(starts, ends, strict=True)
    )
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {','.join(ranges)}"


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return format_count(max(1, round(seconds)), "second")
    if seconds < 6000:
        return format_count(round(seconds / 60), "minute")
    return f"{seconds / 3600:.1f} hours"
