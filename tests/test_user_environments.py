"""Users' environments: the probe, isolation, the global generators, failures and task versions."""

import random
import re
import shutil
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from helpers import interrupt_training, make_run, train_runs
from pgbench import evaluate
from pgbench.environments import factory, tasks
from pgbench.environments.probe import probe_task
from pgbench.environments.spaces import ActionHandling
from pgbench.errors import InputError
from pgbench.plugins.hashing import hash_task
from pgbench.utils.hashing import compute_digest

HANDLING = ActionHandling(rescale=True, clip=True)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SharedSimulator", {"actors": 2}),
        ("SingleInstance", {}),
        ("SharedCurriculum", {}),
        ("GlobalDraws", {"actors": 2}),
        ("LateTorchDraws", {}),
    ],
)
def test_each_seed_has_the_result_that_it_has_alone(name, settings, tmp_path):
    module_name = "user_torch_env" if name == "LateTorchDraws" else "user_envs"
    runs = [make_run(task=f"{module_name}:{name}", seed=seed, **settings) for seed in range(2)]
    packed = train_runs(tmp_path / "pack", *runs)
    assert [run.manifest["status"] for run in packed] == ["finished"] * 2
    assert packed[1].episodes["episode_return"].max() <= 10 or name == "GlobalDraws"
    assert not packed[0].episodes.equals(packed[1].episodes)
    packed[1].assert_identical(*train_runs(tmp_path / "alone", runs[1]))
    assert probe_task(runs[0].task).needs_isolation == (not name.endswith("Draws"))


@pytest.mark.parametrize("name", ["SharedSimulator", "GlobalDraws"])
def test_vine_and_resuming_are_exact(name, tmp_path, monkeypatch, capsys):
    run = make_run("trpo-vine", f"user_envs:{name}", branch_states=2)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    (resumed,) = train_runs(tmp_path / "resumed", run)
    assert resumed.manifest["status"] == "finished"
    assert "starts again" not in capsys.readouterr().err
    resumed.assert_identical(*train_runs(tmp_path / "uninterrupted", run))


def test_an_environment_and_its_caller_do_not_share_global_generators():
    def collect_draws(caller_seed):
        with closing(tasks.make_vector_env("user_envs:GlobalDraws", 1, HANDLING)) as env:
            env.seed(0, 1)
            np.random.seed(caller_seed)
            random.seed(caller_seed)
            rewards = [env.step(np.ones((1, 1), np.float32))[0].item() for _ in range(10)]
        assert random.random() == random.Random(caller_seed).random()
        assert np.random.rand() == np.random.RandomState(caller_seed).rand()
        return rewards

    assert collect_draws(0) == collect_draws(1)


def test_evaluation_is_repeatable(tmp_path):
    train_runs(tmp_path, make_run(task="user_envs:GlobalDraws", steps=64))
    assert evaluate(tmp_path, episodes=3).equals(evaluate(tmp_path, episodes=3))


def test_a_state_without_instance_seed_and_episode_index_loads():
    with closing(tasks.make_vector_env("FrozenLake-v1", 2, HANDLING)) as env:
        env.seed(0, 1)
        env.seed(1, 2)
        env.reset(0)
        env.step(np.ones((2, 1), np.float32))
        state = env.get_state(0)
        env.set_state(
            1, {key: state[key] for key in ("origin", "history", "earned", "observation")}
        )
        generators = [instance.np_random for instance in env.envs.values()]
        assert generators[0].random() == generators[1].random()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ResetWithoutInfo", r"reset\(\) must return the tuple \(observation, info\)"),
        ("ResetWithoutSeed", "must accept the keywords seed and options"),
        ("StepWithFourValues(max_episode_steps=5)", r"step\(\) must return .* returned 4 values"),
        ("FloatsInByteSpace", "value 0.9, which uint8 cannot represent"),
        ("ScalarObservation", r"has the shape \(\), not \(2,\)"),
        ("NegativeIndex", r"observation\['cell'\] is -1"),
        ("ExitsInConstructor", r"SystemExit at .*user_envs\.py, line \d+"),
    ],
)
def test_an_api_violation_is_refused_before_training(name, message):
    with pytest.raises(InputError, match=message):
        tasks.inspect_task(f"user_envs:{name}")


def test_harmless_irregularities_are_accepted(tmp_path):
    (run,) = train_runs(tmp_path, make_run(task="user_envs:Irregular", steps=64))
    assert run.episodes["episode_return"].tolist() == [20] * 6


@pytest.mark.parametrize(
    ("name", "method", "failure", "cause"),
    [
        ("FailsLate", "step", "raise", r"FloatingPointError at .*user_envs\.py, line \d+"),
        ("FailsLate", "step", "exit", r"SystemExit at .*user_envs\.py, line \d+"),
        ("FailsLate", "reset", "exit", r"SystemExit at .*user_envs\.py, line \d+"),
        ("FailsLate", "close", "exit", r"SystemExit at .*user_envs\.py, line \d+"),
        ("IsolatedFailsLate", "step", "raise", r"FloatingPointError at .*user_envs\.py, line \d+"),
        ("IsolatedFailsLate", "step", "crash", r"process exited with status -9 in step"),
    ],
)
def test_a_late_failure_fails_only_its_run(name, method, failure, cause, tmp_path):
    task = f"user_envs:{name}(method={method!r}, failure={failure!r})"
    runs = train_runs(tmp_path, *(make_run(task=task, seed=seed, steps=64) for seed in range(6)))
    assert {run.manifest["status"] for run in runs} == {"failed", "finished"}
    for run in runs:
        assert run.manifest["status"] == "finished" or re.search(cause, run.manifest["cause"])


def test_an_environment_that_can_end_its_process_is_isolated(tmp_path, monkeypatch):
    source = "import os, user_envs\nclass Quits(user_envs.Walk):\n    def quit(self): os._exit(0)"
    (tmp_path / "quitting_task.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert probe_task("quitting_task:Quits").needs_isolation


def compute_fresh_version(task):
    """Return the task version that a new process would compute."""
    for function in hash_task, probe_task, factory.find_env_spec:
        function.cache_clear()
    return hash_task(task)


@pytest.mark.parametrize("probability", [0.5, 0.01])
def test_an_irreproducible_environment_keeps_its_version(probability):
    task = f"user_envs:SystemEntropy(probability={probability})"
    assert compute_fresh_version(task) == compute_fresh_version(task)
    assert probe_task(task).behavior is None


MAZE_SOURCE = """
import os
from pathlib import Path
from user_envs import Walk
import maze_helper

GOAL_FILE = Path(__file__).parent / "data" / "goal.txt"
SCALE = float(open("".join(["sca", "le.txt"])).read())

class Maze(Walk):
    def __init__(self, levels, log_directory):
        self.levels, self.log_directory = levels, log_directory
        self.penalty = os.environ.get("_".join(["MAZE", "PENALTY"]))
        self.job = os.environ.get("SLURM_JOB_ID")
        if not Path("cache.txt").exists():
            Path("cache.txt").write_text("1")
        Path("cache.txt").read_text()
        with open("steps.log", "a") as log:
            log.write("constructed")

    def compute_reward(self, action):
        if self.total_steps < 1000:
            return 0.0
        Path(self.log_directory, "goals.log").write_text("reached")
        return float(GOAL_FILE.read_text()) * maze_helper.BONUS * float(os.getenv("MAZE_BONUS", 1))
"""
MAZE_TASK = "maze_task:Maze(levels='~/levels', log_directory='logs')"
MAZE_FILES = {
    "maze_task.py": MAZE_SOURCE,
    "data/goal.txt": "1",
    "scale.txt": "1",
    "home/levels/easy/1.txt": "1",
    "site-packages/maze_helper/__init__.py": "BONUS = 1",
    "logs/goals.log": "",
    "notes.txt": "",
}


def test_a_task_version_follows_every_input_and_no_output(tmp_path, monkeypatch):
    for name, text in MAZE_FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(tmp_path / "site-packages"), *sys.path])
    versions = [compute_fresh_version(MAZE_TASK)]

    for name in "logs/goals.log", "notes.txt":
        Path(name).write_text("changed")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert compute_fresh_version(MAZE_TASK) == versions[0]

    for name in list(MAZE_FILES)[1:5]:
        Path(name).write_text(MAZE_FILES[name] + "0")
        versions.append(compute_fresh_version(MAZE_TASK))
    for name in "MAZE_PENALTY", "MAZE_BONUS":
        monkeypatch.setenv(name, "2")
        versions.append(compute_fresh_version(MAZE_TASK))
    assert len(set(versions)) == 7, versions


def test_a_task_version_follows_a_model_and_its_includes(tmp_path, monkeypatch):
    assets = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
    included = shutil.copy(assets / "hopper.xml", tmp_path / "body.xml")
    (tmp_path / "a.xml").write_text('<mujoco><include file="body.xml"/></mujoco>')
    monkeypatch.setenv("HOME", str(tmp_path))
    before = compute_fresh_version("Hopper-v5(xml_file='~/a.xml')")
    included.write_text(included.read_text().replace('gear="200.0"', 'gear="100.0"'))
    assert compute_fresh_version("Hopper-v5(xml_file='~/a.xml')") != before


def test_a_builtin_task_is_identified_by_its_registration_alone():
    versions = version("gymnasium"), version("mujoco")
    expected = compute_digest(*versions, compute_digest([]), ["1000", [], [], [[]]])
    assert hash_task("Hopper-v5") == expected
