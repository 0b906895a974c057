"""The benchmark cases. Within a section, pgbench and its peers alternate on each task."""

import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from commands import (
    Timing,
    time_command,
    time_peer,
    time_pgbench,
    time_training,
)
from pgbench.algorithms.registry import ALGORITHMS
from pgbench.experiments import published
from pgbench.experiments.schema import list_builtin_experiments, read_experiment
from pgbench.runs.loading import find_runs
from pgbench.utils import files
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY

MUJOCO_TASKS = read_experiment(EXPERIMENTS_DIRECTORY / "algorithms.yaml").tasks
CLASSIC_CONTROL_TASKS = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"]
LARGE_MUJOCO_TASKS = ["Ant-v5", "Humanoid-v5", "Pusher-v5"]
PLUGIN_TASK = "HalfCheetah-v5"
PLUGINS: dict[str, dict[str, Any]] = {
    "`objective` plug-in": {"objective": "mine:quadratic"},
    "`objective` plug-in with random numbers (RPO)": {"objective": "rpo:compute_rpo_objective"},
    "`loss` plug-in": {"loss": "workloads:compute_huber_loss"},
    "`distribution` plug-in": {"distribution": "workloads:BoundedMean"},
    **{
        f"`{name}`": {"distribution": name}
        for name in ("state-dependent-gaussian", "tanh-gaussian", "beta")
    },
    "`max_gradient_norm`": {"max_gradient_norm": 0.5},
}
MAIN_ALGORITHMS = (
    *("reinforce", "reinforce-baseline", "trpo"),
    *("ppo", "ppo-noclip", "ppo-kl", "ppo-adaptive-kl", "ppo-cleanrl", "ppo-sb3"),
)
"""The other sections time these algorithms, or one with the same update rule."""
BASELINE_ALGORITHMS = [name for name in ALGORITHMS if name not in MAIN_ALGORITHMS]
SHORT_BUDGETS = (4_000, 20_000, 100_000)
SB3, BARE, UNTIMED = "Stable-Baselines3", "MuJoCo", "MuJoCo without timers"
type Cases = Iterator[tuple[str, str, Callable[[], Timing]]]
"""Each case's task, its implementation's name, and the function that times it."""


def generate_mujoco_cases() -> Cases:
    trpo = {"epochs": 5, "cg_iterations": 10, "horizon": 2048}
    single_path = {"episodes_per_update": 128, "baseline": "time"}
    for task in MUJOCO_TASKS:
        train, run_peer = partial(time_training, task), partial(time_peer, task)
        yield task, SB3, partial(run_peer, SB3, 2048)
        yield task, "PPO, 12 runs", partial(train, "ppo", 12, 8192)
        yield task, "RLtools", partial(run_peer, "RLtools", 30_720)
        yield task, "PPO, 1 run", partial(train, "ppo", 1, 30_720)
        yield task, "sb3-contrib", partial(run_peer, "sb3-contrib", 2048, **trpo)
        yield task, "TRPO, 12 runs", partial(train, "trpo", 12, 6144, fisher_stride=1, **trpo)
        yield task, BARE, partial(run_peer, "MuJoCo", 24_576)
        yield task, UNTIMED, partial(run_peer, "MuJoCo", 24_576, has_timers=False)
        yield task, "Single path", partial(train, "trpo-single-path", 1, 60_000, **single_path)
        yield task, "REINFORCE, 12 runs", partial(train, "reinforce", 12, 6144)


def generate_classic_control_cases() -> Cases:
    for task in CLASSIC_CONTROL_TASKS:
        yield task, SB3, partial(time_peer, task, SB3, 2048)
        yield task, "PPO, 12 runs", partial(time_training, task, "ppo", 12, 16_384)
        yield task, "rejax", partial(time_peer, task, "rejax", 196_608)


def generate_untuned_cases() -> Cases:
    """Yield PPO configurations that the implementation was not optimized for."""
    cases: list[tuple[str, str, int, int, dict[str, Any]]] = [
        ("256-wide networks", "HalfCheetah-v5", 12, 4096, {"hidden": [256, 256]}),
        ("16 actors × 16 steps", "HalfCheetah-v5", 12, 8192, {"actors": 16, "horizon": 16}),
        ("50 runs", "HalfCheetah-v5", 50, 4096, {}),
        ("a user's environment", "workloads:Catch-v0", 12, 8192, {}),
        ("a CNN", "workloads:CatchPixels-v0", 2, 4096, {"network": "workloads:Cnn"}),
        *((task, task, 12, 2048, {}) for task in LARGE_MUJOCO_TASKS),
    ]
    for name, task, run_count, step_count, settings in cases:
        yield name, SB3, partial(time_peer, task, SB3, 2048, **settings)
        yield name, "PPO", partial(time_training, task, "ppo", run_count, step_count, **settings)


def generate_plugin_cases() -> Cases:
    for name, settings in PLUGINS.items():
        yield name, "built-in", partial(time_training, PLUGIN_TASK, "ppo", 12, 6144)
        yield name, "variant", partial(time_training, PLUGIN_TASK, "ppo", 12, 6144, **settings)


def generate_baseline_cases() -> Cases:
    for algorithm in BASELINE_ALGORITHMS:
        task = "CartPole-v1" if algorithm == "all-actions" else "InvertedPendulum-v5"
        yield task, algorithm, partial(time_training, task, algorithm, 12, 10_000)


def generate_waiting_cases() -> Cases:
    """Yield the commands that a new user waits for, on 2 cores unless a name says otherwise."""
    with tempfile.TemporaryDirectory() as cache_directory:
        for name, task in (("first", "Hopper-v5"), ("new shape", "Reacher-v5")):
            command = "train", "ppo", task, "--steps", 10_000
            time_case = partial(_time_with_caches, cache_directory, *command)
            yield f"{name}, cold", "pgbench", time_case
            yield f"{name}, cached", "pgbench", time_case
    with tempfile.TemporaryDirectory() as cache_directory:
        time_case = partial(_time_with_caches, cache_directory, "run", "quick")
        yield "quick, cold", "pgbench", time_case
        yield "quick, cached", "pgbench", time_case
    for step_count in SHORT_BUDGETS:
        time_case = partial(time_training, "Hopper-v5", "ppo", 5, step_count, 2, compile="null")
        yield f"5 seeds, {step_count}", "pgbench", time_case
    for core_count in (1, 2):
        time_case = partial(time_training, "HalfCheetah-v5", "ppo", 12, 100_000, core_count)
        yield f"12 seeds, {core_count} cores", "pgbench", time_case


def generate_command_cases() -> Cases:
    """Yield commands whose wall time or peak memory is measured, start-up included."""
    yield "--help", "pgbench", partial(_time_in_empty_directory, "--help")
    yield "dry run", "pgbench", partial(_time_in_empty_directory, "run", "--dry-run", "--cores", 16)
    yield "dry run ×10", "pgbench", _time_large_dry_run
    yield "figures", "pgbench", partial(_time_in_empty_directory, "run", "figures", core_count=2)
    yield "figures ×10", "pgbench", _time_large_figures
    yield "report", "pgbench", partial(_time_report, 10)
    yield "report ×10", "pgbench", partial(_time_report, 100)
    yield "memory", "pgbench", partial(time_training, "HalfCheetah-v5", "ppo", 12, 6144)
    yield "memory ×10", "pgbench", partial(time_training, "HalfCheetah-v5", "ppo", 12, 61_440)


def _time_with_caches(cache_directory: str, *arguments: object) -> Timing:
    """Time a command on 2 cores, with pgbench's and Inductor's caches in `cache_directory`."""
    variables = dict.fromkeys(("XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR"), cache_directory)
    with mock.patch.dict(os.environ, variables):
        return _time_in_empty_directory(*arguments, core_count=2)


def _time_in_empty_directory(*arguments: object, core_count: int = 1) -> Timing:
    with tempfile.TemporaryDirectory() as directory:
        return time_pgbench(*arguments, cwd=Path(directory), core_count=core_count)


def _time_large_dry_run() -> Timing:
    with tempfile.TemporaryDirectory() as directory:
        experiment_text = (EXPERIMENTS_DIRECTORY / "ppo_objectives_annealed.yaml").read_text()
        Path(directory, "large.yaml").write_text(
            experiment_text.replace("seeds: 0-4", "seeds: 0-199")
        )
        return time_pgbench("run", "large.yaml", "--dry-run", "--cores", 16, cwd=Path(directory))


def _time_large_figures() -> Timing:
    """Time the figures of ten copies of each published run and measurement, as further seeds."""
    with tempfile.TemporaryDirectory() as directory:
        for name in list_builtin_experiments():
            if not (summary := published.build_summary(name)):
                continue
            seeds = _copy_rows([{"seed": seed} for seed in summary["seeds"]])
            measurements = summary["measurements"].items()
            copies = {
                "seeds": [row["seed"] for row in seeds],
                "runs": _copy_rows(summary["runs"]),
                "measurements": {kind: _copy_rows(rows) for kind, rows in measurements},
                "looks": [],
            }
            path = Path(directory, f"results/summaries/{name}.json")
            files.write_atomically(path, files.encode_json(summary | copies))
        return time_pgbench("run", "figures", cwd=Path(directory), core_count=2)


def _time_report(seed_count: int) -> Timing:
    """Time the report on a sweep of 20 points on 5 tasks, copied from one million-step run."""
    with tempfile.TemporaryDirectory() as directory:
        time_pgbench("train", "ppo", "Pendulum-v1", "--wandb", "disabled", cwd=Path(directory))
        ((source, run),) = find_runs(directory).items()
        grid = itertools.product(
            MUJOCO_TASKS[:5], range(seed_count), range(1, 6), (0.1, 0.2, 0.3, 0.4)
        )
        for index, (task, seed, epochs, epsilon) in enumerate(grid):
            settings = run["settings"] | {"epochs": epochs, "epsilon": epsilon}
            changes = {"identity": str(index), "task": task, "seed": seed, "settings": settings}
            run_copy = shutil.copytree(
                source, Path(directory, f"all/seed{index}"), copy_function=os.link
            )
            files.write_atomically(run_copy / "manifest.json", files.encode_json(run | changes))
        command = sys.executable, "-m", "pgbench", "report", "all"
        timing, _ = time_command(*command, cwd=Path(directory), core_count=2)
        return timing


def _copy_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return ten copies of `rows`, each with other seeds."""
    return [row | {"seed": row["seed"] + 1000 * copy} for copy in range(10) for row in rows]


SECTIONS = {
    "mujoco": generate_mujoco_cases,
    "classic": generate_classic_control_cases,
    "untuned": generate_untuned_cases,
    "plugins": generate_plugin_cases,
    "baselines": generate_baseline_cases,
    "waiting": generate_waiting_cases,
    "commands": generate_command_cases,
}
"""The case generators, by their names in the option --only."""
