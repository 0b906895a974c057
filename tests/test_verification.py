"""`verify` accepts the real algorithms, and rejects broken algorithms and changed tasks."""

import pytest

from helpers import make_run, run_cli, train_runs
from pgbench.cli.main import run_command
from pgbench.cli.parser import build_parser
from pgbench.environments.classic_control import Pendulum
from pgbench.runs.score_window import DEFAULT_WINDOW
from pgbench.runs.spec import RunSpec
from pgbench.runs.summary import summarize_run
from pgbench.verification import published_runs
from verify_rates import VARIANTS

PPO_RUN = "lecture_sensitivity", "usual", "Pendulum-v1", 0


@pytest.fixture(autouse=True)
def _disable_compilation(monkeypatch):
    monkeypatch.setattr(RunSpec, "should_compile", False)


def test_the_command_verifies_a_published_run_and_leaves_no_files(tmp_path):
    output = run_cli("verify", "lecture_gradient_theorem", "--seed", "3", cwd=tmp_path).stdout
    assert output.endswith("Verified.\n")
    assert not list(tmp_path.iterdir())


def test_the_real_ppo_is_verified():
    assert published_runs.verify_run(*PPO_RUN, whole_run=False)


@pytest.mark.parametrize("variant", ["zero learning rate", "reversed advantages", "no clipping"])
def test_a_broken_ppo_exits_with_1(variant):
    options = build_parser().parse_args(["verify", "algorithms", "ppo", "Hopper-v5"])
    with VARIANTS[variant]("ppo"), pytest.raises(SystemExit, match=r"^1$"):
        run_command(options)


def test_a_changed_task_is_not_verified(monkeypatch, capsys):
    step_dynamics = Pendulum.step_dynamics

    def double_rewards(env, actions):
        rewards, terminated = step_dynamics(env, actions)
        return 2 * rewards, terminated

    monkeypatch.setattr(Pendulum, "step_dynamics", double_rewards)
    assert not published_runs.verify_run(*PPO_RUN, whole_run=False)
    assert "golden runs of ppo have their recorded values" in capsys.readouterr().out


def test_a_run_with_its_first_updates_is_compared_on_those(tmp_path, capsys):
    run = make_run(steps=640)
    record = summarize_run(train_runs(tmp_path, run)[0].path)
    assert published_runs.check_start(run, record, [record])
    assert "first 3 updates match" in capsys.readouterr().out
    with VARIANTS["zero learning rate"]("ppo"):
        assert not published_runs.check_start(run, record, [record])


@pytest.mark.parametrize("cpu_change", [{}, {"cpu": "another CPU"}])
def test_the_whole_run_check_is_exact_on_any_machine(cpu_change, tmp_path):
    run = make_run()
    record = summarize_run(train_runs(tmp_path, run)[0].path) | cpu_change
    assert published_runs.check_whole_run(run, record, DEFAULT_WINDOW)
    record["final_score"] += 1e-9
    assert not published_runs.check_whole_run(run, record, DEFAULT_WINDOW)
