from pathlib import Path

import pytest

import toy_tasks
from helpers import interrupt_training, make_run, train_runs
from pgbench import InputError, load_episodes, load_updates
from pgbench.cli.parser import build_parser
from pgbench.cli.train import run_train_command
from pgbench.runs import forecast
from pgbench.runs.requests import record_request
from pgbench.runs.status import format_status, get_status
from pgbench.runs.store import RunDirectory
from pgbench.training.packs import train_pack


def test_status_distinguishes_done_running_pending_and_failed_runs(tmp_path, monkeypatch):
    done, running, pending, unrequested = (make_run(seed=seed, steps=640) for seed in range(4))
    failed = make_run(task=toy_tasks.REQUIRES_FILE)
    record_request(tmp_path, "custom", "custom", [done, running, pending, failed])
    train_runs(tmp_path, done, unrequested)
    train_runs(tmp_path, failed)
    interrupt_training([running], tmp_path, monkeypatch)
    with RunDirectory(tmp_path, running).lock():
        rows = get_status(tmp_path)
    assert [row["state"] for row in rows] == ["done", "running", "left", "failed", "done"]
    assert rows[2]["progress"] == 0 < rows[1]["progress"] < 1
    assert get_status(tmp_path)[1]["state"] == "left"
    lines = format_status(rows).splitlines()
    assert lines[2].split()[:6] == ["custom", "1", "0", "1", "1", "1"]
    assert "seed 0: failed: FileNotFoundError at " in lines[-1]


def test_forecast_groups_runs_and_divides_the_time_among_cores():
    runs = [
        make_run(task=task, seed=seed, steps=10**7)
        for task in ("Hopper-v5", "Reacher-v5")
        for seed in (0, 1, 2, 7)
    ]
    listing = forecast.format_run_list(("a", run, "to train") for run in runs)
    assert listing == "  to train   a: seeds 0-2,7 on Hopper-v5, Reacher-v5"
    jobs = [[[run]] for run in runs[:4]]
    serial_words, parallel_words = (
        forecast.format_time_estimate(jobs, core_count).split() for core_count in (1, 16)
    )
    assert serial_words[:6] == ["To", "train:", "4", "runs,", "40,000,000", "steps."]
    assert (serial_words[8], parallel_words[8], parallel_words[10]) == ("minutes", "minutes", "4")
    assert int(serial_words[7]) == pytest.approx(4 * int(parallel_words[7]), abs=3)


@pytest.mark.parametrize("name", ["policy.safetensors", "updates.parquet"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_run_with_a_missing_or_damaged_file_is_not_done(name, damage, tmp_path):
    (stored,) = train_runs(tmp_path, make_run())
    damage(stored.path / name)
    assert [row["state"] for row in get_status(tmp_path)] == ["damaged"]
    assert f"{name} is missing or damaged" in format_status(get_status(tmp_path))
    with pytest.raises(InputError, match=f"{name} is missing or damaged"):
        train_pack([make_run()], tmp_path)


def test_train_counts_reused_runs_and_does_not_record_rejected_runs(tmp_path, capsys):
    def run_train(arguments):
        command = f"train ppo CartPole-v1 --steps 64 --wandb disabled --out {tmp_path} {arguments}"
        run_train_command(build_parser().parse_args(command.split()))
        return capsys.readouterr().out

    assert "Reusing" not in run_train("--set horizon=64")
    assert "Reusing 1 of 2 runs" in run_train("--seeds 0-1 --set horizon=64")
    with pytest.raises(InputError, match="dropout"):
        run_train("--set network=user_plugins:DropoutNetwork")
    assert {row["state"] for row in get_status(tmp_path)} == {"done"}
    assert len(load_updates(runs=tmp_path)) == 2 < len(load_episodes(runs=tmp_path))
