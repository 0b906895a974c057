"""Simulate the false verdicts and the seed counts of claims that are decided at looks.

python benchmarks/sequential_error_rates.py prints the tables of docs/seeds.md.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgbench.experiments.claims import Claim
from pgbench.experiments.looks import plan_looks
from pgbench.reporting.decisions import Samples, Verdict, decide_claim, list_methods
from pgbench.reporting.sequential import compute_look_alpha

type Scores = NDArray[np.float64]
type Sampler = Callable[[np.random.Generator, tuple[int, int, int]], Scores]
"""Returns scores with mean 0, of shape (method_count, task_count, seed_count)."""

TRIAL_COUNT = 5000
LOOKS = plan_looks(5, 40)


class Scenario(NamedTuple):
    rule: dict[str, Any]
    task_count: int = 1
    lead: float = 0.0
    """The true difference between the method `a` and the others."""
    false_verdicts: tuple[Verdict, ...] = (Verdict.REPLICATES, Verdict.DOES_NOT_REPLICATE)


EQUAL_METHODS = Scenario({"above": "b"})
EFFECT_SIZE = Scenario(
    {"above": "b", "effect_size": 2}, lead=2, false_verdicts=(Verdict.DOES_NOT_REPLICATE,)
)
SCENARIOS = {
    "`above` one baseline": EQUAL_METHODS,
    "`above` three baselines": Scenario({"above": ["b", "c", "d"]}),
    "Mean of 3 tasks": Scenario({"above": "b"}, task_count=3),
    "`on_tasks: 1` of 3": Scenario({"above": "b", "on_tasks": 1}, task_count=3),
    "`similar`, with a true difference of `within`": Scenario(
        {"similar": "b", "within": 2}, lead=2
    ),
    "`above`, with a true difference of `effect_size`": EFFECT_SIZE,
}
"""Each is on the boundary between true and false, where errors are likeliest."""


def sample_normal(generator: np.random.Generator, shape: tuple[int, int, int]) -> Scores:
    return generator.standard_normal(shape)


def sample_bimodal(
    generator: np.random.Generator, shape: tuple[int, int, int], low_fraction: Any = 0.3
) -> Scores:
    """Return scores of which `low_fraction` lie ten standard deviations below the rest."""
    is_low = generator.random(shape) < low_fraction
    return generator.standard_normal(shape) - 10 * (is_low - low_fraction)


def sample_correlated(generator: np.random.Generator, shape: tuple[int, int, int]) -> Scores:
    """Return bimodal scores of which each is, with probability 0.7, its seed's shared score."""
    shared_scores = sample_bimodal(generator, (1, 1, shape[2]))
    scores = np.where(
        generator.random(shape) < 0.7, shared_scores, sample_bimodal(generator, shape)
    )
    return scores + 0.3 * generator.standard_normal(shape)


def sample_unequal_modes(generator: np.random.Generator, shape: tuple[int, int, int]) -> Scores:
    """Return scores of two methods, with 10% and 30% of their runs in the lower mode."""
    return sample_bimodal(generator, shape, np.array([0.1, 0.3])[:, None, None])


SAMPLERS = sample_normal, sample_bimodal, sample_correlated


def decide_at_looks(
    samples: Samples, claim: dict[str, Any], looks: list[int]
) -> tuple[Verdict, int]:
    """Return the verdict and the seed count of the first look that decides `claim`, or the last."""
    for seed_count in looks:
        look_samples = {key: values[:seed_count] for key, values in samples.items()}
        verdict = decide_claim(look_samples, claim, compute_look_alpha(looks), paired=True).verdict
        if verdict != Verdict.INCONCLUSIVE:
            break
    return verdict, seed_count


def simulate_decisions(
    scenario: Scenario, sample: Sampler, trial_count: int, looks: list[int] = LOOKS
) -> list[tuple[Verdict, int]]:
    """Return the result of `decide_at_looks` in each of `trial_count` seeded experiments."""
    fields = {"says": "Claim", "source": "Paper", "of": "a"} | scenario.rule
    tasks = [f"task {index}" for index in range(scenario.task_count)]
    claim = Claim.parse(fields).model_dump() | {"tasks": tasks}
    labels, generator = list_methods(claim), np.random.default_rng(0)
    keys = [(label, task) for label in labels for task in tasks]
    decisions = []
    for _ in range(trial_count):
        scores = sample(generator, (len(labels), len(tasks), looks[-1]))
        scores[0] += scenario.lead
        samples = dict(zip(keys, scores.reshape(len(keys), -1).tolist(), strict=True))
        decisions.append(decide_at_looks(samples, claim, looks))
    return decisions


def simulate_false_rate(
    scenario: Scenario, sample: Sampler, trial_count: int, looks: list[int] = LOOKS
) -> float:
    """Return the rate of the more frequent false verdict."""
    decisions = simulate_decisions(scenario, sample, trial_count, looks)
    counts = Counter(verdict for verdict, _ in decisions)
    return max(counts[verdict] for verdict in scenario.false_verdicts) / trial_count


def print_row(name: str, rates: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def main() -> None:
    print("False verdicts with normal, bimodal and correlated bimodal scores")
    for name, scenario in SCENARIOS.items():
        print_row(name, [simulate_false_rate(scenario, s, TRIAL_COUNT) for s in SAMPLERS])

    print("False verdicts with skewed differences, with the first look at 3, 5, 10 and 20 seeds")
    schedules = [plan_looks(seed_count, 40) for seed_count in (3, 5, 10, 20)]
    for name, scenario, sample in (
        ("Equal methods", EQUAL_METHODS, sample_bimodal),
        ("Equal means, unequal modes", EQUAL_METHODS, sample_unequal_modes),
        ("`effect_size`, unequal modes", EFFECT_SIZE, sample_unequal_modes),
        ("`above` a constant", Scenario({"above": 0.0}), sample_bimodal),
    ):
        print_row(name, [simulate_false_rate(scenario, sample, TRIAL_COUNT, s) for s in schedules])

    print("Lead in standard deviations, rate of replicates, and mean seed count")
    for lead in (0.5, 1, 2, 4):
        decisions = simulate_decisions(EQUAL_METHODS._replace(lead=lead), sample_normal, 1000)
        verdicts, seed_counts = zip(*decisions, strict=True)
        rate = verdicts.count(Verdict.REPLICATES) / len(verdicts)
        print(f"| {lead} | {rate:.0%} | {np.mean(seed_counts):.0f} |")


if __name__ == "__main__":
    main()
