"""Kill subprocesses at seeded random times, then resume. `make test-kills` kills 100 times."""

import os
import random
import resource
import signal
import subprocess
import time

import pandas as pd
import pytest

import toy_tasks
from helpers import StoredRun, make_run, run_cli, start_cli, train_runs, try_cli, wait_until
from pgbench import load_episodes
from pgbench.environments.tasks import inspect_task
from pgbench.errors import InputError
from pgbench.runs.store import RunDirectory
from pgbench.training.packs import train_pack
from pgbench.training.policy import load_stored_policy

KILL_COUNT = int(os.environ.get("PGBENCH_KILLS", "6"))
SIGNALS = signal.SIGKILL, signal.SIGINT, signal.SIGTERM
SETTINGS = {"horizon": 300, "epochs": 2, "minibatch": 16, "initial_log_std": 0}


def make_train_arguments(task, steps, seeds="0-1"):
    overrides = [f"{name}={value}" for name, value in SETTINGS.items()]
    return [
        *f"train ppo {task} --seeds {seeds} --steps {steps} --wandb disabled --set".split(),
        *overrides,
    ]


def make_runs(task, steps):
    return [make_run("ppo", task, seed, steps, **SETTINGS) for seed in (0, 1)]


def get_modification_times(directory):
    """Return the modification time of each checkpoint and manifest under `directory`."""
    modification_times = {}
    for path in directory.glob("results/runs/*/*/*/[cm]*"):
        try:
            modification_times[path] = path.stat().st_mtime_ns
        except FileNotFoundError:
            continue
    return modification_times


@pytest.fixture(autouse=True)
def _enable_frequent_checkpoints(monkeypatch):
    monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0")


@pytest.mark.parametrize("task", ["Hopper-v5", "Pusher-v5(width=64)"])
def test_killed_command_resumes_to_an_identical_result(task, tmp_path):
    generator, pack, kill_count = random.Random(task), make_runs(task, 3000), 0
    uninterrupted = train_runs(tmp_path / "uninterrupted", *pack)
    while kill_count < KILL_COUNT // 2:
        (directory := tmp_path / str(kill_count)).mkdir()
        root = directory / "results"
        while kill_count < KILL_COUNT // 2 and not all(
            RunDirectory(root, run).is_done for run in pack
        ):
            pending_seeds = ",".join(
                str(run.seed) for run in pack if not RunDirectory(root, run).is_done
            )
            previous_times, seeds = (
                get_modification_times(directory),
                generator.choice([pending_seeds, pending_seeds[0]]),
            )
            process = start_cli(
                *make_train_arguments(task, 3000, seeds), cwd=directory, stderr=subprocess.PIPE
            )
            wait_until(lambda: get_modification_times(directory) != previous_times)  # noqa: B023
            time.sleep(generator.uniform(0, 0.5))
            os.killpg(process.pid, SIGNALS[kill_count % 3])
            stderr = process.communicate()[1].decode()
            assert "Traceback" not in stderr
            assert "starts again" not in stderr
            kill_count += process.returncode != 0
        run_cli(*make_train_arguments(task, 3000), cwd=directory)
        for run, expected in zip(pack, uninterrupted, strict=True):
            StoredRun(root, run).assert_identical(expected)
        assert not list(root.glob("**/*.part"))


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [
        ("ppo", "Walker2d-v5"),
        ("trpo-vine", "CartPole-v1"),
        ("cem", "Reacher-v5"),
        ("reinforce", "FrozenLake-v1"),
    ],
)
def test_checkpoint_restores_a_partial_rollout(algorithm, task, tmp_path):
    run = make_run(algorithm, task, steps=1000, horizon=600)
    run_directory = RunDirectory(tmp_path / "resumed", run)

    def interrupt_first_rollout(progress):
        assert progress == 0
        if run_directory.load_checkpoint()["lane"]["plain"]["length"] > 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_pack([run], tmp_path / "resumed", interrupt_first_rollout)
    train_runs(tmp_path / "resumed", run)[0].assert_identical(
        *train_runs(tmp_path / "uninterrupted", run)
    )


def test_write_failure_names_the_file_and_training_resumes(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = try_cli(
        *make_train_arguments("CartPole-v1", 900), cwd=tmp_path, preexec_fn=limit_file_size
    )
    assert process.returncode == 1
    assert process.stderr.strip().endswith("checkpoint.safetensors'")
    assert not list(tmp_path.glob("**/*.part"))
    pack = make_runs("CartPole-v1", 900)
    for resumed, uninterrupted in zip(
        train_runs(tmp_path / "results", *pack),
        train_runs(tmp_path / "uninterrupted", *pack),
        strict=True,
    ):
        resumed.assert_identical(uninterrupted)


def test_concurrent_command_waits_for_the_lock_and_does_not_retrain(tmp_path):
    arguments = make_train_arguments(toy_tasks.WAITS_FOR_FILE, 600)
    first_process = start_cli(*arguments, cwd=tmp_path)
    wait_until(lambda: list(tmp_path.glob("results/runs/*/*/seed1*/.lock")))
    second_process = start_cli(*arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    stderr_line = second_process.stderr.readline()
    (tmp_path / "continue").touch()
    assert "waiting for another command" in stderr_line
    assert first_process.wait() == 0
    previous_times = get_modification_times(tmp_path)
    assert second_process.wait() == 0
    assert get_modification_times(tmp_path) == previous_times


def test_killed_pipeline_resumes_with_another_core_count_without_unlocking(tmp_path):
    text = f"tasks: CartPole-v1\nseeds: 0-1\nsteps: 3000\nmethods: ppo\nsettings: {SETTINGS}"
    (tmp_path / "experiment.yaml").write_text(text + "\nshow: []")
    options = "run", "experiment.yaml", "--config", "wandb=disabled", "--cores"
    process = start_cli(*options, 2, cwd=tmp_path)
    wait_until(lambda: get_modification_times(tmp_path))
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    run_cli(*options, 1, cwd=tmp_path)
    train_runs(tmp_path / "uninterrupted", *make_runs("CartPole-v1", 3000))
    pd.testing.assert_frame_equal(
        *(load_episodes(tmp_path / name) for name in ("results", "uninterrupted"))
    )
    assert not list(tmp_path.glob("results/.plan/*"))


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[-20 if path.suffix == ".safetensors" else 60] ^= 1
    path.write_bytes(content)


def test_single_bit_corruption_is_detected_and_the_file_is_named(tmp_path):
    def raise_interrupt(progress):
        raise KeyboardInterrupt

    unfinished, finished = make_run(seed=0), make_run(seed=1)
    with pytest.raises(KeyboardInterrupt):
        train_pack([unfinished], tmp_path, raise_interrupt)
    flip_bit(RunDirectory(tmp_path, unfinished).checkpoint)
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        train_pack([unfinished], tmp_path)

    (stored,) = train_runs(tmp_path, finished)
    flip_bit(stored.path / "policy.safetensors")
    with pytest.raises(InputError, match=r"policy\.safetensors is missing or damaged"):
        load_stored_policy(stored.path, inspect_task("CartPole-v1")[1])
    flip_bit(stored.path / "episodes.parquet")
    with pytest.raises(InputError, match=r"episodes\.parquet is missing or damaged"):
        load_episodes(tmp_path)
    (stored.path / "manifest.json").write_text('{"format": 1}')
    with pytest.raises(InputError, match=r"manifest\.json is missing or damaged"):
        load_episodes(tmp_path)
