import gymnasium
import numpy as np
import pytest
import torch
from torch import tensor

import reference_vine
import toy_tasks
from helpers import collect_first_rollout, make_run, train_runs
from pgbench.algorithms.all_actions import compute_expected_q
from pgbench.algorithms.vine import (
    compute_self_normalized_surrogate,
    estimate_q_values,
    sample_vine_batch,
    simulate_branches,
)
from pgbench.core.batch import ObjectiveInput
from pgbench.core.distributions import Categorical, Gaussian


def test_self_normalized_surrogate_matches_a_known_value():
    """Moving the mean from 0 to 1 gives actions 0.5 and 1.5 the ratios 1 and e."""
    old, new = (Gaussian(tensor([[mean]]), tensor([[0.0]])) for mean in (0.0, 1.0))
    step = ObjectiveInput(old, new, tensor([[[0.5], [1.5]]]), tensor([[2.0, 10]]))
    assert compute_self_normalized_surrogate(step) == pytest.approx((2 + 10 * np.e) / (1 + np.e))


def test_expected_q_matches_a_known_value():
    policy = Categorical(tensor([[[0.25, 0.75]]]).log())
    assert compute_expected_q(
        ObjectiveInput(policy, policy, None, tensor([[4.0, 8]]))
    ) == pytest.approx(7)


def test_branches_end_at_branch_length_or_episode_end_and_count_toward_the_budget(tmp_path):
    """Each episode has 5 rewards of 100, and each of its states has branches of up to 3 steps."""
    run = make_run(
        "trpo-vine",
        toy_tasks.CONSTANT,
        steps=1,
        horizon=5,
        gamma=0.5,
        branch_states=5,
        branch_length=3,
    )
    learner, rollout = collect_first_rollout(run)
    batch, _ = sample_vine_batch(learner, rollout)
    assert batch.advantages.tolist() == [[q, q] for q in (175, 175, 175, 150, 100)]
    assert learner.agent.objective is compute_expected_q
    (stored,) = train_runs(tmp_path, run)
    assert stored.manifest["spent"] == {"steps": 5 + 2 * 12, "episodes": 1, "updates": 1}


@pytest.mark.parametrize("task", ["Hopper-v5", "FrozenLake-v1"])
def test_branches_of_one_state_use_common_random_numbers(task):
    learner, rollout = collect_first_rollout(
        make_run("trpo-vine", task, branch_length=30, horizon=300, branch_states=300)
    )
    states = list(rollout.env_states.values())[:: 1 if task == "FrozenLake-v1" else 30]
    rewards, step_count = simulate_branches(
        learner, states, torch.ones(len(states), 3, learner.space_spec.action_size)
    )
    rewards = rewards.reshape(30, -1, 3)
    np.testing.assert_allclose(rewards, rewards[:, :, :1].repeat(3, 2), atol=1e-4)
    # FrozenLake's rewards are sparse, so also check that the 3 branches have equal lengths.
    assert step_count % 3 == 0
    assert rewards.any()


def test_branch_continues_from_the_simulator_state():
    """Replaying a recorded action must reproduce the recorded reward and Gymnasium's reward."""
    learner, rollout = collect_first_rollout(make_run("trpo-vine", "Walker2d-v5", branch_length=1))
    step_indices, states = list(rollout.env_states), list(rollout.env_states.values())
    (rewards,), _ = simulate_branches(
        learner, states, torch.from_numpy(rollout.actions[step_indices])
    )
    np.testing.assert_array_equal(rewards, rollout.rewards[step_indices, 0])

    env = gymnasium.make("Walker2d-v5").unwrapped
    env.set_state(states[0]["state"][1:10], states[0]["state"][10:19])
    assert env.step(rollout.actions[step_indices[0], 0].clip(-1, 1))[1] == pytest.approx(
        rewards[0], abs=1e-4
    )


@pytest.mark.parametrize("task", ["pgbench/TrpoHopper-v0", "pgbench/TrpoWalker-v0"])
def test_q_values_match_the_second_implementation(task):
    """With a negligible σ, the implementations' different noise does not matter."""
    settings = {"episodes_per_update": 4, "branch_states": 70, "branch_length": 30}
    learner, rollout = collect_first_rollout(
        make_run("trpo-vine", task, initial_log_std=-18, **settings)
    )
    step_indices, states = list(rollout.env_states), list(rollout.env_states.values())
    np.testing.assert_array_equal(
        [state["observation"] for state in states], rollout.observations[step_indices, 0]
    )
    shape = len(states), 4, learner.space_spec.action_size
    actions = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    q_values, step_count = estimate_q_values(learner, states, actions)
    assert step_count < q_values.numel() * 30  # Some branches end with a fall.

    def predict(observations):
        inputs = learner.observation_normalizer.normalize(observations.numpy())
        return torch.distributions.Normal(learner.agent.predict(inputs)[0].mean, 1e-9)

    expected = reference_vine.estimate_q_values(
        gymnasium.make(task).unwrapped,
        predict,
        np.stack([state["state"] for state in states]),
        actions.transpose(0, 1),
        learner.settings,
    )
    np.testing.assert_allclose(q_values, expected.T, atol=1e-3)


def test_unrestorable_environment_fails_the_run_with_a_cause(tmp_path):
    (stored,) = train_runs(tmp_path, make_run("trpo-vine", toy_tasks.EPISODE_COUNTER))
    assert stored.manifest["status"] == "failed"
    assert "replaying its episode" in stored.manifest["cause"]
