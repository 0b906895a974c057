"""`train` on several cores, and its labels."""

import math
import multiprocessing
import os
import signal
import subprocess
import sys

import psutil
import pytest

import pgbench
import toy_tasks
import worker_jobs
from helpers import StoredRun, make_run, train_runs, wait_until
from pgbench import InputError
from pgbench.cli.parser import build_parser
from pgbench.cli.train import run_train_command
from pgbench.pipeline import parallel_training, worker_pool
from pgbench.runs.labels import make_labels


def run_train(root, arguments, *other_arguments, task="CartPole-v1"):
    command = f"train ppo {task} --steps 64 --wandb disabled --out {root} {arguments}"
    run_train_command(build_parser().parse_args([*command.split(), *other_arguments]))


@pytest.fixture
def worker_counts(monkeypatch):
    """Use workers for any budget, and record their number."""
    counts, run_jobs = [], worker_pool.run_jobs

    def record_count(function, jobs, worker_count):
        counts.append(worker_count)
        run_jobs(function, jobs, worker_count)

    monkeypatch.setattr(parallel_training, "WORKER_START_COST", -math.inf)
    monkeypatch.setattr(worker_pool, "run_jobs", record_count)
    return counts


def test_workers_give_the_results_of_one_process(tmp_path, worker_counts):
    runs = [make_run(task=task, seed=seed) for task in ("Hopper-v5", "Ant-v5") for seed in (0, 1)]
    runs.append(make_run(task="Hopper-v5", hidden=[8]))
    parallel_training.train_runs(runs, tmp_path / "parallel", cores=2, title="title")
    assert worker_counts == [2]
    for run in runs:
        (expected,) = train_runs(tmp_path / "serial", run)
        StoredRun(tmp_path / "parallel", run).assert_identical(expected)


def test_a_users_failing_task_is_reported_as_in_one_process(tmp_path, worker_counts, capsys):
    with pytest.raises(SystemExit, match=r"^1$"):
        run_train(tmp_path, "--seeds 0-1 --cores 2", task=toy_tasks.REQUIRES_FILE)
    assert worker_counts == [2]
    assert capsys.readouterr().out.count("failed after 1 step: FileNotFoundError at ") == 2


def test_workers_are_used_only_if_they_save_time():
    def plan_pack_sizes(seed_count, steps, cores):
        runs = [make_run(task="Hopper-v5", seed=seed, steps=steps) for seed in range(seed_count)]
        packs, process_count = parallel_training.plan_packs(runs, cores)
        return list(map(len, packs)), process_count

    assert plan_pack_sizes(12, 10**6, cores=2) == ([6, 6], 2)
    assert plan_pack_sizes(5, 10**6, cores=16) == ([1] * 5, 5)
    assert plan_pack_sizes(12, 10**6, cores=1) == ([12], 1)
    assert plan_pack_sizes(2, 128, cores=2) == ([2], 1)


@pytest.mark.parametrize(
    ("action", "error_type", "message"),
    [
        ("input error", InputError, "^a bad value$"),
        ("exception", worker_pool.WorkerError, r"(?s)worker_jobs\.py.*\nZeroDivisionError"),
        ("crash", InputError, "a worker process ended with signal 9"),
    ],
)
def test_an_error_stops_all_workers(action, error_type, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other_children = set(multiprocessing.active_children())
    with pytest.raises(error_type, match=message):
        worker_pool.run_jobs(worker_jobs.run_job, ["wait", action], worker_count=2)
    assert set(multiprocessing.active_children()) <= other_children


@pytest.mark.parametrize(
    ("send_signal", "signal_number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGKILL)],
)
def test_no_process_outlives_an_interrupted_or_killed_parent(send_signal, signal_number, tmp_path):
    parent = subprocess.Popen(
        [sys.executable, worker_jobs.__file__],
        cwd=tmp_path,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until(lambda: len(list(tmp_path.glob("*.started"))) == 2)
    descendants = psutil.Process(parent.pid).children(recursive=True)
    send_signal(parent.pid, signal_number)
    stderr = parent.communicate(timeout=60)[1]  # It ends once every descendant has closed it.
    assert len(descendants) >= 3  # The workers and the fork server.
    assert len(list(tmp_path.glob("*.closed"))) == 2
    expected = "pgbench: interrupted; the same command resumes from here"
    assert stderr.strip() == (expected if signal_number == signal.SIGINT else "")


@pytest.mark.parametrize("option", ["--cores=0", "--cores=1.5", "--label= ", "--label=a\nb"])
def test_an_invalid_core_count_or_label_is_refused(option, tmp_path):
    with pytest.raises(InputError, match=f"^{option[:7]}: "):
        run_train(tmp_path, "", option)
    assert not list(tmp_path.iterdir())


def test_a_label_is_shown_everywhere_and_does_not_change_the_run(tmp_path, capsys):
    label, settings = "_My $idea$", "--seeds 0-1 --set horizon=64"
    run_train(tmp_path, settings)
    manifests = {path: path.read_bytes() for path in tmp_path.glob("**/manifest.json")}
    run_train(tmp_path, settings, "--label", label)
    assert {path: path.read_bytes() for path in tmp_path.glob("**/manifest.json")} == manifests
    assert f"{label} on CartPole-v1, seed 1" in capsys.readouterr().out

    assert pgbench.status(tmp_path)[["request", "run"]].stack().str.startswith(label).all()
    assert set(pgbench.load_episodes(tmp_path)["method"]) == {label}
    assert label in pgbench.compare(tmp_path, "final_returns").to_string()
    (legend,) = pgbench.plot(tmp_path).legends
    assert "idea" in legend.get_texts()[0].get_text()


def test_only_the_seeds_of_one_method_share_a_label():
    def make_manifest(seed, label=None, algorithm="ppo", task="CartPole-v1", **settings):
        manifest = make_run(algorithm, task, seed, **settings).key
        manifest |= {"ended": "", "identity": str(manifest)}
        return manifest | ({"user_label": label} if label else {})

    sweep = [make_manifest(0, "mine", epochs=1), make_manifest(1, "mine", epochs=3)]
    assert make_labels(sweep) == ["mine epochs=1", "mine epochs=3"]
    assert make_labels([make_manifest(0, "mine"), make_manifest(1)]) == ["mine", "mine"]
    tuned_per_task = [make_manifest(0, "mine"), make_manifest(0, "mine", task="Ant-v5", epochs=3)]
    assert make_labels(tuned_per_task) == ["mine", "mine"]
    algorithms = [make_manifest(0, "mine"), make_manifest(1, "mine", "trpo")]
    assert make_labels(algorithms) == ["mine algorithm=ppo", "mine algorithm=trpo"]
