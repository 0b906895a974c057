"""Compare the lecture's tasks, algorithms and measurements with analytic values."""

import dataclasses

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import toy_tasks
from helpers import collect_first_rollout, make_run, train_runs
from pgbench.environments.lecture import DeadlyGrid, ShortCorridor
from pgbench.measurements import (
    Measurement,
    MeasurementError,
    exact,
    first_update,
    gradient_theorem,
    grid_world,
    vine_variance,
)
from pgbench.measurements.deterministic import compute_mean_return, find_best_deterministic_policy
from pgbench.runs.spec import Budget

ROCK_PAPER_SCISSORS, CORRIDOR, GRID = (
    f"pgbench/{name}-v0" for name in ("RockPaperScissors", "ShortCorridor", "DeadlyGrid")
)
EAST, SOUTH, WEST = np.eye(4)[1:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", [ROCK_PAPER_SCISSORS, CORRIDOR, GRID])
def test_tasks_pass_the_gymnasium_env_checker(task):
    check_env(gymnasium.make(task).unwrapped)


def test_opponent_plays_the_best_response_to_the_last_20_actions():
    env = gymnasium.make(ROCK_PAPER_SCISSORS)
    env.reset(seed=0)
    rewards = [env.step(action)[1] for action in [0] * 30 + [2] * 30]
    assert rewards[1:30] == [-1] * 29
    # Paper is the opponent's best response until scissors exceed a third of its history.
    assert rewards[30:] == [1] * 7 + [-1] * 23
    assert find_best_deterministic_policy(ROCK_PAPER_SCISSORS, [(0,)], 0, 50)[
        "return"
    ] == pytest.approx(-99, abs=0.5)


@pytest.mark.parametrize(("p", "expected"), [(0.5, -12), (2 - 2**0.5, -11.657), (0.05, -82.105)])
def test_corridor_values_match_sutton_and_barto(p, expected):
    assert exact.compute_performance(ShortCorridor, np.tile([1 - p, p], (3, 1))) == pytest.approx(
        expected, abs=1e-3
    )


def test_grid_world_optimal_policies_have_known_values():
    east_or_west = (EAST + WEST) / 2
    values = exact.compute_state_values(
        DeadlyGrid, np.array([EAST, east_or_west, SOUTH, east_or_west, WEST])
    )
    assert values == pytest.approx([-5, -4, -1, -4, -5])
    assert compute_mean_return(
        gymnasium.make(GRID), dict.fromkeys(DeadlyGrid.OBSERVATIONS, 2), 0, 2000
    ) == pytest.approx((-60 - 50 - 1 - 50 - 60) / 5, abs=1.5)
    learned_row, deterministic_row = grid_world.measure_run(
        make_run("reinforce", GRID, hidden=[]), repeats=1000
    )
    assert deterministic_row["return"] == pytest.approx((-3 - 2 - 1 - 50 - 50) / 5, abs=2)
    assert learned_row["policy"][1] == learned_row["policy"][3] != learned_row["policy"][2]


def test_policy_gradient_theorem_matches_finite_differences():
    def compute_probabilities(theta):
        return (torch.tensor(DeadlyGrid.OBSERVATIONS).double() @ theta.view(4, 4)).softmax(1)

    theta = torch.from_numpy(np.random.default_rng(0).normal(size=16))
    jacobian = torch.func.jacrev(compute_probabilities)(theta).numpy()
    performances = [
        [
            exact.compute_performance(
                DeadlyGrid, compute_probabilities(theta + sign * perturbation).numpy()
            )
            for sign in (1, -1)
        ]
        for perturbation in 1e-6 * torch.eye(16).double()
    ]
    np.testing.assert_allclose(
        exact.compute_policy_gradient(DeadlyGrid, compute_probabilities(theta).numpy(), jacobian),
        -np.diff(performances).ravel() / 2e-6,
        atol=1e-5,
    )


def test_estimator_means_match_the_closed_form_gradient():
    """At p = 0.5, dv/dp is 8 and dp/dθ is ¼."""
    rows = pd.DataFrame(gradient_theorem.measure_run(make_run(task=CORRIDOR), repeats=1500))
    uniform_policy_rows = rows[rows["p"] == 0.5].set_index("label")
    assert uniform_policy_rows["exact"].tolist() == pytest.approx([2] * 5)
    unbiased = uniform_policy_rows.drop("all-actions, learned q")
    assert ((unbiased["mean"] - 2).abs() < 3 * np.sqrt(unbiased["variance"] / 1500) + 1e-6).all()
    assert unbiased["variance"].idxmax() == "REINFORCE"


@pytest.mark.parametrize("value_learning_rate", [None, 2**-6])
def test_stepwise_updates_match_the_sutton_and_barto_pseudocode(value_learning_rate):
    algorithm = "reinforce-baseline-stepwise" if value_learning_rate else "reinforce-stepwise"
    settings = {
        "hidden": [],
        "gamma": 0.9,
        "learning_rate": 2**-5,
        "initial_probabilities": [0.7, 0.3],
    }
    settings |= {"value_learning_rate": value_learning_rate} if value_learning_rate else {}
    learner, rollout = collect_first_rollout(make_run(algorithm, CORRIDOR, **settings))
    learner.update(rollout, progress_remaining=1)

    theta, baseline = np.log([0.7, 0.3]), 0.0
    episodes = np.split(rollout.actions.ravel().astype(int), rollout.ended.nonzero()[0][:-1] + 1)
    assert len(episodes) > 1
    for actions in episodes:
        for t, action in enumerate(actions):
            delta = -sum(0.9**k for k in range(len(actions) - t)) - baseline
            baseline += (value_learning_rate or 0) * delta
            theta += (
                2**-5 * 0.9**t * delta * (np.eye(2)[action] - np.exp(theta) / np.exp(theta).sum())
            )
    parameters = learner.network.unflatten(learner.weights)
    np.testing.assert_allclose(parameters["head.output.bias"], theta, atol=1e-4)
    assert float(parameters.get("critic.1.bias", 0)) == pytest.approx(baseline, abs=1e-4)


def test_all_actions_learns_each_action_value(tmp_path):
    settings = {"hidden": [], "learning_rate": 1e-9, "value_learning_rate": 0.03, "epochs": 10}
    (stored,) = train_runs(
        tmp_path, make_run("all-actions", toy_tasks.BANDITS[0], steps=640, **settings)
    )
    assert stored.weights["critic.1.bias"] == pytest.approx([-1, 0, -1], abs=0.02)


def test_first_update_measurement_matches_the_logged_metrics(tmp_path):
    run = make_run(task="Hopper-v5", steps=64, learning_rate=0.01)
    initial_row, _, update_row, _, _, summary_row = first_update.measure_run(run, repeats=2)
    (metrics,) = train_runs(tmp_path, run)[0].updates.to_dict("records")
    assert (initial_row["kl"], initial_row["clipped"]) == pytest.approx((0, 0), abs=1e-6)
    assert update_row["clipped"] == pytest.approx(-metrics["policy_loss"], rel=1e-4)
    assert summary_row["KL at the update"] == pytest.approx(metrics["kl"], rel=1e-4)


def test_vine_has_lower_gradient_variance_than_single_path():
    """On a bandit with one state, enumerating the actions leaves only observation noise."""
    run = make_run("trpo-vine", toy_tasks.BANDITS[0], hidden=[], max_kl=1e-9)
    rows = vine_variance.measure_run(
        dataclasses.replace(run, budget=Budget("updates", 1)), repeats=30
    )
    single_path, centered, vine = (row["log10 variance"] for row in rows)
    assert single_path > centered > -3
    assert vine < single_path


def test_measurement_of_a_diverging_run_raises():
    with pytest.raises(MeasurementError, match="NaN or infinite"):
        Measurement(
            "first_update", [make_run(task="Pendulum-v1", learning_rate=1e6)], 2
        ).compute_rows()
