import pytest
import torch
from torch import tensor

from helpers import collect_first_rollout, make_run
from pgbench.algorithms.trpo import (
    run_line_search,
    scale_to_trust_region,
    solve_conjugate_gradient,
    update_trpo,
)
from pgbench.algorithms.trpo_variants import compute_max_kl


@pytest.mark.parametrize(
    ("gradient", "expected"), [((1.0, 2.0), [0.1, 0.05]), ((0.0, 0.0), [0, 0])]
)
def test_trust_region_step_matches_known_values(gradient, expected):
    def multiply_by_fisher(vector):
        return tensor([1.0, 4.0]) * vector

    step = scale_to_trust_region(
        solve_conjugate_gradient(multiply_by_fisher, tensor(gradient), 10), multiply_by_fisher, 0.01
    )
    assert step.tolist() == pytest.approx(expected)


def test_line_search_accepts_the_first_valid_candidate():
    weights = tensor([1.0])
    assert run_line_search(weights, tensor([8.0]), lambda: weights < 4, 10, 0.5) == (3, True)
    assert weights == 3


def test_failed_line_search_restores_the_weights_and_is_logged():
    run = make_run("trpo", kl_tolerance=1e-9, line_search_steps=3)
    learner, rollout = collect_first_rollout(run)
    initial_weights = learner.agent.policy_weights.clone()
    metrics = learner.update(rollout, progress_remaining=1)
    assert torch.equal(learner.agent.policy_weights, initial_weights)
    assert (metrics["line_search_steps"], metrics["step_accepted"]) == (3, False)


@pytest.mark.parametrize("task", ["CartPole-v1", "Hopper-v5"])
def test_step_matches_an_explicit_fisher_matrix(task):
    """F = E[JᵀMJ], with J the Jacobian of the distribution's parameters and M their Fisher."""
    run = make_run("trpo", task, hidden=[4], cg_iterations=200, fisher_stride=2)
    learner, rollout = collect_first_rollout(run)
    agent = learner.agent
    agent.weights += 0.3 * torch.randn(
        len(agent.weights), generator=torch.Generator().manual_seed(0)
    )
    batch, _ = learner.build_batch(rollout)
    initial_weights = agent.policy_weights.clone()

    def compute_jacobian(function):
        def evaluate_at(weights):
            return function(agent.policy(weights, batch.observations)[0])

        return torch.autograd.functional.jacobian(evaluate_at, initial_weights).double()

    if task == "CartPole-v1":
        jacobian = compute_jacobian(lambda policy: policy.log_probs[::2].flatten())
        metric = batch.old.log_probs[::2].exp().flatten()
    else:
        jacobian = compute_jacobian(
            lambda policy: torch.cat([parameter[::2].flatten() for parameter in policy])
        )
        precision = (-2 * batch.old.log_std[::2]).exp().flatten()
        metric = torch.cat([precision, torch.full_like(precision, 2)])
    fisher = jacobian.T @ (metric[:, None] * jacobian) / 32 + 0.1 * torch.eye(len(initial_weights))
    gradient = (
        batch.advantages.double()
        @ compute_jacobian(lambda policy: policy.log_prob(batch.actions))
        / 64
    )
    direction = torch.linalg.solve(fisher, gradient)
    full_step = (2 * 0.01 / (direction @ fisher @ direction)).sqrt() * direction

    metrics = update_trpo(agent, batch, run.settings)
    expected = 0.8 ** (metrics["line_search_steps"] - 1) * full_step
    assert metrics["step_accepted"]
    torch.testing.assert_close(
        agent.policy_weights - initial_weights, expected.float(), atol=2e-5, rtol=0
    )
    assert 0.003 < batch.compare(agent.predict(batch.observations)[0]).kl <= 0.01


def measure_update(algorithm, **settings):
    """Update once with `algorithm` on Hopper.

    Return each sample's ∇log π, the Fisher matrix, the policy gradient, the change in the
    weights, and the ObjectiveInput of the updated policy.
    """
    learner, rollout = collect_first_rollout(
        make_run(algorithm, "Hopper-v5", hidden=[3], cg_iterations=200, fisher_stride=1, **settings)
    )
    agent, (batch, _) = learner.agent, learner.build_batch(rollout)
    initial_weights = agent.weights.clone()
    scores = torch.autograd.functional.jacobian(
        lambda weights: agent.policy(weights, batch.observations)[0].log_prob(batch.actions),
        initial_weights,
    ).double()
    fisher = torch.autograd.functional.hessian(
        lambda weights: batch.old.kl(agent.policy(weights, batch.observations)[0]).mean(),
        initial_weights,
    ).double()
    learner.algorithm.update(agent, batch, learner.settings)
    gradient = batch.advantages.double() @ scores / len(scores)
    objective_input = batch.compare(agent.predict(batch.observations)[0])
    return scores, fisher, gradient, (agent.weights - initial_weights).double(), objective_input


def test_natural_gradient_step_is_proportional_to_the_inverse_fisher_product():
    _, fisher, gradient, step, _ = measure_update("natural-gradient", learning_rate=0.01)
    expected = 0.01 * torch.linalg.solve(fisher + 0.1 * torch.eye(len(gradient)), gradient)
    torch.testing.assert_close(step, expected, atol=1e-5, rtol=0)


def test_empirical_fisher_is_the_mean_outer_product_of_scores():
    scores, _, gradient, step, _ = measure_update("trpo-empirical-fim", line_search_steps=0)
    fisher = scores.T @ scores / len(scores) + 0.1 * torch.eye(len(gradient))
    direction = torch.linalg.solve(fisher, gradient)
    torch.testing.assert_close(
        step, (0.02 / (direction @ gradient)).sqrt() * direction, atol=1e-5, rtol=0
    )


def test_max_kl_bounds_every_state_and_the_bound_requires_a_line_search():
    mean_constrained, max_constrained = (
        measure_update(name, max_kl=0.01)[-1] for name in ("trpo-single-path", "trpo-max-kl")
    )
    assert mean_constrained.kl <= 0.01 < compute_max_kl(mean_constrained)
    assert 0.005 < compute_max_kl(max_constrained) <= 0.01
    with_line_search, without_line_search = (
        measure_update("trpo-single-path", max_kl=3, line_search_steps=step_count)[-1]
        for step_count in (10, 0)
    )
    assert with_line_search.kl <= 3 < without_line_search.kl
