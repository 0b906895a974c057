import math

import numpy as np
import pytest
import torch
from torch import distributions, tensor

from helpers import collect_first_rollout, make_run
from pgbench.algorithms.ppo import (
    adapt_kl_coefficient,
    compute_clipped_surrogate,
    compute_kl_penalized_surrogate,
)
from pgbench.core.agent import policy_gradient
from pgbench.core.batch import ObjectiveInput
from pgbench.core.diagnostics import compute_clip_fraction, compute_explained_variance
from pgbench.core.distributions import Categorical, Gaussian
from pgbench.core.heads import CategoricalHead
from pgbench.core.objectives import compute_log_likelihood_objective, compute_surrogate
from pgbench.core.optimizers import Adam, compute_gradient


def make_gaussian(std):
    return Gaussian(torch.zeros(1, 1), torch.full((1, 1), math.log(std)))


def make_categorical(*rows):
    return Categorical(tensor(rows).log().unsqueeze(1))


def test_log_probability_of_an_unclipped_sample():
    assert make_gaussian(1).log_prob(tensor([[3.0]])).item() == pytest.approx(-5.4189, abs=1e-4)


def test_kl_direction_is_old_to_new():
    step = ObjectiveInput(make_gaussian(1), make_gaussian(2), None, None)
    assert step.kl.item() == pytest.approx(0.3181, abs=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "softmax"])
def test_distributions_match_torch(family):
    torch.manual_seed(0)
    if family == "gaussian":
        actual = [Gaussian(torch.randn(5, 3), torch.randn(5, 3)) for _ in range(2)]
        reference = [
            distributions.Normal(distribution.mean, distribution.log_std.exp())
            for distribution in actual
        ]
    else:
        actual = [Categorical(torch.randn(5, 3, 4).log_softmax(-1)) for _ in range(2)]
        reference = [
            distributions.Categorical(logits=distribution.log_probs) for distribution in actual
        ]
    reference = [distributions.Independent(distribution, 1) for distribution in reference]
    actions = reference[1].sample()
    torch.testing.assert_close(actual[0].log_prob(actions.float()), reference[0].log_prob(actions))
    torch.testing.assert_close(actual[0].entropy(), reference[0].entropy())
    torch.testing.assert_close(actual[0].kl(actual[1]), distributions.kl_divergence(*reference))


def test_categorical_sample_frequencies_match_probabilities():
    noise = torch.from_numpy(np.random.default_rng(0).gumbel(size=(20_000, 1, 3)))
    counts = make_categorical([0.1, 0.2, 0.7]).sample(noise).long().flatten().bincount()
    assert (counts / 20_000).tolist() == pytest.approx([0.1, 0.2, 0.7], abs=0.01)


def test_padded_categories_add_no_entropy():
    head = CategoricalHead(1, (2, 5))
    head.output.bias.data.zero_()
    assert head(torch.zeros(1, 1)).entropy().item() == pytest.approx(math.log(10))


@pytest.mark.parametrize(
    ("objective", "settings", "expected"),
    [
        (compute_surrogate, {}, (1.5 - 1.5 + 0.5 * 2 - 0.5 * 4) / 4),
        (
            compute_clipped_surrogate,
            {"epsilon": tensor(0.2)},
            (1.2 - 1.5 + 0.5 * 2 - 0.8 * 4) / 4,
        ),
        (
            compute_kl_penalized_surrogate,
            {"beta": tensor(3.0)},
            -0.25 - 3 * 0.5 * math.log(4 / 3),
        ),
        (compute_log_likelihood_objective, {}, (2 - 4) * math.log(0.25) / 4),
    ],
)
def test_objectives_match_known_values(objective, settings, expected):
    """The ratios are 1.5, 1.5, 0.5 and 0.5."""
    old, new = make_categorical(*[[0.5, 0.5]] * 4), make_categorical(*[[0.75, 0.25]] * 4)
    step = ObjectiveInput(old, new, tensor([[0.0], [0], [1], [1]]), tensor([1.0, -1, 2, -4]))
    assert objective(step, **settings).item() == pytest.approx(expected)


def test_objective_does_not_broadcast_across_samples():
    def compute_objective_sum(logits):
        policy = Categorical(logits.log_softmax(-1).expand(2, 1, 2))
        step = ObjectiveInput(policy, policy, tensor([[0.0], [1.0]]), tensor([1.0, 0.0]))
        return 2 * compute_log_likelihood_objective(step)

    assert compute_gradient(compute_objective_sum, torch.zeros(2)).tolist() == [0.5, -0.5]


def test_reinforce_has_no_implicit_baseline():
    def compute_gradient_variance(reward_offset):
        gradients = []
        for seed in range(8):
            learner, rollout = collect_first_rollout(make_run("reinforce", seed=seed))
            learner.agent.weights = collect_first_rollout(make_run("reinforce", horizon=1))[
                0
            ].agent.weights
            batch, _ = learner.build_batch(
                rollout._replace(rewards=rollout.rewards + reward_offset)
            )
            gradients.append(policy_gradient(learner.agent, batch))
        return torch.stack(gradients).var(0).sum()

    assert compute_gradient_variance(100) > 1000 * compute_gradient_variance(0)


@pytest.mark.parametrize(("kl", "expected"), [(0.005, 0.5), (0.01, 1), (0.016, 2)])
def test_kl_coefficient_adapts_to_the_target_kl(kl, expected):
    assert adapt_kl_coefficient(1, kl, target_kl=0.01) == expected


@pytest.mark.parametrize(("kl", "expected"), [(0, 1e-8), (1, 1e8)])
def test_kl_coefficient_is_bounded(kl, expected):
    beta = 1
    for _ in range(2000):
        beta = adapt_kl_coefficient(beta, kl, target_kl=0.01)
    assert beta == expected


def test_diagnostics_match_known_values():
    assert compute_clip_fraction(tensor([0.7, 0.9, 1.1, 1.3]), tensor(0.2)) == 0.5
    assert compute_explained_variance(tensor([0.0, 1.0]), tensor([0.0, 2.0])) == 0.75
    assert math.isnan(compute_explained_variance(tensor([0.0, 1.0]), tensor([2.0, 2.0])))


def test_adam_matches_torch():
    torch.manual_seed(0)
    actual, reference = torch.zeros(6), torch.zeros(6, requires_grad=True)
    adam, optimizer = Adam.create(6, 1e-2), torch.optim.Adam([reference], lr=0.1, eps=1e-2)
    for _ in range(20):
        reference.grad = torch.randn(6)
        adam.step(actual, reference.grad, tensor(0.1))
        optimizer.step()
    torch.testing.assert_close(actual, reference.detach())
