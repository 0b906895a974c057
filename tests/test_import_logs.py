"""Importing Monitor files, TensorBoard event logs and evaluations.npz.

cleanrl/ holds what ppo.py of CleanRL 1.2.0 logged for two seeds of CartPole-v1.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from import_helpers import format_table, import_episodes, import_rows, import_score, write_files
from pgbench import InputError

CLEANRL_DIRECTORY = Path(__file__).parent / "cleanrl"


def format_monitor(rows, start_time=1000.0, task="CartPole-v1"):
    return format_table(f'#{{"t_start": {start_time}, "env_id": "{task}"}}\nr,l,t', rows)


def write_events(directory, config, steps=(100, 200), tag="charts/episodic_return", **options):
    with SummaryWriter(directory) as writer:
        table = "\n".join(f"|{name}|{value}|" for name, value in config.items())
        writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{table}")
        for step in steps:
            writer.add_scalar(tag, step / 8, step, **options)
    return directory


def test_monitor_files_match_stable_baselines_results(tmp_path):
    logs = tmp_path / "logs"
    for seed, env_count in ((4, 1), (11, 3)):
        env = make_vec_env("CartPole-v1", env_count, seed, monitor_dir=logs / f"PPO_{seed}")
        PPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=seed).learn(384)
    episodes = import_episodes(tmp_path, logs)
    assert episodes["imported"].all()
    for seed in (4, 11):
        actual, expected = episodes[episodes["seed"] == seed], load_results(logs / f"PPO_{seed}")
        assert actual["episode_return"].tolist() == expected["r"].tolist()
        assert actual["step"].tolist() == expected["l"].cumsum().tolist()
    with pytest.raises(InputError, match="its task is CartPole-v1, not Acrobot-v1"):
        import_episodes(tmp_path, logs, task="Acrobot-v1")

    shutil.copy(logs / "PPO_4/0.monitor.csv", logs / "PPO_11/3.monitor.csv")
    with pytest.raises(InputError, match="not the environments of one run"):
        import_episodes(tmp_path, logs)


@pytest.mark.parametrize("env_count", [1, 2])
@pytest.mark.parametrize("job_returns", [(20, 200), (20, 50, 200)])
@pytest.mark.parametrize("repeats_header", [False, True])
def test_resumed_monitor_files_keep_job_order(env_count, job_returns, repeats_header, tmp_path):
    jobs = [[(value, value, time) for time in range(1, 61)] for value in job_returns]
    text = format_monitor([row for job in jobs for row in job])
    if repeats_header:
        text = "".join(format_monitor(job, 1000.0 * n) for n, job in enumerate(jobs, 1))
    logs = write_files(tmp_path / "logs", {f"{n}.monitor.csv": text for n in range(env_count)})
    returns = import_episodes(tmp_path, logs)["episode_return"].tolist()
    assert returns == [value for value in job_returns for _ in range(60 * env_count)]
    assert import_score(tmp_path, logs) == 200


@pytest.mark.parametrize(
    ("second_name", "second_text", "message"),
    [
        ("1.monitor.csv", format_monitor([(1, 1, 5), (1, 1, 9), (1, 1, 2)]), "t restarts 0 times"),
        ("1.monitor.csv", format_monitor([(1, 1, 5)], task="Acrobot-v1"), "task is Acrobot-v1"),
        ("1.monitor.csv", "r,l,t\n1,1,5", "has no t_start line"),
        ("1.monitor.csv", format_monitor([(1, 1, t) for t in range(9, 0, -1)]), "t mostly decr"),
        ("eval.monitor.csv", format_monitor([(1, 1, 5)]), "not the environments of one run"),
    ],
)
def test_inconsistent_monitor_files_are_rejected(second_name, second_text, message, tmp_path):
    contents = {"0.monitor.csv": format_monitor([(1, 1, 4), (1, 1, 8)]), second_name: second_text}
    with pytest.raises(InputError, match=message):
        import_episodes(tmp_path, write_files(tmp_path / "logs", contents))


def test_concurrent_monitor_files_named_by_seed_are_separate_runs(tmp_path):
    contents = {f"seed{n}.monitor.csv": format_monitor([(n, 10, 1), (n, 10, 2)]) for n in (3, 4)}
    rows = import_rows(tmp_path, write_files(tmp_path / "logs", contents))
    assert rows == [(3, 10, 3), (3, 20, 3), (4, 10, 4), (4, 20, 4)]


def test_cleanrl_logs_match_tensorboard_scalars(tmp_path):
    episodes = import_episodes(tmp_path, CLEANRL_DIRECTORY)
    directories = sorted(CLEANRL_DIRECTORY.iterdir())
    for (seed, actual), directory in zip(episodes.groupby("seed"), directories, strict=True):
        expected = EventAccumulator(str(directory)).Reload().Scalars("charts/episodic_return")
        assert f"__{seed}__" in directory.name
        assert actual[["step", "episode_return"]].to_numpy().tolist() == [
            [event.step, event.value] for event in expected
        ]
        assert actual["episode_length"].tolist() == actual["episode_return"].tolist()

    path = next(shutil.copytree(CLEANRL_DIRECTORY, tmp_path / "damaged").glob("*/*"))
    path.write_bytes(path.read_bytes()[:2000] + b"?" + path.read_bytes()[2001:])
    with pytest.raises(InputError, match="is damaged"):
        import_episodes(tmp_path, path)


@pytest.mark.parametrize("double_precision", [False, True])
def test_tensor_scalars_keep_their_values(double_precision, tmp_path):
    options = {"new_style": True, "double_precision": double_precision}
    logs = write_events(tmp_path / "logs", {"seed": 3}, **options)
    assert import_rows(tmp_path, logs) == [(3, 100, 12.5), (3, 200, 25)]


@pytest.mark.parametrize(
    ("config", "steps", "message"),
    [
        ({"gym_id": "Hopper-v4"}, (100, 200), "its task is Hopper-v4"),
        ({"env_name": "Hopper-v4"}, (100, 200), "its task is Hopper-v4"),
        ({}, (100, 200, 100, 200), "the steps start again"),
        ({}, range(10), "increases by 1"),
    ],
)
def test_an_inconsistent_event_log_is_rejected(config, steps, message, tmp_path):
    with pytest.raises(InputError, match=message):
        import_episodes(tmp_path, write_events(tmp_path / "logs", config, steps))


@pytest.mark.parametrize("name", ["learning_rate", "log_std_init", "exp_name"])
def test_event_logs_with_different_hyperparameters_are_rejected(name, tmp_path):
    for seed, value in enumerate([0.1, 0.1, 0.01]):
        config = {"seed": seed, name: value, "log_dir": f"runs/{seed}", "cuda": bool(seed)}
        write_events(tmp_path / f"logs/{seed}", config | {"total_timesteps": 200 + seed})
        if seed == 1:
            assert set(import_episodes(tmp_path, tmp_path / "logs")["seed"]) == {0, 1}
    with pytest.raises(InputError, match=rf"'{name}' is '0\.1' and '0\.01'"):
        import_episodes(tmp_path, tmp_path / "logs")


def test_hparams_records_are_compared(tmp_path):
    for seed in (1, 2):
        with SummaryWriter(tmp_path / f"logs/PPO_{seed}") as writer:
            for summary in hparams({"gamma": 1 / seed, "seed": seed}, {"return": 0}):
                writer.file_writer.add_summary(summary)
            writer.add_scalar("rollout/ep_rew_mean", 1, 2048)
    with pytest.raises(InputError, match=r"'gamma' is '1\.0' and '0\.5'"):
        import_episodes(tmp_path, tmp_path / "logs")


def test_an_unknown_tag_needs_selecting(tmp_path):
    logs = write_events(tmp_path / "logs", {}, tag="game/points")
    with pytest.raises(InputError, match=r"--return-column .* 'game/points'"):
        import_episodes(tmp_path, logs)
    assert import_rows(tmp_path, logs, return_column="game/points")[-1] == (0, 200, 25)


def test_stable_baselines_logger_and_callback_outputs_agree(tmp_path):
    logs = tmp_path / "logs"
    model = PPO("MlpPolicy", make_vec_env("CartPole-v1", seed=0), n_steps=128, n_epochs=1, seed=0)
    model.set_logger(configure(str(logs), ["csv", "tensorboard"]))
    evaluation_env = make_vec_env("CartPole-v1", seed=1)
    callback = EvalCallback(evaluation_env, n_eval_episodes=2, eval_freq=100, log_path=str(logs))
    model.learn(256, callback)
    model.logger.close()

    for index, source in enumerate([logs, logs / "progress.csv"]):
        training = import_episodes(tmp_path / f"training{index}", source)
        assert training["step"].tolist() == [128, 256]
        expected = np.mean([episode["r"] for episode in model.ep_info_buffer])
        assert training["episode_return"].iloc[-1] == pytest.approx(expected)
        means = import_episodes(
            tmp_path / f"means{index}", source, return_column="eval/mean_reward"
        )
        assert means["episode_return"].tolist() == np.mean(callback.evaluations_results, 1).tolist()
    episodes = import_episodes(tmp_path, logs / "evaluations.npz")
    assert episodes["step"].tolist() == [100, 100, 200, 200]
    assert episodes["episode_return"].tolist() == np.ravel(callback.evaluations_results).tolist()


def test_evaluation_files_are_read_only_without_training_logs(tmp_path):
    for seed in (1, 2):
        (tmp_path / f"logs/seed{seed}").mkdir(parents=True)
        np.savez(tmp_path / f"logs/seed{seed}/evaluations.npz", timesteps=[900], results=[[seed]])
    assert import_rows(tmp_path, tmp_path / "logs") == [(1, 900, 1), (2, 900, 2)]
    logs = write_files(tmp_path / "logs", {"monitor.csv": format_monitor([(7, 7, 1)])})
    assert import_rows(tmp_path / "second", logs) == [(0, 7, 7)]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"timesteps": [1], "results": np.array([[1]], object)}, "pickled objects"),
        ({"timesteps": [1, 2], "results": [[1]]}, "one row of results for each"),
        ({"weights": [1]}, "it has 'weights'"),
    ],
)
def test_an_invalid_evaluation_file_is_rejected(arrays, message, tmp_path):
    np.savez(tmp_path / "evaluations.npz", **arrays)
    with pytest.raises(InputError, match=message):
        import_episodes(tmp_path, tmp_path / "evaluations.npz")
