import ctypes.util
import os

import av
import gymnasium
import numpy as np
import pytest

import toy_tasks
from helpers import make_run, run_cli, train_runs
from pgbench import InputError, evaluate, load_policy
from pgbench.environments.factory import make_env
from pgbench.evaluation.video import select_tracking_camera


def test_evaluation_is_reproducible_and_loaded_policy_returns_valid_actions(tmp_path):
    train_runs(tmp_path, make_run(task="Pendulum-v1"))
    stochastic_scores = evaluate(tmp_path, episodes=2)
    assert stochastic_scores.equals(evaluate(tmp_path, episodes=2))
    assert not stochastic_scores.equals(evaluate(tmp_path, episodes=2, deterministic=True))
    assert not stochastic_scores.equals(evaluate(tmp_path, episodes=2, seed=1))

    policy, env = load_policy(tmp_path), gymnasium.make("Pendulum-v1")
    observation, _ = env.reset(seed=0)
    actions = np.array([policy.act(observation) for _ in range(500)])
    assert all(map(env.action_space.contains, actions))
    assert (actions.min(), actions.max()) == (-2, 2)
    assert np.median(actions) == pytest.approx(policy.act(observation, True).item(), abs=0.3)
    with pytest.raises(InputError, match=r"has the shape \(3,\), not \(2, 3\)"):
        policy.act([observation, observation])


def test_evaluation_reports_unscaled_returns_of_one_run(tmp_path):
    train_runs(
        tmp_path, make_run(task=toy_tasks.CONSTANT), make_run(task=toy_tasks.CONSTANT, seed=1)
    )
    with pytest.raises(InputError, match="holds 2 runs; name one"):
        evaluate(tmp_path)
    (run_directory,) = tmp_path.glob("runs/*/*/seed1*")
    assert evaluate(run_directory, episodes=3).to_numpy().tolist() == [[500, 5]] * 3
    with pytest.raises(InputError, match="needs the render mode rgb_array"):
        evaluate(run_directory, video=tmp_path / "a.mp4")


def read_frames(path):
    with av.open(path) as video:
        return np.array([frame.to_ndarray(format="gray") for frame in video.decode(video=0)], float)


@pytest.mark.parametrize("name", ["a.mp4", "a.GIF", "a.webm"])
def test_video_records_the_first_episode_without_changing_scores(name, tmp_path):
    train_runs(tmp_path, make_run())
    scores = evaluate(tmp_path, episodes=2, video=tmp_path / name)
    assert scores.equals(evaluate(tmp_path, episodes=2))
    assert len(read_frames(tmp_path / name)) == scores["episode_length"][0] + 1


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="no libosmesa6")
def test_mujoco_is_recorded_without_a_display(tmp_path):
    train_runs(tmp_path, make_run(task="InvertedPendulum-v5"))
    headless_environment = {
        name: value for name, value in os.environ.items() if name not in ("DISPLAY", "MUJOCO_GL")
    }
    process = run_cli(
        "evaluate",
        ".",
        "--video",
        "a.mp4",
        "--deterministic",
        cwd=tmp_path,
        env=headless_environment,
    )
    assert "over 10 episodes, deterministic actions" in process.stdout
    assert "Traceback" not in process.stderr
    first_frame, *_, last_frame = read_frames(tmp_path / "a.mp4")
    assert first_frame.std() > 5
    assert np.abs(first_frame - last_frame).max() > 50


@pytest.mark.parametrize(
    ("task", "expected_camera_id"),
    [
        ("Hopper-v5", 0),
        ("pgbench/TrpoWalker-v0", 0),
        ("Reacher-v5", -1),
        ("Humanoid-v5(camera_id=1)", 1),
        ("Hopper-v5(camera_id=-1)", -1),
        ("Hopper-v5(default_camera_config={'distance': 9})", -1),
    ],
)
def test_the_camera_follows_the_body_unless_the_task_chooses_one(task, expected_camera_id):
    select_tracking_camera(env := make_env(task, render_mode="rgb_array"))
    assert env.unwrapped.mujoco_renderer.camera_id == expected_camera_id


def test_evaluation_rejects_a_wrapper_with_unsaved_statistics(tmp_path):
    train_runs(tmp_path, make_run(task="CartPole-v1 | NormalizeObservation"))
    with pytest.raises(InputError, match="statistics are not saved"):
        evaluate(tmp_path)


def test_an_unstable_simulation_has_no_score(tmp_path, monkeypatch):
    train_runs(tmp_path, make_run(task="InvertedPendulum-v5"))
    policy = load_policy(tmp_path)
    monkeypatch.setattr(policy, "act", lambda *_: np.full(1, np.nan))
    with pytest.raises(InputError, match=r"became unstable .* in step 1 "):
        policy.evaluate(1)
