import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import torch

import pgbench
import toy_tasks
from helpers import StoredRun, collect_first_rollout, interrupt_training, make_run, train_runs
from pgbench.algorithms.registry import ALGORITHMS
from pgbench.compilation.compiler import map_tensors
from pgbench.core.learner import PolicyGradientLearner
from pgbench.errors import InputError
from pgbench.experiments.sweeps import merge_applicable_settings
from pgbench.measurements import random_policy
from pgbench.runs.spec import Budget
from pgbench.runs.store import RunDirectory
from pgbench.training.packs import train_pack
from pgbench.training.policy import Policy, select_actions

COUNTER_COLUMNS = {"steps", "episodes", "updates"}
POLICY_COLUMNS = {"kl", "entropy", "policy_loss"}
GRADIENT_COLUMNS = POLICY_COLUMNS | {"learning_rate"}
CRITIC_COLUMNS = GRADIENT_COLUMNS | {"value_loss", "explained_variance"}
LINE_SEARCH_COLUMNS = POLICY_COLUMNS | {"line_search_steps", "step_accepted"}
EVOLUTION_COLUMNS = {"best_score", "search_std"}
EXPECTED_COLUMNS = {
    "reinforce": GRADIENT_COLUMNS,
    "trpo": CRITIC_COLUMNS | LINE_SEARCH_COLUMNS,
    "ppo": CRITIC_COLUMNS | {"clip_fraction"},
    "ppo-kl": CRITIC_COLUMNS | {"beta"},
    "ppo-adaptive-kl": CRITIC_COLUMNS | {"beta"},
    "reinforce-stepwise": GRADIENT_COLUMNS,
    "trpo-single-path": LINE_SEARCH_COLUMNS,
    "trpo-vine": LINE_SEARCH_COLUMNS | {"branch_steps"},
    "trpo-empirical-fim": LINE_SEARCH_COLUMNS,
    "trpo-max-kl": LINE_SEARCH_COLUMNS,
    "natural-gradient": GRADIENT_COLUMNS,
    "rwr": GRADIENT_COLUMNS,
    "cem": EVOLUTION_COLUMNS,
    "cma": EVOLUTION_COLUMNS,
    "reinforce-baseline": CRITIC_COLUMNS,
    "ppo-noclip": CRITIC_COLUMNS,
    "all-actions": CRITIC_COLUMNS,
    "reinforce-baseline-stepwise": CRITIC_COLUMNS,
    "a2c": CRITIC_COLUMNS,
    "a2c-trust-region": CRITIC_COLUMNS,
    "vpg-adaptive": CRITIC_COLUMNS,
}
FAST_LEARNING_SETTINGS = {
    "learning_rate": 0.3,
    "max_kl": 0.1,
    "value_learning_rate": 0.1,
    "target_kl": 0.1,
}
FAST_LEARNING_SETTINGS |= {"population": 10, "search_std": 1, "actors": 1, "max_gradient_norm": 9}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_learns_a_bandit_and_logs_its_metrics(algorithm, tmp_path):
    settings = merge_applicable_settings(
        algorithm, FAST_LEARNING_SETTINGS | {"hidden": [], "horizon": 16}, {}
    )
    (stored,) = train_runs(
        tmp_path, make_run(algorithm, toy_tasks.BANDITS[0], steps=1280, **settings)
    )
    assert (
        stored.episodes["episode_return"].tail(100).mean() > -0.25
    )  # A uniform policy scores −2/3.
    assert set(stored.updates) > COUNTER_COLUMNS
    if algorithm in EXPECTED_COLUMNS:
        assert set(stored.updates) == COUNTER_COLUMNS | EXPECTED_COLUMNS[algorithm]


def test_every_algorithm_gives_identical_results_in_a_mixed_pack(tmp_path):
    runs = [
        make_run(
            algorithm,
            steps=300,
            hidden=[4],
            **merge_applicable_settings(algorithm, {"actors": 1}, {}),
        )
        for algorithm in ALGORITHMS
    ]
    for run, packed in zip(runs, train_runs(tmp_path / "pack", *runs), strict=True):
        packed.assert_identical(*train_runs(tmp_path / "single", run))


@pytest.mark.parametrize("shared", [False, True])
def test_the_value_function_learns_a_known_value(shared, tmp_path):
    """A constant reward of 100 at γ = 0.5 has value 200 only if time limits are bootstrapped."""
    settings = {"gamma": 0.5, "learning_rate": 3, "epochs": 10, "scale_rewards": False}
    run = make_run(task=toy_tasks.CONSTANT, steps=640, hidden=[], shared_network=shared, **settings)
    (stored,) = train_runs(tmp_path, run)
    assert stored.weights["critic.1.bias"].item() == pytest.approx(200, abs=1)


def test_shared_network_has_one_body():
    separate_agent, shared_agent = (
        collect_first_rollout(make_run(shared_network=is_shared))[0].agent
        for is_shared in (False, True)
    )
    assert len(separate_agent.critic_weights) == (4 + 1) * 64 + 65 * 64 + 65
    assert len(shared_agent.critic_weights) == 65


def test_entropy_bonus_increases_the_policy_std(tmp_path):
    (stored,) = train_runs(
        tmp_path, make_run(task=toy_tasks.OFFSET_OBSERVATIONS, entropy_coefficient=100)
    )
    assert stored.weights["head.log_std"].item() == pytest.approx(3e-4 * 8 * 1.5, rel=0.02)


def test_beta_adapts_once_per_update_only_in_adaptive_kl(tmp_path):
    runs = make_run("ppo-adaptive-kl", steps=192, target_kl=9), make_run("ppo-kl", steps=192)
    adaptive, fixed = train_runs(tmp_path, *runs)
    assert adaptive.updates["beta"].tolist() == [1, 0.5, 0.25]
    assert fixed.updates["beta"].tolist() == [1, 1, 1]


def test_returns_are_logged_unscaled_and_steps_count_all_actors(tmp_path):
    train_runs(tmp_path, make_run(task=toy_tasks.CONSTANT, seed=3, steps=32, horizon=8, actors=2))
    episodes = pgbench.load_episodes(tmp_path)
    assert episodes.iloc[:, :6].to_dict("list") == {
        "algorithm": ["ppo"] * 6,
        "task": [toy_tasks.CONSTANT] * 6,
        "seed": [3] * 6,
        "step": [10, 10, 20, 20, 30, 30],
        "episode_return": [500] * 6,
        "episode_length": [5] * 6,
    }


@pytest.mark.parametrize(("unit", "amount"), [("steps", 21), ("episodes", 5), ("updates", 3)])
def test_run_ends_with_the_update_that_exhausts_its_budget(unit, amount, tmp_path):
    run = make_run("reinforce", toy_tasks.CONSTANT, horizon=10)
    (stored,) = train_runs(tmp_path, dataclasses.replace(run, budget=Budget(unit, amount)))
    assert stored.manifest["spent"] == {"steps": 30, "episodes": 6, "updates": 3}


@pytest.mark.parametrize("algorithm", ["trpo", "ppo"])
def test_zero_advantages_leave_the_weights_finite(algorithm):
    learner, rollout = collect_first_rollout(make_run(algorithm))
    batch, _ = learner.build_batch(rollout)
    zero_advantage_batch = batch._replace(advantages=torch.zeros(64))
    learner.algorithm.update(learner.agent, zero_advantage_batch, learner.settings)
    assert learner.agent.weights.isfinite().all()


def test_diverged_run_is_recorded_without_affecting_its_pack(tmp_path, monkeypatch):
    diverging_run, stable_run = (
        make_run("ppo-noclip", "Hopper-v5", steps=256),
        make_run(task="Hopper-v5"),
    )
    build_batch = PolicyGradientLearner.build_batch

    def build_batch_with_large_ratio(learner, rollout):
        batch, values = build_batch(learner, rollout)
        if learner.settings is diverging_run.settings:
            batch.old.mean[0] = batch.actions[0] + 9
        return batch, values

    monkeypatch.setattr(PolicyGradientLearner, "build_batch", build_batch_with_large_ratio)
    diverged, stable = train_runs(tmp_path / "pack", diverging_run, stable_run)
    assert diverged.manifest["status"] == "diverged"
    assert len(diverged.episodes) > 0
    stable.assert_identical(*train_runs(tmp_path / "single", stable_run))


@pytest.mark.parametrize(
    ("task", "expected_cause"),
    [(toy_tasks.RAISES, "ZeroDivisionError"), (toy_tasks.RETURNS_NAN, "NaN")],
)
def test_environment_error_fails_only_the_affected_run(task, expected_cause, tmp_path):
    runs = [make_run(task=task, seed=seed) for seed in range(6)]
    statuses = set()
    for run, stored in zip(runs, train_runs(tmp_path / "pack", *runs), strict=True):
        statuses.add(stored.manifest["status"])
        stored.assert_identical(*train_runs(tmp_path / "single", run))
        if stored.manifest["status"] == "failed":
            assert expected_cause in stored.manifest["cause"]
            assert stored.episodes["step"].tolist() == [5, 10, 15, 20]
    assert statuses == {"failed", "finished"}


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [
        ("ppo-adaptive-kl", "Walker2d-v5"),
        ("trpo", "Reacher-v5"),
        ("reinforce-baseline", "CartPole-v1"),
        ("ppo", "FrozenLake-v1"),
        ("ppo", "Pusher-v5"),
        ("ppo", "Pusher-v5(width=64)"),  # An argument that keeps it on the Gymnasium path.
        ("trpo-vine", "InvertedPendulum-v5"),
        ("vpg-adaptive", "CartPole-v1"),
        ("a2c-trust-region", "CartPole-v1"),
        ("cem", "CartPole-v1"),
        ("cma", "CartPole-v1"),
    ],
)
def test_resuming_in_another_pack_is_exact(algorithm, task, tmp_path, monkeypatch, capsys):
    run, other_run = (
        make_run(
            algorithm,
            task,
            seed,
            steps=768,
            **merge_applicable_settings(algorithm, {"actors": 2} if "a2c" in algorithm else {}, {}),
        )
        for seed in (0, 1)
    )
    interrupt_training([other_run, run], tmp_path / "resumed", monkeypatch)
    progress_values = []
    train_pack([run], tmp_path / "resumed", progress_values.append)
    assert progress_values[0] > 0.4
    StoredRun(tmp_path / "resumed", run).assert_identical(
        *train_runs(tmp_path / "uninterrupted", run)
    )


@pytest.mark.parametrize("task", [toy_tasks.EPISODE_COUNTER, *toy_tasks.STATEFUL_WRAPPERS])
def test_unrestorable_run_restarts_from_its_seed(task, tmp_path, monkeypatch, capsys):
    run = make_run(task=task)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    (resumed,) = train_runs(tmp_path / "resumed", run)
    assert "starts again from its seed" in capsys.readouterr().err
    resumed.assert_identical(*train_runs(tmp_path / "uninterrupted", run))


def test_failed_run_is_not_loaded_and_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    run = make_run(task=toy_tasks.CONNECTION_LOSS, steps=192)
    (uninterrupted,) = train_runs(tmp_path / "uninterrupted", run)
    monkeypatch.setenv("PGBENCH_CHECKPOINT_SECONDS", "0")
    # The second attempt fails while replaying; the third has too few steps to restart.
    for steps_left, expected_status in [(150, "failed"), (0, "failed"), (70, "finished")]:
        monkeypatch.setattr(toy_tasks.ConnectionLoss, "steps_left", steps_left)
        (stored,) = train_runs(tmp_path / "retried", run)
        assert stored.manifest["status"] == expected_status
        if expected_status == "failed":
            with pytest.raises(InputError, match="no finished run"):
                pgbench.load_episodes(tmp_path / "retried")
    stored.assert_identical(uninterrupted)


@pytest.mark.parametrize("algorithm", sorted(ALGORITHMS.keys() - {"all-actions", "cem", "cma"}))
def test_update_does_not_mutate_its_batch(algorithm):
    learner, rollout = collect_first_rollout(make_run(algorithm, "Reacher-v5"))
    sampler = learner.algorithm.branch_sampler
    batch, _ = sampler.sample_batch(learner, rollout) if sampler else learner.build_batch(rollout)
    original_batch = map_tensors(torch.clone, batch)
    learner.algorithm.update(learner.agent, batch, learner.settings)
    torch.testing.assert_close(batch, original_batch, atol=0, rtol=0)
    assert not torch.equal(learner.agent.predict(batch.observations)[0].log_std, batch.old.log_std)


def test_the_baseline_is_fitted_on_single_short_episodes(tmp_path):
    run = make_run("reinforce-baseline", toy_tasks.CONSTANT, steps=5, horizon=1, minibatch=64)
    assert train_runs(tmp_path, run)[0].weights["critic.1.bias"].item() == pytest.approx(
        1e-2, rel=0.01
    )


def test_errors_name_the_damaged_file(tmp_path, monkeypatch):
    unfinished, finished = make_run(seed=0), make_run(seed=1)
    interrupt_training([unfinished], tmp_path, monkeypatch)
    RunDirectory(tmp_path, unfinished).checkpoint.write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is damaged"):
        train_pack([unfinished], tmp_path)
    (train_runs(tmp_path, finished)[0].path / "episodes.parquet").write_bytes(b"half a file")
    with pytest.raises(InputError, match=r"episodes\.parquet is missing or damaged"):
        pgbench.load_episodes(tmp_path)


def test_saved_policy_selects_the_same_action_in_a_new_process(tmp_path):
    run = make_run(task=toy_tasks.OFFSET_OBSERVATIONS, steps=64)
    (stored,) = train_runs(tmp_path, run)
    learner, rollout = collect_first_rollout(run)
    learner.update(rollout, progress_remaining=1)
    observation = torch.tensor([[999.5, 1000, 1000.5]])
    expected = select_actions(
        learner.agent.policy,
        Policy(learner.weights, learner.observation_normalizer.scaling),
        observation,
        torch.zeros(1, 1),
    )
    script = f"""
import pathlib, sys, torch
from pgbench.environments.tasks import inspect_task
from pgbench.training.policy import select_actions, load_stored_policy
policy = load_stored_policy(pathlib.Path(sys.argv[1]), inspect_task({run.task!r})[1])
print(select_actions(*policy, torch.tensor({observation.tolist()}), torch.zeros(1, 1)).item())
"""
    assert float(subprocess.check_output([sys.executable, "-c", script, stored.path])) == expected
    np.testing.assert_allclose(stored.weights["observation.mean"], 1000, atol=0.5)


def test_random_policy_returns_match_the_untrained_policy(tmp_path):
    run = make_run(task="Hopper-v5", steps=256, horizon=256, clip_actions=False)
    (stored,) = train_runs(tmp_path, run)
    assert (
        random_policy.measure_run(run, 5)[0]["returns"]
        == stored.episodes["episode_return"].head(5).tolist()
    )
