"""Builders, subprocess wrappers and assertions that the tests share."""

import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from pgbench.experiments.sweeps import merge_applicable_settings
from pgbench.reporting.results import Results
from pgbench.runs.loading import read_table
from pgbench.runs.score_window import ScoreWindow
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import Budget, RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.training.loop import TrainingLoop
from pgbench.training.packs import train_pack
from pgbench.utils import files, machine

requires_compiler = pytest.mark.skipif(not machine.get_compiler_version(), reason="no C++ compiler")


def make_run(algorithm="ppo", task="CartPole-v1", seed=0, steps=128, **overrides):
    """Return a RunSpec with small default settings, which `overrides` replace."""
    defaults = {"horizon": 64, "epochs": 2, "minibatch": 16, "population": 4}
    defaults |= {"branch_states": 8, "branch_length": 5, "initial_log_std": 0}
    settings = resolve_settings(
        algorithm, merge_applicable_settings(algorithm, defaults, overrides)
    )
    return RunSpec(algorithm, task, seed, Budget("steps", steps), settings)


def collect_first_rollout(run):
    """Return a new learner and the first rollout of its policy."""
    loop = TrainingLoop([run], run.should_compile)
    rollout, error = loop.collector.take_rollout(loop.collector.collect())
    assert error is None
    return loop.trainers[0].learner, rollout


class StoredRun:
    """The manifest, tables and weights that `run` stored under `root`."""

    def __init__(self, root, run):
        self.path = RunDirectory(root, run).path
        self.manifest = files.read_json(self.path / "manifest.json")
        self.episodes, self.updates = (
            read_table(self.path, name, self.manifest) for name in ("episodes", "updates")
        )
        self.weights = safetensors.numpy.load_file(self.path / "policy.safetensors")

    def assert_identical(self, other):
        assert len(self.episodes) and self.episodes.equals(other.episodes)
        assert self.updates.equals(other.updates)
        for name, weights in self.weights.items():
            np.testing.assert_array_equal(weights, other.weights[name], err_msg=name)


def train_runs(root, *runs):
    train_pack(runs, root)
    return [StoredRun(root, run) for run in runs]


def try_cli(*arguments, cwd, python=sys.executable, **options):
    """Run pgbench with `arguments`, and return the process without checking its exit code."""
    command = [python, "-m", "pgbench", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)


def make_results(scores, random_returns=None, statuses=None):
    """Return Results from `scores`, which maps (label, task) to one final score per seed.

    `random_returns` holds the random policy's returns by task. `statuses` maps a score to
    the status of the runs with that score.
    """
    runs = pd.DataFrame(
        {
            "label": label,
            "task": task,
            "seed": seed,
            "final_score": score,
            "final_window": 100,
            "status": (statuses or {}).get(score, "finished"),
            "curves": {"steps": {"values": [0, score]}},
        }
        for (label, task), seed_scores in scores.items()
        for seed, score in enumerate(seed_scores)
    )
    methods = pd.DataFrame(
        {"algorithm": "ppo", "paper": 0.82, "sets_scale": True}, index=runs["label"].unique()
    )
    methods["swept"] = [{}] * len(methods)
    seeds = list(range(len(next(iter(scores.values())))))
    return Results(
        "Title",
        list(runs["task"].unique()),
        seeds,
        "steps",
        1000,
        methods,
        runs,
        random_returns or {},
        score_window=ScoreWindow(final_episodes=100),
    )


def run_cli(*arguments, cwd, **options):
    process = try_cli(*arguments, cwd=cwd, **options)
    assert process.returncode == 0, process.stderr
    return process


def _reset_sigint_handler():
    """Restore the default SIGINT handler, because children of background jobs inherit SIG_IGN."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start_cli(*arguments, cwd, **options):
    """Start pgbench with `arguments` in a new process group, as a terminal does."""
    command = [sys.executable, "-m", "pgbench", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=cwd, start_new_session=True, preexec_fn=_reset_sigint_handler, **options
    )


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_rendered_files(root):
    paths = (path for kind in ("figures", "tables") for path in root.glob(f"{kind}/*/[!.]*"))
    return {path.relative_to(root): path.read_bytes() for path in paths}


def interrupt_training(runs, root, monkeypatch):
    """Train `runs` to half of their budget, leaving checkpoints under `root`."""

    def interrupt_halfway(progress):
        if progress >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0")
    with pytest.raises(KeyboardInterrupt):
        train_pack(runs, root, interrupt_halfway)


def compile_latex_tables(table_paths, output_directory):
    """Assert that pdflatex compiles `table_paths` without overflow, and return their count."""
    body = "\\clearpage\n".join(path.read_text() for path in table_paths)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (output_directory / "all.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "all.tex"]
    process = subprocess.run(
        command, cwd=output_directory, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert process.returncode == 0, process.stdout.decode(errors="replace")[-1500:]
    assert not re.findall(rb"Overfull .hbox.*|Float too large.*", process.stdout)
    return len(table_paths)
