"""Seeded simulations of false ★ marks and false verdicts.

Run this file as a script to print the rates in docs/reports.md and docs/claims.md.
"""

import functools

import numpy as np
import pytest
from scipy import stats

from pgbench.experiments.claims import Claim
from pgbench.reporting import aggregates, final_returns, improvement
from pgbench.reporting.decisions import Verdict, decide_claim

FIVE_METHODS = list("bcdef")
TABLE_SHAPES = [(2, 1, 3), (2, 1, 5), (2, 1, 8), (3, 1, 8), (2, 3, 3), (2, 3, 5)]
"""The method count, task count and seed count of each simulated table."""
BOUNDARY_CLAIMS = {
    "one baseline": {"of": "a", "above": "b"},
    "five baselines": {"of": "a", "above": FIVE_METHODS},
    "five methods": {"of": FIVE_METHODS, "below": "a"},
    "1 of 7 tasks": {"of": "a", "above": "b", "on_tasks": 1},
    "4 of 7 tasks": {"of": "a", "above": "b", "on_tasks": 4},
    "7 of 7 tasks": {"of": "a", "above": "b", "on_tasks": 7},
    "similar": {"of": "a", "similar": "b", "within": 1e-6},
    "similar to five": {"of": "a", "similar": FIVE_METHODS, "within": 1e-6},
}
"""For equal methods, each is on the boundary between true and false, where errors are likeliest."""


def sample_normal(generator, shape):
    return generator.standard_normal(shape)


def sample_bimodal(generator, shape):
    """Return scores of which 30% lie ten standard deviations below the rest."""
    return generator.standard_normal(shape) - 10 * (generator.random(shape) < 0.3)


def has_final_return_star(scores):
    task_count = len(scores["0"])
    scores_by_task = {
        str(task): {label: scores[label][task] for label in scores} for task in range(task_count)
    }
    return bool(final_returns.find_winners(scores_by_task))


def passes_aggregate_test(scores):
    """The table also requires separated intervals, so this is an upper bound on its ★ rate."""
    return any(aggregates.outranks_all(scores, label) for label in scores)


def has_improvement_star(scores):
    return improvement.compare_methods(scores)["winner"].any()


STAR_RULES = has_final_return_star, passes_aggregate_test, has_improvement_star


def simulate_star_rate(has_star, sample, shape, trial_count, lead=0.0):
    """Return the fraction of tables with a ★, if the last method is better by `lead`."""
    trials = sample(np.random.default_rng(0), (trial_count, *shape))
    trials[:, -1] += lead
    return np.mean(
        [has_star({str(index): list(x) for index, x in enumerate(trial)}) for trial in trials]
    )


def simulate_verdict_rates(rule, sample, seed_count, trial_count, alpha=0.025):
    """Return the rates of "replicates" and "does not replicate" for equal methods."""
    claim = Claim.parse({"says": "Claim", "source": "Paper"} | rule).model_dump()
    claim["tasks"] = [f"task {index}" for index in range(7 if claim["on_tasks"] else 1)]
    keys = [(label, task) for label in "abcdef" for task in claim["tasks"]]
    verdicts = [
        decide_claim(dict(zip(keys, trial, strict=True)), claim, alpha).verdict
        for trial in sample(np.random.default_rng(0), (trial_count, len(keys), seed_count))
    ]
    return [
        verdicts.count(verdict) / trial_count
        for verdict in (Verdict.REPLICATES, Verdict.DOES_NOT_REPLICATE)
    ]


def get_max_rate(trial_count, alpha=0.025):
    """Return the 99th percentile of the measured rate, if the true rate is `alpha`."""
    return stats.binom.ppf(0.99, trial_count, alpha) / trial_count


@pytest.mark.parametrize("has_star", STAR_RULES)
@pytest.mark.parametrize(
    ("sample", "shape"), [(sample_bimodal, (2, 1, 5)), (sample_normal, (2, 3, 3))]
)
def test_false_star_rate_is_at_most_alpha(has_star, sample, shape):
    assert simulate_star_rate(has_star, sample, shape, 300) <= get_max_rate(300)


@pytest.mark.parametrize("has_star", STAR_RULES)
def test_a_lead_of_three_standard_deviations_usually_gets_a_star(has_star):
    assert simulate_star_rate(has_star, sample_normal, (2, 1, 6), 50, lead=3) > 0.8


@pytest.mark.parametrize("rule", BOUNDARY_CLAIMS.values(), ids=BOUNDARY_CLAIMS)
@pytest.mark.parametrize(("sample", "seed_count"), [(sample_normal, 5), (sample_bimodal, 3)])
def test_false_verdict_rate_is_at_most_alpha_per_direction(rule, sample, seed_count):
    assert max(simulate_verdict_rates(rule, sample, seed_count, 400)) <= get_max_rate(400)


def test_false_verdict_rate_follows_alpha():
    rule = BOUNDARY_CLAIMS["1 of 7 tasks"]
    replication_rate, _ = simulate_verdict_rates(rule, sample_normal, 10, 400, alpha=0.2)
    assert replication_rate == pytest.approx(0.2, abs=0.05)


def print_error_rates():
    format_percent = functools.partial(map, "{:.1%}".format)
    samplers = sample_normal, sample_bimodal
    for shape in TABLE_SHAPES:
        rates = [simulate_star_rate(rule, s, shape, 1000) for rule in STAR_RULES for s in samplers]
        print(shape, *format_percent(rates), sep=" | ", flush=True)
    for name, rule in BOUNDARY_CLAIMS.items():
        rates = [
            max(simulate_verdict_rates(rule, sample, seed_count, 2000))
            for sample in samplers
            for seed_count in (3, 5, 10)
        ]
        print(name, *format_percent(rates), sep=" | ", flush=True)


if __name__ == "__main__":
    print_error_rates()
