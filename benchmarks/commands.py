"""Run and time pgbench's commands and the peer libraries."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

from peer_environments import OUTPUT_DIRECTORY, find_peer_python
from pgbench.algorithms.registry import ALGORITHMS

BENCHMARK_DIRECTORY = Path(__file__).parent.resolve()
TRAINING_PHASES = ("simulator", "rollout", "update", "storing")
type Timing = dict[str, float]


def time_command(*command: object, cwd: Path, core_count: int = 1) -> tuple[Timing, str]:
    """Run `command` on pinned cores. Return its wall time and peak memory, and its output."""
    cpu_list = ",".join(map(str, sorted(os.sched_getaffinity(0))[-core_count:]))
    module_directories = BENCHMARK_DIRECTORY, *(BENCHMARK_DIRECTORY.parent / "examples").iterdir()
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "WANDB_MODE": "offline",
        "PYTHONPATH": os.pathsep.join(map(str, module_directories)),
    }
    with tempfile.TemporaryFile("w+") as output_file:
        start_time = perf_counter()
        process = subprocess.Popen(
            ["taskset", "--cpu-list", cpu_list, *map(str, command)],
            cwd=cwd,
            env=environment,
            stdout=output_file,
            stderr=subprocess.STDOUT,
        )
        _, exit_status, usage = os.wait4(process.pid, 0)
        timing = {"wall": perf_counter() - start_time, "megabytes": usage.ru_maxrss / 1024}
        output_file.seek(0)
        output = output_file.read()
    if exit_status:
        raise RuntimeError(f"{command} failed:\n{output}")
    return timing, output


def time_pgbench(*arguments: object, cwd: Path, core_count: int = 1) -> Timing:
    """Time a pgbench command, and add the time per phase from the manifests below `cwd`.

    The training phases and their `total` are in microseconds per step. Other times are in seconds.
    """
    command = sys.executable, "-m", "pgbench", *arguments
    timing, _ = time_command(*command, cwd=cwd, core_count=core_count)
    manifests = [json.loads(path.read_bytes()) for path in cwd.glob("**/manifest.json")]
    if not manifests:
        return timing
    step_count = sum(manifest["spent"]["steps"] for manifest in manifests)
    phase_seconds = {
        phase: sum(manifest["seconds"].get(phase, 0) for manifest in manifests)
        for phase in (*TRAINING_PHASES, "compiling")
    }
    compile_seconds = phase_seconds.pop("compiling")
    training_seconds = sum(phase_seconds.values())
    return {
        **timing,
        **{phase: 1e6 * seconds / step_count for phase, seconds in phase_seconds.items()},
        "total": 1e6 * training_seconds / step_count,
        "training": training_seconds,
        "compiling": compile_seconds,
        "start_and_end": timing["wall"] - training_seconds - compile_seconds,
    }


def time_training(
    task: str, algorithm: str, run_count: int, step_count: int, core_count: int = 1, **settings: Any
) -> Timing:
    """Time the `train` command for `run_count` seeds of `step_count` steps each."""
    command = ["train", algorithm, task, "--seeds", f"0-{run_count - 1}", "--steps", step_count]
    settings = {"compile": True} | settings  # Some budgets are too short to be compiled by default.
    if "initial_log_std" in ALGORITHMS[algorithm].settings_class.model_fields:
        settings["initial_log_std"] = 0  # The peers' value, so that episode lengths are similar.
    overrides = [f"{name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as directory:
        return time_pgbench(
            *command, "--set", *overrides, cwd=Path(directory), core_count=core_count
        )


def time_peer(task: str, peer: str, step_count: int, **settings: Any) -> Timing:
    """Return the microseconds per step of the library `peer`, or nothing if it is unavailable."""
    if not (python := find_peer_python(peer)):
        return {}
    command = python, BENCHMARK_DIRECTORY / "peers.py"
    arguments = peer, task, step_count, json.dumps(settings)
    try:
        _, output = time_command(*command, *arguments, cwd=OUTPUT_DIRECTORY)
    except RuntimeError as error:
        print(f"Skipping {peer} on {task}: {str(error).splitlines()[-1]}", file=sys.stderr)
        return {}
    return json.loads(next(line for line in output.splitlines() if line.startswith('{"total"')))
