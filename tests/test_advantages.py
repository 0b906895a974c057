import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import collect_first_rollout, make_run
from pgbench.core.advantages import compute_gae, discounted_sums, normalize_advantages
from pgbench.core.batch import Rollout
from pgbench.core.normalization import RewardScaler, RunningMeanStd

deterministic_examples = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def make_column(values, dtype=float):
    return np.array(values, dtype).reshape(-1, 1)


def estimate_gae(values, final_values, ended, terminated, **overrides):
    """Return GAE's advantages and value targets for rewards of 1.

    `final_values` holds the value after each episode, then the value after the rollout.
    """
    learner, _ = collect_first_rollout(make_run(scale_rewards=False, **overrides))
    rewards = np.ones((len(values), 1))
    rollout = Rollout(
        None, None, rewards, make_column(ended, bool), make_column(terminated, bool), None, {}
    )
    trajectories = learner.build_trajectories(rollout, np.array(values + final_values, float))
    return [estimate.ravel().tolist() for estimate in compute_gae(trajectories, learner.settings)]


@pytest.mark.parametrize(
    ("terminated", "bootstrap", "expected"), [(0, True, 19), (1, True, 1), (0, False, 1)]
)
def test_only_truncated_episodes_are_bootstrapped(terminated, bootstrap, expected):
    _, targets = estimate_gae(
        [0, 100], [20, 0], [1, 0], [terminated, 0], gamma=0.9, bootstrap_time_limits=bootstrap
    )
    assert targets[0] == pytest.approx(expected)


@pytest.mark.parametrize(("terminated", "expected"), [(1, [1.5, 1, 3.5, 5]), (0, [2.5, 3, 3.5, 5])])
def test_gae_stops_at_the_end_of_an_episode(terminated, expected):
    advantages, _ = estimate_gae(
        [0] * 4, [4, 8], [0, 1, 0, 0], [0, terminated, 0, 0], gamma=0.5, gae_lambda=1
    )
    assert advantages == expected


def test_gae_applies_values_and_lambda():
    advantages, targets = estimate_gae(
        [1, 2, 3, 4], [9, 8], [0, 1, 0, 0], [0, 1, 0, 0], gamma=0.5, gae_lambda=0.5
    )
    assert advantages == [0.75, -1, 0.25, 1]
    assert targets == [1.75, 1, 3.25, 5]


@deterministic_examples
@given(arrays(float, (7, 3), elements=st.floats(-9, 9)), arrays(bool, (7, 3)), st.floats(0, 1))
def test_discounted_sums_match_their_definition(terms, ended, discount):
    sums = discounted_sums(terms, discount, ended)
    for (step, actor), total in np.ndenumerate(sums):
        last_step = next((t for t in range(step, 7) if ended[t, actor]), 6)
        expected = sum(discount ** (t - step) * terms[t, actor] for t in range(step, last_step + 1))
        assert total == pytest.approx(expected, abs=1e-9)


def test_reinforce_uses_unscaled_returns_of_complete_episodes():
    learner, rollout = collect_first_rollout(
        make_run("reinforce", "toy_tasks:Constant-v0", horizon=7, gamma=0.5)
    )
    batch, _ = learner.build_batch(rollout)
    assert batch.advantages.tolist() == [193.75, 187.5, 175, 150, 100] * 2


def test_baseline_subtracts_values_predicted_before_the_critic_update():
    reinforce_learner, rollout = collect_first_rollout(make_run("reinforce"))
    baseline_learner, baseline_rollout = collect_first_rollout(make_run("reinforce-baseline"))
    batch, values = baseline_learner.build_batch(baseline_rollout)
    assert values.std() > 0
    np.testing.assert_allclose(
        batch.advantages + values, reinforce_learner.build_batch(rollout)[0].advantages, 1e-5
    )


def test_constant_advantages_normalize_to_zero():
    assert normalize_advantages(np.full(4, 3.0)).tolist() == [0] * 4


@pytest.mark.parametrize("split_index", [1, 2, 3])
def test_running_return_resets_after_each_episode(split_index):
    scaler, ended = RewardScaler(actor_count=1, gamma=0.5), make_column([0, 1, 0, 1], bool)
    batch_returns = [
        scaler.update_running_returns(np.ones(batch_ended.shape), batch_ended)
        for batch_ended in np.split(ended, [split_index])
    ]
    assert np.concatenate(batch_returns).ravel().tolist() == [1, 1.5, 1, 1.5]


@deterministic_examples
@given(arrays(float, (9, 2), elements=st.floats(990, 1010)), st.integers(1, 8))
def test_incremental_mean_and_variance_match_numpy(samples, split_index):
    statistics = RunningMeanStd((2,))
    statistics.update(samples[:split_index])
    statistics.update(samples[split_index:])
    np.testing.assert_allclose(statistics.mean, samples.mean(0))
    np.testing.assert_allclose(statistics.variance, samples.var(0), atol=1e-9)


def test_observation_normalization_applies_minimum_std_and_clipping():
    learner, _ = collect_first_rollout(make_run(min_observation_std=0.1))
    learner.observation_normalizer.update_statistics(np.array([[0, 0, 0, 0], [4, 0.02, 2, 2]]))
    learner.observation_normalizer.apply_statistics()
    normalized = learner.observation_normalizer.scaling(torch.tensor([6, 0.21, 100, -100]))
    assert normalized.tolist() == pytest.approx([2, 2, 5, -5])


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        *((name, {}) for name in ("reinforce", "reinforce-baseline", "reinforce-stepwise")),
        *((name, {}) for name in ("trpo-single-path", "natural-gradient", "rwr", "a2c")),
        ("ppo", {"standardise_advantages": False}),
    ],
)
def test_uncentered_advantages_use_the_sampling_time_normalization(algorithm, settings):
    """With other inputs E[∇log π] is not 0, so a constant return offset biases the gradient."""
    run = make_run(algorithm, "Pendulum-v1", **settings)
    learner, rollout = collect_first_rollout(run)
    observations = rollout.observations.reshape(-1, 3)
    learner.observation_normalizer.update_statistics(
        observations + 2
    )  # Simulates an earlier batch.
    learner.observation_normalizer.apply_statistics()
    policy_inputs = learner.observation_normalizer.normalize(observations)
    assert torch.equal(learner.build_batch(rollout)[0].observations, policy_inputs)

    learner, _ = collect_first_rollout(run)
    learner.observation_normalizer.update_statistics(observations + 2)
    learner.observation_normalizer.apply_statistics()
    learner.update(rollout, 1)
    np.testing.assert_allclose(
        learner.observation_normalizer.mean, observations.mean(0) + 1, atol=1e-5
    )


def test_first_normalizer_update_keeps_the_kl_within_the_trust_region():
    run = make_run("trpo-single-path", "CartPole-v1", hidden=[], cg_damping=0.001)
    learner, rollout = collect_first_rollout(run)

    def predict_distribution():
        return learner.agent.predict(
            learner.observation_normalizer.normalize(rollout.observations[:, 0])
        )[0]

    old_distribution = predict_distribution()
    learner.update(rollout, 1)
    assert 0.005 < old_distribution.kl(predict_distribution()).mean() < 0.0125


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("ppo", {}),
        ("trpo", {}),
        ("trpo", {"standardise_advantages": False, "apply_statistics_first": True}),
    ],
)
def test_the_update_uses_the_new_observation_statistics(algorithm, settings):
    learner, rollout = collect_first_rollout(make_run(algorithm, "Pendulum-v1", **settings))
    observations = rollout.observations.reshape(-1, 3)
    learner.observation_normalizer.update_statistics(
        observations + 2
    )  # Simulates an earlier batch.
    learner.observation_normalizer.apply_statistics()
    batch, _ = learner.build_batch(rollout)
    expected = -1 / np.sqrt(observations.var(0) + 1)
    np.testing.assert_allclose(batch.observations.mean(0), expected, atol=1e-4)
