"""Hypothesis tests that decide a claim at a significance level. This imports no matplotlib.

A claim holds if all of its comparisons hold on enough of its task groups. Each comparison has a
p-value for either verdict, and `combine_evidence` carries both through those two levels.
"""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from pgbench.reporting.measures import compute_measure
from pgbench.reporting.results import Results
from pgbench.reporting.significance import ALPHA, compute_partial_conjunction
from pgbench.reporting.statistics import WelchEstimate, compute_welch_estimate

Claim = Mapping[str, Any]
"""An `experiments.claims.Claim` as a summary stores it."""
Samples = Mapping[tuple[str, str], Sequence[float]]
"""The values of a measure over seeds, by method label and task."""


class Verdict(IntEnum):
    DOES_NOT_REPLICATE = 0
    INCONCLUSIVE = 1
    REPLICATES = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Evidence(NamedTuple):
    """The p-values for the two verdicts. A small value supports the verdict that it names."""

    p_replicates: float
    p_does_not_replicate: float

    def get_verdict(self, alpha: float) -> Verdict:
        if self.p_replicates < alpha:
            return Verdict.REPLICATES
        if self.p_does_not_replicate < alpha:
            return Verdict.DOES_NOT_REPLICATE
        return Verdict.INCONCLUSIVE


class Comparison(NamedTuple):
    """One method against one baseline or a constant, on one group of tasks."""

    description: str
    estimate: WelchEstimate
    evidence: Evidence
    """The p-values of the t tests."""
    min_p_values: Evidence
    """The lower bounds that the seed counts put on those p-values."""
    slack: float
    """The signed distance from the estimate to the nearest bound of the claimed range."""
    means: dict[str, float]
    """The mean over seeds and tasks of the method and of the baseline, by label."""


class ClaimResult(NamedTuple):
    verdict: Verdict
    evidence: Evidence
    """The p-values of the whole claim, corrected for its number of comparisons."""
    deciding_comparison: Comparison
    """The least favorable comparison in the `on_tasks`-th most favorable task group."""
    task_groups: list[list[Comparison]]
    """The comparisons of each task group, starting with the least favorable."""


def evaluate_claim(
    results: Results, claim: Claim, alpha: float = ALPHA, *, paired: bool = False
) -> ClaimResult | None:
    """Decide `claim` from `results`, or return None if a run failed or a value is missing."""
    samples = collect_samples(results, claim)
    required_keys = [(label, task) for label in list_methods(claim) for task in claim["tasks"]]
    failed_tasks = results.runs.loc[results.runs["status"] == "failed", "task"]
    if failed_tasks.isin(claim["tasks"]).any() or any(
        len(samples.get(key, ())) != len(results.seeds) for key in required_keys
    ):
        return None
    return decide_claim(samples, claim, alpha, paired=paired)


def decide_claim(
    samples: Samples, claim: Claim, alpha: float = ALPHA, *, paired: bool = False
) -> ClaimResult:
    """Decide `claim` from `samples`, so that each false verdict has probability at most `alpha`.

    With `paired`, the values at one index of `samples` share a seed and form one observation.
    """

    def get_sort_key(comparison: Comparison) -> tuple[Verdict, float]:
        return comparison.evidence.get_verdict(alpha), comparison.slack

    baselines: Sequence[str | None] = list_baselines(claim) or [None]
    task_groups = [[task] for task in claim["tasks"]] if claim["on_tasks"] else [claim["tasks"]]
    group_evidence, group_comparisons = [], []
    for tasks in task_groups:
        comparisons = [
            _compare_methods(samples, claim, method, baseline, tasks, alpha, paired)
            for method in claim["of"]
            for baseline in baselines
        ]
        evidence = [
            Evidence(*map(max, comparison.evidence, comparison.min_p_values, strict=True))
            for comparison in comparisons
        ]
        group_evidence.append(combine_evidence(evidence, required_count=len(comparisons)))
        group_comparisons.append(sorted(comparisons, key=get_sort_key))
    required_count = claim["on_tasks"] or 1
    claim_evidence = combine_evidence(group_evidence, required_count)
    least_favorable = [comparisons[0] for comparisons in group_comparisons]
    deciding_comparison = sorted(least_favorable, key=get_sort_key)[-required_count]
    verdict = claim_evidence.get_verdict(alpha)
    return ClaimResult(verdict, claim_evidence, deciding_comparison, group_comparisons)


def combine_evidence(evidence: Sequence[Evidence], required_count: int) -> Evidence:
    """Return the evidence that at least `required_count` of n statements hold.

    That is false exactly if at least n − `required_count` + 1 of them are false, so both
    directions are partial conjunctions.
    """
    p_replicates, p_does_not_replicate = zip(*evidence, strict=True)
    return Evidence(
        compute_partial_conjunction(p_replicates, required_count),
        compute_partial_conjunction(p_does_not_replicate, len(evidence) - required_count + 1),
    )


def compute_range_evidence(estimate: WelchEstimate, low: float, high: float) -> Evidence:
    """Return the evidence that the true value lies between `low` and `high`; one may be infinite.

    Two one-sided t tests support the range. The test against it adds both tails, because an
    estimate can leave a narrow range on either side.
    """
    value, standard_error, degrees_of_freedom = estimate
    if math.isnan(standard_error):
        return Evidence(1.0, 1.0)
    if standard_error == 0:
        return Evidence(float(not low < value < high), float(low <= value <= high))

    def compute_tail(distance: float) -> float:
        return float(special.stdtr(degrees_of_freedom, -distance / standard_error))

    slack = min(value - low, high - value)
    return Evidence(compute_tail(slack), compute_tail(-slack) + compute_tail(high - low - slack))


def collect_samples(results: Results, claim: Claim) -> Samples:
    """Return the values of the measure of `claim`, from both runs and measurements."""
    measure: str = claim["measure"]
    tables = [(results.runs, compute_measure(results, measure, claim["at"]))]
    tables += [(rows, rows[measure]) for rows in results.measurements.values() if measure in rows]
    samples: dict[tuple[str, str], list[float]] = {}
    for rows, values in tables:
        for label, task, value in zip(rows["label"], rows["task"], values.tolist(), strict=True):
            if not pd.isna(value):
                samples.setdefault((label, task), []).append(value)
    return samples


def get_rule(claim: Claim) -> tuple[str, float | list[str]]:
    """Return the name of the rule of `claim`, and its operand: a constant or baseline labels."""
    name = next(name for name in ("above", "below", "similar") if claim[name] is not None)
    return name, claim[name]


def list_baselines(claim: Claim) -> list[str]:
    _, operand = get_rule(claim)
    return operand if isinstance(operand, list) else []


def list_methods(claim: Claim) -> list[str]:
    """Return the labels on both sides of `claim`."""
    return [*claim["of"], *list_baselines(claim)]


def get_claimed_range(claim: Claim) -> tuple[float, float]:
    """Return the bounds between which `claim` puts a mean, or a difference from a baseline."""
    rule, operand = get_rule(claim)
    center = 0.0 if isinstance(operand, list) else operand
    return {
        "above": (center + claim["by"], math.inf),
        "below": (-math.inf, center - claim["by"]),
        "similar": (center - claim["within"], center + claim["within"]),
    }[rule]


def _compare_methods(
    samples: Samples,
    claim: Claim,
    method: str,
    baseline: str | None,
    tasks: list[str],
    alpha: float,
    paired: bool,
) -> Comparison:
    signed_labels = [(1, method)] if baseline is None else [(1, method), (-1, baseline)]
    terms: list[tuple[float, ArrayLike]] = [
        (sign / len(tasks), samples[label, task]) for sign, label in signed_labels for task in tasks
    ]
    if paired:
        terms = [(1, sum(weight * np.asarray(values) for weight, values in terms))]
    estimate = compute_welch_estimate(terms)
    description = " − ".join(label for _, label in signed_labels)
    if claim["on_tasks"]:
        description += f" on {tasks[0]}"
    low, high = get_claimed_range(claim)
    slack = min(estimate.value - low, high - estimate.value)
    evidence = compute_range_evidence(estimate, low, high)
    if (size := claim["effect_size"]) and evidence.p_replicates >= alpha:
        # The interval does not show an effect, so excluding the source's size refutes the claim.
        _, p_smaller = compute_range_evidence(estimate, low + size, high - size)
        evidence = Evidence(evidence.p_replicates, p_smaller)
    min_p_value = 0.0
    if baseline is not None:
        # If equal methods have bimodal scores, all runs of one can be in the upper mode and all
        # runs of the other in the lower. The t test then underestimates the p-value by far.
        # Paired tasks need not be independent, so they count once.
        counted_tasks = tasks[:1] if paired else tasks
        min_p_value = 0.5 ** sum(
            len(samples[label, task]) for label in (method, baseline) for task in counted_tasks
        )
    tail_count = 2 if math.isfinite(high - low) else 1
    min_p_values = Evidence(min_p_value, tail_count * min_p_value)
    means = {
        label: fmean(fmean(samples[label, task]) for task in tasks) for _, label in signed_labels
    }
    return Comparison(description, estimate, evidence, min_p_values, slack, means)
