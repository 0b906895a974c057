"""The tasks, settings and curves of the TRPO paper's Figure 4."""

from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from helpers import collect_first_rollout, interrupt_training, make_results, make_run, train_runs
from pgbench.algorithms.evolution import CemSettings, CrossEntropyStrategy
from pgbench.algorithms.rwr import RwrSettings, compute_rwr_weights
from pgbench.algorithms.trpo import (
    SinglePathSettings,
    compute_single_path_advantages,
    compute_time_baseline,
    make_damped_fisher,
)
from pgbench.core.advantages import Trajectories, compute_episode_returns
from pgbench.core.normalization import ObservationNormalizer
from pgbench.environments.tasks import inspect_task
from pgbench.errors import InputError
from pgbench.experiments.schema import load_builtin_experiment
from pgbench.reporting import papers
from pgbench.reporting.rendering import load_renderer
from pgbench.runs.spec import Budget

CART_POLE, SWIMMER, HOPPER, WALKER = papers.TRPO_PANELS


def make_trajectories(*episodes):
    rewards = np.concatenate(episodes).astype(float)[:, None]
    ended = np.zeros(rewards.shape, bool)
    ended[np.cumsum([*map(len, episodes)]) - 1] = True
    fields = dict.fromkeys(Trajectories._fields) | {"rewards": rewards, "ended": ended}
    return Trajectories(**fields)


def make_episode_run(algorithm, task=CART_POLE, updates=4, **overrides):
    defaults = {"episodes_per_update": 8, "hidden": [4], "compile": False}
    run = make_run(algorithm, task, **defaults | overrides)
    return replace(run, budget=Budget("updates", updates))


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("task", papers.TRPO_PANELS)
def test_the_tasks_are_gymnasium_environments_with_unit_actions(task):
    env = gymnasium.make(task).unwrapped
    check_env(env, skip_render_check=True)
    assert (env.action_space.low == -1).all() and (env.action_space.high == 1).all()


def test_the_stand_ins_have_the_papers_control_steps():
    assert [gymnasium.make(task).unwrapped.dt for task in (HOPPER, WALKER)] == [0.02, 0.01]


def test_a_cart_pole_step_from_rest_has_its_known_result():
    env = gymnasium.make(CART_POLE).unwrapped
    env.reset(seed=0)
    env.array_env.states[:] = 0
    observation, reward, *_ = env.step(np.array([2.0]))  # The force is clipped to 10.
    angular_acceleration = -10 / 1.1 / (4 / 3 - 0.1 / 1.1)
    acceleration = (10 + 0.1 * angular_acceleration) / 1.1
    expected = np.outer([acceleration, angular_acceleration], [0.05**2, 0.05]).ravel()
    np.testing.assert_allclose(observation * [2.4, 4, 0.2, 4], expected, rtol=1e-6)
    assert reward == pytest.approx(10 - 1e-3)
    env.array_env.states[0, 2] = 0.21
    assert env.step(np.zeros(1))[1:3] == (0, True)


@pytest.mark.parametrize(("name", "tolerance"), [("trpo_cartpole", 0.015), ("trpo_swimmer", 0.01)])
def test_the_untrained_policy_scores_the_papers_first_point(name, tolerance):
    run = dict(load_builtin_experiment(name).runs)["Single path"]
    run = replace(run, settings=run.settings.model_copy(update={"compile": False}))
    _, rollout = collect_first_rollout(run)
    returns = compute_episode_returns(rollout.rewards, rollout.ended)
    assert len(returns) == run.settings.episodes_per_update
    expected = papers.get_paper_curves(run.task, "updates", 50)["Single path"].iloc[0]
    time_limit = gymnasium.spec(run.task).max_episode_steps
    assert returns.mean() / time_limit == pytest.approx(expected, abs=tolerance)


def test_the_time_baseline_is_constant_once_fewer_than_five_episodes_remain():
    time_steps = np.array([0, 1] * 4 + [0, 1, 2, 3] + [0])
    returns = np.array([6.0, 1] * 4 + [6, 6, 50, 60] + [0])
    expected = [5, 2] * 4 + [5, 2, 2, 2] + [5]
    assert compute_time_baseline(returns, time_steps).tolist() == expected


def test_single_path_subtracts_the_time_baseline_only_if_it_is_set():
    trajectories = make_trajectories([1, 1], [3, 3])
    advantages = {
        baseline: compute_single_path_advantages(
            trajectories, SinglePathSettings(gamma=1, baseline=baseline)
        ).advantages.ravel()
        for baseline in ("none", "time")
    }
    assert advantages["none"].tolist() == [2, 1, 6, 3]
    np.testing.assert_allclose(advantages["time"], np.array([-2, -1, 2, 1]) / np.std([2, 1, 6, 3]))


def test_the_fisher_matrix_is_the_same_in_unequal_chunks(monkeypatch):
    run = make_episode_run("trpo-single-path", fisher_stride=2, compile=True)
    learner, rollout = collect_first_rollout(run)
    batch, _ = learner.build_batch(rollout)
    vector = torch.linspace(-1, 1, len(learner.weights))
    expected = make_damped_fisher(learner.agent, batch, run.settings)(vector)
    monkeypatch.setattr("pgbench.core.batch.CHUNK_ROW_COUNT", batch.size // 3)
    actual = make_damped_fisher(learner.agent, batch, run.settings)(vector)
    torch.testing.assert_close(actual, expected)


def test_rwr_weights_only_the_episodes_with_the_highest_returns():
    trajectories = make_trajectories([1, 1], [5], [0, 0, 9], [1])
    weights = compute_rwr_weights(trajectories, RwrSettings(best_episode_fraction=0.5))
    assert weights.advantages.ravel().tolist() == [0, 0, 1, 1, 1, 1, 0]


def test_rwr_by_lbfgs_finds_the_least_squares_policy():
    settings = {"best_episode_fraction": 1, "lbfgs_evaluations": 200}
    run = make_episode_run("rwr", hidden=[], normalise_observations=False, **settings)
    learner, rollout = collect_first_rollout(run)
    learner.update(rollout, 1.0)
    observations, actions = rollout.observations[:, 0], rollout.actions[:, 0]
    features = np.c_[observations, np.ones(len(observations))]
    expected_means = features @ np.linalg.lstsq(features, actions)[0]
    distribution, _ = learner.agent.predict(torch.from_numpy(observations))
    np.testing.assert_allclose(distribution.mean, expected_means, atol=0.02)
    expected_log_std = np.log((actions - expected_means).std())
    assert distribution.log_std.flatten()[0] == pytest.approx(expected_log_std, abs=0.01)


@pytest.mark.parametrize(("progress_remaining", "variance"), [(1, 4), (0.8, 2), (0.5, 0)])
def test_cems_extra_variance_ends_after_its_fraction_of_the_budget(progress_remaining, variance):
    settings = CemSettings(extra_std=2, extra_decay_fraction=0.4)
    strategy = CrossEntropyStrategy(np.zeros(1), settings, np.random.default_rng(0))
    strategy.tell(np.ones((32, 1)), np.arange(32.0), progress_remaining)
    assert strategy.std**2 == pytest.approx(variance)


def test_parallel_episodes_are_whole_and_follow_the_dynamics():
    _, rollout = collect_first_rollout(make_episode_run("trpo-single-path"))
    assert rollout.ended.sum() == 8 and rollout.ended[-1]
    env = gymnasium.make(CART_POLE).unwrapped
    env.reset(seed=0)
    final_observations = iter(rollout.final_observations)
    for step, observation in enumerate(rollout.observations[:, 0]):
        env.array_env.states[0] = observation * [2.4, 4, 0.2, 4]
        actual, reward, terminated, *_ = env.step(rollout.actions[step, 0])
        expected = next(final_observations) if terminated else rollout.observations[step + 1, 0]
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        assert (reward, terminated) == (
            pytest.approx(rollout.rewards[step, 0]),
            rollout.ended[step],
        )


@pytest.mark.parametrize(
    ("algorithm", "task", "settings"),
    [
        ("trpo-single-path", HOPPER, {"baseline": "time", "freeze_observation_statistics": True}),
        ("trpo-vine", CART_POLE, {}),
        ("cem", CART_POLE, {"stochastic_policy": True, "freeze_observation_statistics": True}),
        ("reinforce-baseline", "MountainCar-v0", {}),
    ],
)
def test_a_run_with_parallel_episodes_resumes_exactly(
    algorithm, task, settings, tmp_path, monkeypatch
):
    run = make_episode_run(algorithm, task, compile=True, **settings)
    (expected,) = train_runs(tmp_path / "uninterrupted", run)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    (actual,) = train_runs(tmp_path / "resumed", run)
    actual.assert_identical(expected)
    assert len(actual.episodes) == 4 * 8


@pytest.mark.parametrize("algorithm", ["cem", "cma"])
def test_evolution_strategies_freeze_the_same_input_scale_as_trpo(algorithm, tmp_path):
    settings = {"freeze_observation_statistics": True, "episodes_per_update": 24, "updates": 2}
    evolution_settings = {"population": 24, "search_std": 1, "stochastic_policy": True}
    runs = (
        make_episode_run("trpo-single-path", SWIMMER, **settings),
        make_episode_run(algorithm, SWIMMER, **settings, **evolution_settings),
    )
    expected, actual = (train_runs(tmp_path, run)[0].weights["observation.std"] for run in runs)
    np.testing.assert_allclose(actual, expected, rtol=0.5)


@pytest.mark.parametrize(("is_clipped", "expected"), [(False, 99), (True, 5)])
def test_frozen_statistics_clip_observations_only_on_request(is_clipped, expected):
    settings = SinglePathSettings(
        freeze_observation_statistics=True, clip_frozen_observations=is_clipped
    )
    normalizer = ObservationNormalizer(inspect_task(CART_POLE)[1], settings)
    for observations in ([[0] * 4, [2] * 4], [[50] * 4]):
        normalizer.update_statistics(np.float32(observations))
        normalizer.apply_statistics()
    assert normalizer.normalize(np.float32([[100] * 4])).tolist() == [[expected] * 4]


def test_the_episodes_must_divide_equally_among_the_candidates():
    with pytest.raises(InputError, match="not a multiple of the population of 3"):
        make_episode_run("cem", population=3)


@pytest.mark.parametrize("algorithm", ["trpo", "ppo", "trpo-empirical-fim", "reinforce-stepwise"])
@pytest.mark.parametrize("learn_log_std", [False, True])
def test_the_log_standard_deviation_changes_only_if_it_is_learned(
    algorithm, learn_log_std, tmp_path
):
    run = make_run(algorithm, "Reacher-v5", learn_log_std=learn_log_std)
    (stored,) = train_runs(tmp_path, run)
    assert stored.manifest["status"] == "finished"
    assert stored.weights["head.log_std"].any() == learn_log_std


def test_the_agreement_is_the_mean_difference_over_the_range_of_the_panel():
    paper_curves = papers.get_paper_curves("Hopper-v5", "steps", 1_000_000)
    panel_range = np.ptp(paper_curves.to_numpy())
    results = make_results({("PPO", "Hopper-v5"): [0, 0], ("CEM", "Hopper-v5"): [0, 0]})
    results.amount = 1_000_000
    offsets = results.runs["label"].map({"PPO": 0.1, "CEM": -0.2}) * panel_range
    results.runs["curves"] = [
        {"steps": {"values": (paper_curves[label].iloc[1:] + offset).tolist()}}
        for label, offset in zip(results.runs["label"], offsets, strict=True)
    ]
    data = load_renderer("paper_curves").build_table(results).data
    np.testing.assert_allclose(data["agreement"], [0.1, 0.2], atol=1e-3)
    assert data["matches"].tolist() == [True, False]


def test_a_paper_has_no_curve_for_another_budget_or_for_its_copied_curve():
    assert papers.get_paper_curves(SWIMMER, "updates", 25).empty
    assert papers.get_paper_curves("CartPole-v1", "steps", 1_000_000).empty
    assert "Natural gradient" in papers.get_paper_curves(HOPPER, "updates", 200)
    assert "Natural gradient" not in papers.get_paper_curves(WALKER, "updates", 200)


def test_smoothing_has_the_same_span_for_any_bin_size():
    step_function = pd.DataFrame(np.repeat([0.0, 1], 100))
    expected = step_function.ewm(span=10).mean()[1::2].to_numpy()
    np.testing.assert_allclose(papers.smooth_curves(step_function[1::2], 2), expected, atol=1e-9)
