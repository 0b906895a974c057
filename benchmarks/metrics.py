"""The benchmark's tables and chart.

`timings` has a row per implementation and task, in the index levels `contender` and `task`.
"""

import math
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean

from cases import (
    BARE,
    BASELINE_ALGORITHMS,
    CLASSIC_CONTROL_TASKS,
    MUJOCO_TASKS,
    PLUGINS,
    SB3,
    SHORT_BUDGETS,
    UNTIMED,
)
from commands import TRAINING_PHASES
from pgbench.pipeline.utilization import estimate_utilization

PPO, TRPO = "PPO, 12 runs", "TRPO, 12 runs"


class Metric(NamedTuple):
    workload: str
    name: str
    value: float
    """NaN if a peer was skipped."""


def compute_ratio(
    timings: pd.DataFrame, numerator: str, denominator: str, tasks: list[str] = MUJOCO_TASKS
) -> float:
    """Return the geometric mean over `tasks` of the ratio of two implementations' times."""
    totals = timings["total"]
    return float(gmean((totals[numerator] / totals[denominator])[tasks]))


def list_peer_metrics(timings: pd.DataFrame) -> list[Metric]:
    comparisons = [
        *((workload, peer) for workload in (PPO, "PPO, 1 run") for peer in ("RLtools", SB3)),
        (TRPO, "sb3-contrib"),
    ]
    return [
        *(
            Metric(workload, f"speed-up over {peer}", compute_ratio(timings, peer, workload))
            for workload, peer in comparisons
        ),
        *(
            Metric(
                "PPO on classic control, 12 runs",
                f"speed-up over {peer}",
                compute_ratio(timings, peer, PPO, CLASSIC_CONTROL_TASKS),
            )
            for peer in ("rejax", SB3)
        ),
        *(
            Metric(
                f"PPO, {name}", f"speed-up over {SB3}", compute_ratio(timings, SB3, "PPO", [name])
            )
            for name in timings.loc["PPO"].index
        ),
    ]


def list_overhead_metrics(timings: pd.DataFrame) -> list[Metric]:
    return [
        Metric(workload, f"time ÷ bare {bare}", compute_ratio(timings, workload, bare))
        for bare in (BARE, UNTIMED)
        for workload in (PPO, TRPO, "Single path", "REINFORCE, 12 runs")
    ]


def list_plugin_metrics(timings: pd.DataFrame) -> list[Metric]:
    return [
        Metric(name, "time ÷ `ppo`'s", compute_ratio(timings, "variant", "built-in", [name]))
        for name in PLUGINS
    ]


def list_command_metrics(timings: pd.DataFrame) -> list[Metric]:
    commands = timings.loc["pgbench"]
    wall, megabytes = commands["wall"], commands["megabytes"]
    seconds = {
        "First PPO run on a machine, extra wait": wall["first, cold"] - wall["first, cached"],
        "First PPO run on a new task shape, extra wait": (
            wall["new shape, cold"] - wall["new shape, cached"]
        ),
        "`quick` with empty caches": wall["quick, cold"],
        "`quick` with cached kernels": wall["quick, cached"],
        **{f"5 seeds of {count:,} steps": wall[f"5 seeds, {count}"] for count in SHORT_BUDGETS},
        "`--help`": wall["--help"],
        "Dry run of the full replication": wall["dry run"],
        "Dry run of ten times the runs": wall["dry run ×10"],
        "`figures`": wall["figures"],
        "`figures`, ten times the runs": wall["figures ×10"],
        "A report on 1,000 runs": wall["report"],
        "A report on 10,000 runs": wall["report ×10"],
    }
    training, serial, parallel = commands["training"], "12 seeds, 1 cores", "12 seeds, 2 cores"
    scaling_workload = "`train`, 12 seeds of 100,000 steps"
    return [
        *(Metric(workload, "seconds", value) for workload, value in seconds.items()),
        Metric(scaling_workload, "speed-up of 2 cores over 1", wall[serial] / wall[parallel]),
        Metric(
            scaling_workload,
            "the same without start-up and W&B",
            2 * training[serial] / training[parallel],
        ),
        Metric(
            "The full replication on 16 cores",
            "% of their time busy, by the planner's estimates",
            100 * estimate_utilization(16).busy_fraction,
        ),
        Metric(PPO, "peak MB", megabytes["memory"]),
        Metric(PPO, "peak MB, ten times the steps", megabytes["memory ×10"]),
    ]


def format_metric_tables(timings: pd.DataFrame) -> str:
    def format_table(metrics: list[Metric]) -> str:
        rows = [
            (workload, name, "skipped" if math.isnan(value) else f"{value:.3g}")
            for workload, name, value in metrics
        ]
        table = pd.DataFrame(rows, columns=["Work", "Measure", "Measured"])
        return table.to_markdown(index=False, disable_numparse=True)

    groups = list_peer_metrics, list_overhead_metrics, list_plugin_metrics, list_command_metrics
    return "\n\n".join(format_table(list_metrics(timings)) for list_metrics in groups)


def format_task_table(timings: pd.DataFrame) -> str:
    totals = timings["total"].drop(BASELINE_ALGORITHMS).unstack("task")
    table = totals[MUJOCO_TASKS + CLASSIC_CONTROL_TASKS].dropna(how="all").T
    cells = table.rename_axis("µs per step").map("{:.0f}".format, na_action="ignore")
    return cells.fillna("").to_markdown(stralign="right")


def compute_mujoco_means(timings: pd.DataFrame) -> pd.DataFrame:
    """Return each implementation's mean timings over the MuJoCo tasks."""
    rows = timings[timings.index.isin(MUJOCO_TASKS, level="task")].drop(
        BASELINE_ALGORITHMS, errors="ignore"
    )
    return rows.groupby("contender").mean().dropna(subset="total").sort_values("total")


def format_phase_table(timings: pd.DataFrame) -> str:
    headings = {
        "simulator": "Physics, µs",
        "rollout": "Rest of rollout, µs",
        "update": "Update, µs",
        "storing": "Logging, µs",
        "start_and_end": "Start-up and W&B, s",
    }
    table = (
        compute_mujoco_means(timings)
        .dropna(subset=list(TRAINING_PHASES))[list(headings)]
        .rename(columns=headings)
    )
    return table.rename_axis("Mean of 7 tasks").to_markdown(floatfmt=".2f")


def format_baseline_table(timings: pd.DataFrame) -> str:
    headings = {"rollout": "Rest of rollout", "update": "Update", "outside": "All outside physics"}
    table = (
        timings.loc[BASELINE_ALGORITHMS, list(headings)].droplevel("task").rename(columns=headings)
    )
    return table.rename_axis("µs per step").to_markdown(floatfmt=".1f")


def save_chart(timings: pd.DataFrame, path: Path) -> None:
    means = compute_mujoco_means(timings)
    is_pgbench = means["update"].notna()
    labels = means.index.where(~is_pgbench, "pgbench: " + means.index)
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.barh(labels, means["simulator"], color="#BBBBBB", label="in MuJoCo")
    overhead_bars = axes.barh(
        labels, means["outside"], left=means["simulator"], color="#0072B2", label="outside it"
    )
    axes.bar_label(overhead_bars, [f"{total:.0f}" for total in means["total"]], padding=3)
    axes.set(xlabel="µs per environment step on one core, mean of 7 MuJoCo tasks")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)
