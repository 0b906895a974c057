"""Permutation tests between methods, and corrections for multiple comparisons."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from pgbench.reporting.statistics import Scores

ALPHA = 0.025
"""The error rate of one table's ★ marks together, and of each direction of a verdict."""
MAX_PERMUTATIONS = 20_000
"""A test with more permutations than this samples this many, including the observed one."""
MAX_BATCH_ELEMENTS = 2_000_000


def compute_permutation_p_value(
    method_scores: Sequence[Scores], baseline_scores: Sequence[Scores]
) -> float:
    """Return the one-sided p-value of the mean over tasks of mean(method) − mean(baseline).

    Runs are permuted between the two methods within each task, so the test is valid for any
    distribution of scores that the methods share.
    """
    enumerate_all = _count_permutations(method_scores, baseline_scores) <= MAX_PERMUTATIONS
    generator = np.random.default_rng(0)
    differences = np.zeros(1)  # Index 0 is always the observed assignment.
    for method, baseline in zip(method_scores, baseline_scores, strict=True):
        scores = np.concatenate([method, baseline])
        sizes = len(method), len(baseline)
        weights = np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)
        if enumerate_all:
            sums = scores[_list_subsets(len(scores), len(method))].sum(axis=1)
            task_differences = sums / sizes[0] - (scores.sum() - sums) / sizes[1]
            differences = np.add.outer(differences, task_differences).ravel()
        else:
            differences = differences + _sample_weighted_sums(scores, weights, generator)
    # Tied permutations must count, although their sums are rounded differently.
    magnitude = max(np.abs(scores).max() for scores in (*method_scores, *baseline_scores))
    return float(np.mean(differences >= differences[0] - 1e-12 * magnitude))


def compute_rank_p_value(
    method_scores: Sequence[Scores], baseline_scores: Sequence[Scores]
) -> float:
    """Return the one-sided p-value of the stratified Mann–Whitney test.

    Its statistic is the probability of improvement, averaged over tasks.
    """
    method_ranks, baseline_ranks = [], []
    for method, baseline in zip(method_scores, baseline_scores, strict=True):
        ranks = stats.rankdata(np.concatenate([method, baseline])) / (len(method) + len(baseline))
        method_ranks.append(ranks[: len(method)])
        baseline_ranks.append(ranks[len(method) :])
    return compute_permutation_p_value(method_ranks, baseline_ranks)


def compute_min_p_value(
    method_scores: Sequence[Scores], baseline_scores: Sequence[Scores]
) -> float:
    """Return the smallest one-sided p-value that a permutation test of these sizes can give."""
    return 1 / min(_count_permutations(method_scores, baseline_scores), MAX_PERMUTATIONS)


def compute_min_winner_p_value(scores: Mapping[str, Sequence[Scores]]) -> float:
    """Return the smallest two-sided p-value with which a method in `scores` can beat all others."""
    methods = sorted(scores.values(), key=lambda task_scores: sum(map(len, task_scores)))
    largest = methods.pop()
    return 2 * max((compute_min_p_value(largest, other) for other in methods), default=0)


def adjust_holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Return Holm's step-down adjustment of `p_values`, which is valid under any dependence."""
    scaled, ranks = _scale_sorted(p_values)
    return np.maximum.accumulate(scaled)[ranks]


def adjust_hochberg(p_values: ArrayLike) -> NDArray[np.float64]:
    """Return Hochberg's step-up adjustment of independent or positively dependent `p_values`."""
    scaled, ranks = _scale_sorted(p_values)
    return np.minimum.accumulate(scaled[::-1])[::-1][ranks]


def compute_partial_conjunction(p_values: Sequence[float], required_count: int) -> float:
    """Return the p-value for "at least `required_count` of the alternative hypotheses are true".

    This is Simes's test on all but the `required_count` − 1 smallest `p_values`, which must be
    independent or positively dependent. If all are required, it is their maximum: the
    intersection-union test, which needs no correction.
    """
    largest = sorted(p_values)[required_count - 1 :]
    return min(len(largest) / rank * p_value for rank, p_value in enumerate(largest, 1))


def _scale_sorted(p_values: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return the sorted `p_values` times n, n − 1, …, 1, and the indices that undo the sort."""
    values = np.asarray(p_values, float)
    order = values.argsort()
    return np.minimum(values[order] * np.arange(len(values), 0, -1), 1), order.argsort()


def _count_permutations(method_scores: Sequence[Scores], baseline_scores: Sequence[Scores]) -> int:
    return math.prod(
        math.comb(len(method) + len(baseline), len(method))
        for method, baseline in zip(method_scores, baseline_scores, strict=True)
    )


@functools.lru_cache(maxsize=16)
def _list_subsets(size: int, subset_size: int) -> NDArray[np.intp]:
    """Return a row of indices per subset. The first row is `range(subset_size)`."""
    return np.array(list(itertools.combinations(range(size), subset_size)))


def _sample_weighted_sums(
    scores: Scores, weights: Scores, generator: np.random.Generator
) -> Scores:
    """Return `scores @ weights`, followed by its values for random permutations of `scores`."""
    batch_size = max(1, MAX_BATCH_ELEMENTS // len(scores))
    sums = [np.array([scores @ weights])]
    for start in range(1, MAX_PERMUTATIONS, batch_size):
        batch = np.tile(scores, (min(batch_size, MAX_PERMUTATIONS - start), 1))
        sums.append(generator.permuted(batch, axis=1) @ weights)
    return np.concatenate(sums)
