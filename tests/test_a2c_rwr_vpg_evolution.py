"""Known-answer tests of A2C, RWR, adaptive VPG, CEM and CMA-ES."""

import cma
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from torch import tensor

import toy_tasks
from helpers import collect_first_rollout, make_run, train_runs
from pgbench.algorithms.a2c import project_gradients
from pgbench.algorithms.evolution import CmaStrategy, CrossEntropyStrategy, fit_elite_gaussian
from pgbench.algorithms.vpg_adaptive import adapt_learning_rate
from pgbench.runs.score_window import ScoreWindow
from pgbench.runs.settings import resolve_settings
from pgbench.runs.summary import aggregate_by_candidate, summarize_run
from pgbench.utils import machine


def make_learner_and_batch(algorithm, task="InvertedPendulum-v5", **settings):
    learner, rollout = collect_first_rollout(make_run(algorithm, task, **settings))
    return learner, learner.build_batch(rollout)[0]


def apply_update(learner, batch):
    return learner.algorithm.update(learner.agent, batch, learner.settings)


def test_rwr_fits_the_weighted_mean_and_std_of_the_actions():
    learner, batch = make_learner_and_batch(
        "rwr", toy_tasks.BANDITS[5], hidden=[], minibatch=64, epochs=1500, learning_rate=2e-3
    )
    actions = batch.actions.flatten()
    returns = -(actions.clamp(-1, 1) - 1).abs()
    torch.testing.assert_close(batch.advantages, returns - returns.min())
    apply_update(learner, batch._replace(observations=0 * batch.observations))
    weights = batch.advantages / batch.advantages.sum()
    mean = float(weights @ actions)
    parameters = learner.network.unflatten(learner.weights)
    assert parameters["head.output.bias"].item() == pytest.approx(mean, abs=2e-3)
    assert parameters["head.log_std"].exp().item() == pytest.approx(
        float(weights @ (actions - mean) ** 2) ** 0.5, abs=2e-3
    )


def test_a2c_update_matches_stable_baselines3_rmsprop():
    learner, batch = make_learner_and_batch(
        "a2c", horizon=5, learning_rate=0.05, entropy_coefficient=0.01
    )
    reference = learner.weights.clone().requires_grad_()
    optimizer = RMSpropTFLike([reference], lr=0.05, alpha=0.99, eps=1e-5)
    for _ in range(3):
        policy, values = learner.network(reference, batch.observations)
        normal = torch.distributions.Normal(policy.mean, policy.log_std.exp())
        log_probs = normal.log_prob(batch.actions).sum(1)
        objective = log_probs * batch.advantages + 0.01 * normal.entropy().sum(1)
        optimizer.zero_grad()
        (
            0.5 * torch.nn.functional.mse_loss(values, batch.value_targets) - objective.mean()
        ).backward()
        assert torch.nn.utils.clip_grad_norm_(reference, 0.5) > 0.5
        optimizer.step()
        apply_update(learner, batch)
    torch.testing.assert_close(learner.weights, reference.detach(), atol=1e-6, rtol=0)


def test_gradient_projection_matches_known_values():
    gradients, kl_gradients = (
        tensor([[3.0, 1], [0.25, 1], [3, 1]]),
        tensor([[2.0, 0], [2, 0], [0, 0]]),
    )
    assert project_gradients(gradients, kl_gradients, tensor(1.0)).tolist() == [
        [0.5, 1],
        [0.25, 1],
        [3, 1],
    ]


@pytest.mark.parametrize("task", ["CartPole-v1", "Hopper-v5"])
def test_trust_region_is_inactive_at_the_average_policy(task):
    (a2c_learner, a2c_batch), (learner, batch) = (
        make_learner_and_batch(name, task, learning_rate=0.1)
        for name in ("a2c", "a2c-trust-region")
    )
    initial_weights = learner.agent.policy_weights.clone()
    apply_update(a2c_learner, a2c_batch)
    apply_update(learner, batch)
    torch.testing.assert_close(learner.weights, a2c_learner.weights, atol=1e-6, rtol=0)
    weight_change = learner.agent.policy_weights - initial_weights
    torch.testing.assert_close(
        learner.agent.buffers["average"], initial_weights + 0.01 * weight_change
    )


def test_trust_region_projects_gradients_that_increase_kl_from_the_average_policy():
    """With mean 0 and an average policy of mean −1, k = (1, −1).

    Action 1 with advantage 5 has the gradient g = (5, 0).
    """
    learner, batch = make_learner_and_batch(
        "a2c-trust-region", hidden=[], max_gradient_norm=1e9, value_coefficient=0
    )
    parameters = learner.network.unflatten(learner.weights)
    average_weights = learner.agent.kept("average", learner.agent.policy_weights.clone)
    learner.agent.policy.unflatten(average_weights)["head.output.bias"].fill_(-1)
    ones = torch.ones_like(batch.advantages)
    apply_update(
        learner,
        batch._replace(
            observations=0 * batch.observations, actions=ones[:, None], advantages=5 * ones
        ),
    )
    for name, projected_gradient in (("head.output.bias", 3), ("head.log_std", 2)):
        assert parameters[name].item() == pytest.approx(
            7e-4
            * projected_gradient
            / (0.99 + 0.01 * projected_gradient * projected_gradient) ** 0.5,
            rel=1e-3,
        )


def test_adaptive_learning_rate_matches_known_values(tmp_path):
    assert [adapt_learning_rate(0.3, kl, 0.002) for kl in (0.0009, 0.003, 0.0041)] == pytest.approx(
        [0.45, 0.3, 0.2]
    )
    (stored,) = train_runs(
        tmp_path, make_run("vpg-adaptive", toy_tasks.CONSTANT, steps=195, target_kl=9)
    )
    assert stored.updates["learning_rate"].tolist() == pytest.approx([1e-3, 1.5e-3, 2.25e-3])


def test_cem_update_matches_known_values():
    candidates, scores = np.arange(10.0)[:, None], np.array([0, 9, 0, 0, 0, 8, 0, 0, 7, 0])
    assert fit_elite_gaussian(candidates, scores, 0.2) == (3, 4)
    strategy = CrossEntropyStrategy(
        np.zeros(1), resolve_settings("cem", {"extra_std": 10}), np.random.default_rng(0)
    )
    strategy.tell(candidates, scores, progress_remaining=0.05)
    assert (strategy.mean, strategy.std) == (3, 3)


def test_cma_maximization_matches_the_cma_library():
    def compute_quadratic_loss(x):
        return ((x - 1) ** 2 * [1, 100, 10_000]).sum(-1)

    settings = resolve_settings("cma", {"population": 8})
    np.random.seed(0)
    strategy = CmaStrategy(np.zeros(3), settings, np.random.default_rng(0))
    for _ in range(100):
        candidates = strategy.ask()
        strategy.tell(candidates, -compute_quadratic_loss(candidates), progress_remaining=1)
    assert np.random.random() == np.random.RandomState(0).random()
    reference, _ = cma.fmin2(
        compute_quadratic_loss, np.zeros(3), 0.3, {"popsize": 8, "verbose": -9, "seed": 1}
    )
    np.testing.assert_allclose(strategy.mean, reference, atol=1e-4)


@pytest.mark.parametrize("algorithm", ["cem", "cma"])
def test_evolution_strategy_acts_deterministically_and_updates_once_per_population(
    algorithm, tmp_path
):
    run = make_run(
        algorithm,
        toy_tasks.OFFSET_OBSERVATIONS,
        steps=60,
        horizon=1,
        hidden=[],
        normalise_observations=False,
    )
    learner, rollout = collect_first_rollout(run)
    policy, _ = learner.network(
        learner.acting_weights, torch.from_numpy(rollout.observations[:, 0])
    )
    np.testing.assert_allclose(rollout.actions[:, 0], policy.mean, atol=1e-3)
    (stored,) = train_runs(tmp_path, run)
    assert stored.updates["episodes"].tolist() == [4, 8, 12]
    assert stored.updates["best_score"].tolist() == [500] * 3


@pytest.mark.skipif(not machine.get_compiler_version(), reason="no C++ compiler")
@pytest.mark.parametrize("algorithm", ["a2c-trust-region", "reinforce-baseline-stepwise"])
def test_compiled_updates_match_eager_updates(algorithm):
    weight_changes = []
    for compile in (False, True):
        learner, batch = make_learner_and_batch(algorithm, compile=compile, learning_rate=1e-3)
        initial_weights = learner.weights.clone()
        learner.agent.buffers["average"] = 0.5 - 3 * learner.agent.policy_weights
        apply_update(learner, batch)
        weight_changes.append(learner.weights - initial_weights)
    assert weight_changes[0].abs().max() > 1e-4
    torch.testing.assert_close(weight_changes[1], weight_changes[0], atol=1e-6, rtol=1e-3)


def test_evolution_strategy_skips_selection_until_observation_statistics_exist():
    learner, rollout = collect_first_rollout(make_run("cem", "Hopper-v5"))
    initial_candidates = learner.candidates
    for expect_resampled in (False, True):
        for _ in range(4):
            learner.update(rollout, progress_remaining=1)
        assert (learner.candidates is not initial_candidates) == expect_resampled


def test_candidate_counts_once_regardless_of_its_episode_count(tmp_path):
    lengths = [2, 2, 2, 9, 3, 3]
    episodes = pd.DataFrame({"step": np.cumsum(lengths), "episode_length": lengths})
    assert aggregate_by_candidate(episodes, horizon=6).to_numpy().tolist() == [
        [6, 2],
        [15, 9],
        [21, 3],
    ]

    (stored,) = train_runs(tmp_path, make_run("cem", steps=1, horizon=100, population=2))
    assert len(stored.episodes) > 1
    assert summarize_run(stored.path, ScoreWindow(final_updates=1))["final_window"] == 1
