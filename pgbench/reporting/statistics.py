"""Confidence intervals over seeds, and the aggregates over tasks of Agarwal et al. 2021."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

CONFIDENCE_LEVEL = 0.95
RESAMPLE_COUNT = 2000
Scores = NDArray[np.float64]
"""The scores on one task, with seeds along the last axis."""
Aggregate = Callable[[Sequence[Scores]], Any]


class WelchEstimate(NamedTuple):
    """An estimate with a t distribution. The last two fields are NaN for a single observation."""

    value: float
    standard_error: float
    degrees_of_freedom: float

    def compute_interval(self, level: float = CONFIDENCE_LEVEL) -> tuple[float, float]:
        """Return the bounds of the two-sided confidence interval at `level`."""
        quantile = float(stats.t.ppf((1 + level) / 2, self.degrees_of_freedom))
        margin = quantile * self.standard_error
        return self.value - margin, self.value + margin


def compute_student_margin(samples: ArrayLike) -> NDArray[np.float64] | Any:
    """Return the half-width of Student's interval for the mean over axis 0; NaN for one sample."""
    values = np.asarray(samples, float)
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    standard_error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(values) - 1) * standard_error


def compute_welch_estimate(terms: Iterable[tuple[float, ArrayLike]]) -> WelchEstimate:
    """Estimate Σ weight·mean(samples) from independent `(weight, samples)` terms.

    The degrees of freedom are Welch–Satterthwaite's. One term gives Student's t test, and the
    weights 1 and −1 give Welch's.
    """
    weighted = [weight * np.asarray(samples, float) for weight, samples in terms]
    value = math.fsum(samples.mean() for samples in weighted)
    sizes = np.array([len(samples) for samples in weighted])
    if sizes.min() < 2:
        return WelchEstimate(value, math.nan, math.nan)
    variances = np.array([samples.var(ddof=1) for samples in weighted]) / sizes
    degrees_of_freedom = float(_compute_degrees_of_freedom(variances, sizes))
    return WelchEstimate(value, math.sqrt(variances.sum()), degrees_of_freedom)


def compute_welch_interval(terms: Iterable[tuple[float, ArrayLike]]) -> tuple[float, float, float]:
    """Return the value of `compute_welch_estimate(terms)` and the bounds of its 95% interval."""
    estimate = compute_welch_estimate(terms)
    return estimate.value, *estimate.compute_interval()


def compute_interquartile_mean(task_scores: Sequence[Scores]) -> Any:
    """Return the mean of the middle half of all runs, with equal weight for every task."""
    scores = np.concatenate(task_scores, -1)
    sizes = [seed_scores.shape[-1] for seed_scores in task_scores]
    order = scores.argsort(-1)
    weights = np.repeat(1 / np.array(sizes) / len(sizes), sizes)[order]
    trim_fraction = sum(sizes) // 4 / sum(sizes)  # Whole runs are trimmed, as in rliable.
    cumulative_weights = weights.cumsum(-1).clip(trim_fraction, 1 - trim_fraction)
    weights = np.diff(cumulative_weights, prepend=trim_fraction).round(12)
    return (weights * np.take_along_axis(scores, order, -1)).sum(-1) / weights.sum(-1)


def compute_median(task_scores: Sequence[Scores]) -> Any:
    """Return the median over tasks of the mean over seeds."""
    return np.median([scores.mean(-1) for scores in task_scores], axis=0)


def compute_mean(task_scores: Sequence[Scores]) -> Any:
    """Return the mean over tasks of the mean over seeds."""
    return np.mean([scores.mean(-1) for scores in task_scores], axis=0)


def compute_stratified_interval(
    task_scores: Sequence[Scores], aggregate: Aggregate = compute_mean
) -> tuple[Any, ...]:
    """Return `aggregate(task_scores)` and the bounds of its stratified bootstrap interval.

    Seeds are resampled within each task. The percentile interval is too narrow with few seeds, so
    it is expanded by the factor that turns the bootstrap of a mean into Welch's interval.
    """
    value = aggregate(task_scores)
    sizes = np.array([scores.shape[-1] for scores in task_scores])
    if sizes.min() < 2:
        return value, np.nan * value, np.nan * value
    generator = np.random.default_rng(0)
    seed_indices = [generator.integers(size, size=(RESAMPLE_COUNT, size)) for size in sizes]
    batch_count = 1 + sum(map(np.size, task_scores)) // 1000
    strata = list(zip(task_scores, seed_indices, strict=True))
    resampled = [
        aggregate([scores[..., indices[batch]] for scores, indices in strata])
        for batch in np.array_split(np.arange(RESAMPLE_COUNT), batch_count)
    ]
    variances = np.stack([scores.var(-1, ddof=1) for scores in task_scores], -1) / sizes
    degrees_of_freedom = _compute_degrees_of_freedom(variances, sizes)
    return value, *_compute_expanded_interval(
        value, np.concatenate(resampled, -1), sizes, degrees_of_freedom
    )


def compute_performance_profile(
    task_scores: Sequence[Scores], thresholds: Scores
) -> tuple[Any, ...]:
    """Return the fraction of runs above each of `thresholds`, and the bounds of its interval."""
    indicators = [(scores > thresholds[:, None]).astype(float) for scores in task_scores]
    return tuple(np.clip(compute_stratified_interval(indicators), 0, 1))


def compute_improvement_probability(
    method_scores: Sequence[Scores], baseline_scores: Sequence[Scores]
) -> tuple[Any, ...]:
    """Return the mean over tasks of P(X > Y) + P(X = Y) / 2, and the bounds of its interval.

    X is a run from `method_scores`, and Y is a run from `baseline_scores` on the same task.
    """
    win_matrices = [
        (1 + np.sign(x[:, None] - y)) / 2
        for x, y in zip(method_scores, baseline_scores, strict=True)
    ]
    value = np.mean([wins.mean() for wins in win_matrices])
    sizes = np.array([wins.shape for wins in win_matrices])
    if sizes.min() < 2:
        return value, np.nan, np.nan
    generator = np.random.default_rng(0)

    def sample_weights(size: int) -> Scores:
        return generator.multinomial(size, np.full(size, 1 / size), RESAMPLE_COUNT) / size

    resampled = [
        (sample_weights(wins.shape[0]) @ wins * sample_weights(wins.shape[1])).sum(1)
        for wins in win_matrices
    ]
    quantiles = [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2]
    low, high = np.quantile(np.mean(resampled, axis=0), quantiles)
    # The bootstrap interval of two samples that do not overlap has zero width, so the interval is
    # widened to Wilson's, with the null variance of the Mann–Whitney statistic.
    variance = np.sum((sizes.sum(1) + 1) / (12 * sizes.prod(1))) / len(win_matrices) ** 2
    wilson_low, wilson_high = _compute_wilson_interval(float(value), 1 / (4 * variance))
    return value, min(low, wilson_low), max(high, wilson_high)


def _compute_degrees_of_freedom(variances: Scores, sizes: NDArray[np.int64]) -> Any:
    """Return Satterthwaite's approximation for a sum of means with `variances` (last axis)."""
    fractions = (variances + 1e-300) / (variances + 1e-300).sum(-1, keepdims=True)
    return 1 / (fractions**2 / (sizes - 1)).sum(-1)


def _compute_expanded_interval(
    value: Any, resampled: Scores, sizes: NDArray[np.int64], degrees_of_freedom: Any
) -> Any:
    """Return the percentile interval of `resampled`, expanded about `value` for small `sizes`."""
    upper = (1 + CONFIDENCE_LEVEL) / 2
    bessel_factor = np.sqrt(np.mean(sizes / (sizes - 1)))
    factor = bessel_factor * stats.t.ppf(upper, degrees_of_freedom) / stats.norm.ppf(upper)
    low, high = np.quantile(resampled, [1 - upper, upper], axis=-1)
    return value - factor * np.maximum(value - low, 0), value + factor * np.maximum(high - value, 0)


def _compute_wilson_interval(proportion: float, trial_count: float) -> tuple[float, float]:
    weight = stats.norm.ppf((1 + CONFIDENCE_LEVEL) / 2) ** 2 / trial_count
    margin = np.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4)
    center = proportion + weight / 2
    return max(0, (center - margin) / (1 + weight)), min(1, (center + margin) / (1 + weight))
