"""Run the documented commands of the examples, and the guide's code, on a tiny budget."""

import ctypes.util
import importlib
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from helpers import make_run, train_runs
from pgbench import load_policy
from pgbench.experiments.schema import read_experiment
from pgbench.toolkit import Trajectories

REPOSITORY = Path(__file__).parents[1]
TINY_BUDGET = "steps: 256\nseeds: 0-1\nsettings: {horizon: 128, epochs: 1}"


@pytest.fixture(autouse=True)
def _disable_wandb(_configure_subprocesses, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")


def run_example(name, directory):
    """Run the commands in the example's README in `directory`, and return their output."""
    shutil.copytree(REPOSITORY / "examples" / name, directory, dirs_exist_ok=True)
    for path in directory.glob("*.yaml"):
        text = re.sub(r"^trials: .*", "trials: 2", path.read_text(), flags=re.M)
        without_seeds = re.sub(r"^seeds: .*", "", text, flags=re.M)
        path.write_text(re.sub(r"^steps: .*", TINY_BUDGET, without_seeds, flags=re.M))
    (commands,) = re.findall(r"```sh\n(.*?)```", (directory / "README.md").read_text(), re.S)
    output = ""
    for command in commands.replace("50000", "256").splitlines():
        arguments = [sys.executable, *shlex.split(command)[1:]]
        completed = subprocess.run(arguments, cwd=directory, capture_output=True, text=True)
        assert completed.returncode == 0, completed.stderr
        output += completed.stdout
    return output


def test_a_new_objective(tmp_path):
    output = run_example("new_objective", tmp_path)
    assert "to train   quadratic: seeds 0-1 on CartPole-v1, Acrobot-v1, Pendulum-v1" in output
    assert re.search(r"To train: 12 runs, 3,072 steps. Roughly \d+ second", output)
    assert re.search(r"quadratic +12 +0 +0 +0 +0 +100%", output)
    table = pd.read_csv(tmp_path / "results/tables/quadratic/improvement.csv")
    assert table[["method", "rival"]].to_numpy().tolist() == [["quadratic", "ppo"]]


def test_a_sweep(tmp_path):
    run_example("sweep", tmp_path)
    ranked = pd.read_csv(tmp_path / "results/tables/sweep/aggregates.csv").query(
        "aggregate == 'IQM'"
    )
    assert ranked["method"].nunique() == 6
    assert ranked["value"].is_monotonic_decreasing
    assert (tmp_path / "results/figures/sweep/sweep.pdf").exists()


def test_a_tuned_comparison(tmp_path):
    run_example("tuned_comparison", tmp_path)
    trials = pd.read_csv(tmp_path / "results/tuning/searches/tuned/trials.csv")
    assert trials["method"].tolist() == ["ppo", "ppo", "a2c", "a2c"]
    table = pd.read_csv(tmp_path / "results/tables/tuned/final_returns.csv")
    assert table[["method", "seed_list"]].to_numpy().tolist() == [
        ["ppo", "seeds 0-1"],
        ["a2c", "seeds 0-1"],
    ]
    assert "deterministic evaluation episodes" in (tmp_path / "results/report.html").read_text()


def test_stable_baselines_runs_are_reported_beside_pgbench_runs(tmp_path):
    run_example("stable_baselines", tmp_path)
    table = pd.read_csv(tmp_path / "results/tables/runs.256.steps/final_returns.csv")
    assert table[["method", "seeds"]].to_numpy().tolist() == [["ppo", 3], ["SB3 PPO (imported)", 3]]


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="no libosmesa6")
def test_an_animation_has_a_moving_tile_per_run(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    for task in ("Hopper-v5", "Reacher-v5"):
        train_runs(tmp_path, make_run(task=task))
    run_directories = [path.parent for path in tmp_path.rglob("manifest.json")]
    script_path = REPOSITORY / "examples/animation/animate.py"
    arguments = [sys.executable, script_path, *run_directories, "--seconds", "0.2"]
    subprocess.run(arguments, cwd=tmp_path, check=True)
    with Image.open(tmp_path / "policies.webp") as animation:
        assert (animation.size, animation.n_frames) == ((320, 160), 5)
        first_frame = np.array(animation.convert("L"), int)
        animation.seek(4)
        changes = np.abs(np.array(animation.convert("L")) - first_frame)
    assert all(tile.max() > 50 for tile in np.hsplit(changes, 2))


def test_each_hypothesis_about_single_path_changes_one_setting(monkeypatch):
    monkeypatch.syspath_prepend(directory := REPOSITORY / "examples/single_path")
    runs = dict(read_experiment(directory / "single_path.yaml").runs)
    baseline, *variants = (run.key["settings"] for run in runs.values())
    changed = [
        [name for name in variant if variant[name] != baseline.get(name)] for variant in variants
    ]
    assert changed == [["advantage"], ["max_kl"], ["normalise_observations"]]

    trajectories = Trajectories(np.ones((2, 1)), None, None, np.array([[False], [True]]))
    advantages, _ = importlib.import_module("centred").centred(trajectories, gamma=0.5)
    assert advantages.ravel().tolist() == [0.25, -0.25]


def test_the_guides_plugins_train(tmp_path, monkeypatch):
    blocks = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/own-ideas.md").read_text(), re.S
    )
    (tmp_path / "guide.py").write_text("\n".join(blocks))
    monkeypatch.syspath_prepend(tmp_path)
    names = {"objective": "quadratic", "advantage": "one_step", "step_rule": "unit_step"}
    names["network"] = "SmallCnn"
    plugins = {kind: f"guide:{name}" for kind, name in names.items()}
    (stored,) = train_runs(tmp_path, make_run(task="user_plugins:ImageBandit", **plugins))
    assert (stored.updates[["kl", "gradient_norm"]] > 0).all(axis=None)

    plugins = {"loss": "guide:compute_l1_loss", "distribution": "guide:BoundedMean"}
    (stored,) = train_runs(tmp_path, make_run(task="Pendulum-v1", **plugins))
    assert (stored.updates["kl"] > 0).tolist() == [True, True]


def train_example(name, directory, monkeypatch):
    """Train the experiment that the example's README runs, in this process, with one seed."""
    source_directory = REPOSITORY / "examples" / name
    monkeypatch.syspath_prepend(source_directory)
    readme = (source_directory / "README.md").read_text()
    (file_name,) = re.findall(r"^python -m pgbench run (\S+)$", readme, re.M)
    texts = [path.read_text() for path in source_directory.glob("*.[py]*") if path.is_file()]
    assert len([line for text in texts for line in text.splitlines() if line]) <= 25
    text = re.sub(r"^seeds: .*", "", (source_directory / file_name).read_text(), flags=re.M)
    budget = "steps: 256\nseeds: 0\nsettings: {horizon: 128, epochs: 2}"
    (directory / file_name).write_text(re.sub(r"^steps: .*", budget, text, flags=re.M))
    runs = dict(read_experiment(directory / file_name).runs)
    stored = {label: train_runs(directory, run)[0] for label, run in runs.items()}
    assert {run.manifest["status"] for run in stored.values()} == {"finished"}
    return runs, stored


def test_rpo_differs_from_ppo_only_by_its_noise(tmp_path, monkeypatch):
    runs, stored = train_example("rpo", tmp_path, monkeypatch)
    assert not stored["RPO"].updates.equals(stored["ppo-cleanrl"].updates)
    noiseless = replace(
        runs["RPO"], settings=runs["RPO"].settings.model_copy(update={"alpha": 0.0})
    )
    train_runs(tmp_path, noiseless)[0].assert_identical(stored["ppo-cleanrl"])


def test_the_auxiliary_loss_makes_the_policy_smoother(tmp_path, monkeypatch):
    run = train_example("auxiliary_loss", tmp_path, monkeypatch)[0]["smooth"]

    def compute_action_variance(smoothness):
        settings = run.settings.model_copy(update={"smoothness": smoothness, "epochs": 10})
        policy = load_policy(train_runs(tmp_path, replace(run, settings=settings))[0].path)
        observations = np.random.default_rng(0).normal(size=(20, 3))
        return np.var([policy.act(row, deterministic=True) for row in observations])

    assert compute_action_variance(1e4) < compute_action_variance(0.0) / 10


def test_the_masked_policy_takes_only_valid_actions(tmp_path, monkeypatch):
    _, stored = train_example("action_masking", tmp_path, monkeypatch)
    # A step costs 1, and an invalid pickup or drop-off costs 10.
    assert stored["ppo"].episodes["episode_return"].max() < -200
    assert stored["masked"].episodes["episode_return"].min() >= -200
    assert load_policy(stored["masked"].path).evaluate(1)["episode_return"].min() >= -200
