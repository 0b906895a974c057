"""make test-slurm. It needs the cluster of slurm.sh, so pytest does not collect it by itself."""

import subprocess

import pandas as pd

from helpers import run_cli, start_cli, wait_until
from pgbench import load_episodes


def list_jobs(states):
    """Return the ID, memory and time limit of each Slurm job in one of `states`."""
    command = ["squeue", "--noheader", "--noconvert", "--states", states, "--format", "%i %m %l"]
    return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]


def test_smoke_gives_the_same_episodes_on_slurm_even_after_scancel(tmp_path, monkeypatch):
    (local := tmp_path / "local").mkdir(), (cluster := tmp_path / "cluster").mkdir()
    monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0.2")
    fast_polling = (
        "--slurm-init-seconds-before-status-checks",
        5,
        "--slurm-status-command",
        "squeue",
    )
    options = "--profile", "slurm", "--jobs", 2, "--slurm-no-account", *fast_polling
    launcher = start_cli("run", "smoke", *options, "--config", "wandb=disabled", cwd=cluster)
    wait_until(lambda: list(cluster.glob("results/smoke/runs/*/*/*/checkpoint.safetensors")))
    subprocess.run(["scancel", *(job for job, _, _ in list_jobs("running"))], check=True)

    assert launcher.wait(timeout=1200) == 0
    canceled_jobs = list_jobs("cancelled")
    assert canceled_jobs
    retry_memory = max(int(memory.removesuffix("M")) for _, memory, _ in list_jobs("completed"))
    assert retry_memory >= 2 * min(int(memory.removesuffix("M")) for _, memory, _ in canceled_jobs)
    assert all(memory != "0" and limit != "UNLIMITED" for _, memory, limit in list_jobs("all"))
    run_cli("run", "smoke", "--cores", 2, "--config", "wandb=disabled", cwd=local)
    pd.testing.assert_frame_equal(load_episodes(cluster), load_episodes(local))
