import numpy as np
import pytest
from scipy import stats

from helpers import make_results
from pgbench.reporting import aggregates, final_returns, improvement, significance, statistics
from pgbench.reporting.statistics import (
    compute_improvement_probability,
    compute_interquartile_mean,
    compute_mean,
    compute_median,
    compute_performance_profile,
    compute_stratified_interval,
    compute_student_margin,
)

TRIAL_COUNT = 400


def test_student_margin():
    assert compute_student_margin([0, 0, 0, 10, 10]) == pytest.approx(6.80, abs=0.005)
    assert np.isnan(compute_student_margin([3]))


def test_aggregates_match_known_values():
    assert compute_interquartile_mean([np.array([1, 2, 3, 4]), np.array([5, 6, 7, 100])]) == 4.5
    tasks = [np.array([0.0, 2]), np.array([2.0, 2, 2]), np.array([0.0, 18])]
    assert (compute_median(tasks), compute_mean(tasks)) == (2, 4)
    fractions, _, _ = compute_performance_profile(tasks, np.array([-1, 0, 2, 18]))
    assert fractions == pytest.approx([1, 2 / 3, 1 / 6, 0])


def test_iqm_is_a_trimmed_mean_with_equal_task_weights():
    scores = np.random.default_rng(0).normal(size=(7, 5))
    assert compute_interquartile_mean(scores) == pytest.approx(
        stats.trim_mean(scores.ravel(), 0.25)
    )
    assert compute_interquartile_mean([np.zeros(10), np.ones(2)]) == pytest.approx(0.5)


def test_improvement_probability_equals_mann_whitney_statistic():
    method_scores, baseline_scores = (
        np.random.default_rng(0).integers(4, size=(2, 3, 6)).astype(float)
    )
    expected = stats.mannwhitneyu(method_scores, baseline_scores, axis=1).statistic.mean() / 36
    assert compute_improvement_probability(method_scores, baseline_scores)[0] == pytest.approx(
        expected
    )


def test_improvement_interval_of_two_separated_seeds_contains_one_half():
    value, low, high = compute_improvement_probability([np.array([3.0, 4])], [np.array([1.0, 2])])
    assert (value, high) == (1, 1)
    assert low < 0.5


def test_bootstrap_is_deterministic_and_stratified():
    scores = list(np.random.default_rng(0).normal(size=(3, 5)))
    assert compute_stratified_interval(scores) == compute_stratified_interval(scores)
    assert compute_stratified_interval([np.zeros(3), np.full(3, 10.0)]) == (5, 5, 5)
    assert np.isnan(compute_stratified_interval([np.ones(1), np.ones(1)])[1:]).all()


def sample_normal(generator, task_count, seed_count, shift=0.0):
    """Return normal scores, whose mean and standard deviation differ between tasks."""
    means, standard_deviations = np.linspace([0.2, 0.05], [0.9, 0.25], task_count).T[..., None]
    return shift + means + standard_deviations * generator.standard_normal((task_count, seed_count))


def sample_bimodal(generator, task_count, seed_count, shift=0.0):
    """Return scores of which 30% are at a local optimum, as on HalfCheetah."""
    return sample_normal(generator, task_count, seed_count, shift) - 0.5 * (
        generator.random((task_count, seed_count)) < 0.3
    )


def simulate_coverage(estimate, sample, task_count, seed_count, trial_count=TRIAL_COUNT):
    generator = np.random.default_rng(0)
    if estimate is compute_improvement_probability:
        population_size = 200_000
        true_value = (
            sample(generator, task_count, population_size, 0.1)
            > sample(generator, task_count, population_size)
        ).mean()
        pairs = (
            [sample(generator, task_count, seed_count, s) for s in (0.1, 0)]
            for _ in range(trial_count)
        )
        intervals = [estimate(*pair) for pair in pairs]
    else:
        true_value = estimate(list(sample(generator, task_count, 200_000)))
        samples = (list(sample(generator, task_count, seed_count)) for _ in range(trial_count))
        intervals = [compute_stratified_interval(scores, estimate) for scores in samples]
    return np.mean([low <= true_value <= high for _, low, high in intervals])


@pytest.mark.parametrize(
    "estimate",
    [compute_interquartile_mean, compute_median, compute_mean, compute_improvement_probability],
)
@pytest.mark.parametrize(
    ("sample", "task_count", "seed_count"), [(sample_normal, 1, 5), (sample_bimodal, 7, 5)]
)
def test_interval_coverage_is_near_nominal(estimate, sample, task_count, seed_count, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLE_COUNT", 500)
    assert 0.9 <= simulate_coverage(estimate, sample, task_count, seed_count) < 1


def test_equal_methods_rarely_have_a_winner():
    generator = np.random.default_rng(0)
    trials = generator.normal(size=(200, 3, 5))
    winners = [final_returns.find_winners({"X": dict(zip("abc", x, strict=True))}) for x in trials]
    assert np.mean(list(map(bool, winners))) <= 0.025


@pytest.mark.parametrize(("lead", "expects_star"), [(0.5, False), (50, True)])
@pytest.mark.parametrize("renderer", [aggregates, final_returns, improvement])
def test_winner_requires_a_significant_lead(renderer, lead, expects_star):
    seeds = np.arange(1.0, 9)
    scores = {(m, t): seeds + lead * (m == "new") for m in ("old", "new") for t in ("X-v5", "Y-v1")}
    table = renderer.build_table(make_results(scores))
    assert set(table.data.loc[table.data["winner"], "method"]) == (
        {"new"} if expects_star else set()
    )
    assert ("★" in table.cells.to_string()) == expects_star
    for expected_text in ("8 seeds", "1,000 steps", "last 100 training episodes", "X-v5"):
        assert expected_text in table.caption + table.cells.to_string()


def test_pooling_normalizes_each_task_and_names_omitted_tasks():
    scores = {("a", "X"): [50, 100], ("a", "Y"): [-4, 4], ("a", "Z"): [1, 2]}
    scores |= {("b", "X"): [10, 20], ("b", "Y"): [0, 0], ("b", "Z"): [1, 13]}
    table = aggregates.build_table(make_results(scores, statuses={13: "failed"}))
    means = table.data[table.data["aggregate"] == "Mean"]
    assert means["value"].tolist() == pytest.approx([(0.75 + 0.5) / 2, (0.15 + 0.5) / 2])
    assert "Omitted because scores are missing: Z" in table.caption


def test_difference_of_identical_methods_is_exactly_zero():
    terms = [(sign, [score, score]) for sign in (1, -1) for score in (0.1, 0.2)]
    assert statistics.compute_welch_interval(terms) == (0, 0, 0)


@pytest.mark.parametrize("renderer", [aggregates, final_returns, improvement])
@pytest.mark.parametrize("better_scores", [[4, 5, 6], [104, 105, 106]])
def test_three_seeds_on_one_task_cannot_get_a_star(renderer, better_scores):
    table = renderer.build_table(make_results({("a", "X"): [1, 2, 3], ("b", "X"): better_scores}))
    assert not table.data["winner"].any()
    assert "too few seeds" in table.caption


@pytest.mark.parametrize(("clear_task_count", "expected_count"), [(1, 0), (5, 5), (7, 7)])
def test_final_return_stars_are_corrected_for_the_task_count(clear_task_count, expected_count):
    scores = {
        (label, f"task {index}"): np.arange(5) + 100 * (label == "b" and index < clear_task_count)
        for label in "ab"
        for index in range(7)
    }
    table = final_returns.build_table(make_results(scores))
    assert table.data["winner"].sum() == expected_count
    assert ("too few seeds for a lead on a single task" in table.caption) == (not expected_count)


def test_improvement_stars_are_corrected_for_the_cell_count():
    scores = {(label, "X"): np.arange(4) + 10 * index for index, label in enumerate("abc")}
    assert not improvement.build_table(make_results(scores)).data["winner"].any()
    del scores["c", "X"]
    assert improvement.build_table(make_results(scores)).data["winner"].all()


@pytest.mark.parametrize(("sizes", "tolerance"), [((3, 3), 0), ((7, 4), 0), ((12, 11), 0.01)])
def test_rank_p_value_matches_the_exact_mann_whitney_test(sizes, tolerance):
    generator = np.random.default_rng(1)
    x, y = (generator.normal(size=size) for size in sizes)
    expected = stats.mannwhitneyu(x, y, alternative="greater", method="exact").pvalue
    actual = significance.compute_rank_p_value([x], [y])
    assert actual == pytest.approx(expected, abs=tolerance + 1e-12)


def test_permutation_test_is_stratified_and_counts_ties():
    high, low = np.array([0.3, 0.4, 0.7]), np.array([0.0, 0.1, 0.2])
    compute_p_value = significance.compute_permutation_p_value
    assert compute_p_value([high, high + 100], [low, low + 100]) == 1 / 400
    assert compute_p_value([np.full(3, 0.1)], [np.full(4, 0.1)]) == 1
    assert compute_p_value([np.full(30, 0.1)], [np.full(40, 0.1)]) == 1


def test_multiple_comparison_adjustments_match_known_values():
    p_values = [0.04, 0.01, 0.03]
    assert significance.adjust_holm(p_values) == pytest.approx([0.06, 0.03, 0.06])
    assert significance.adjust_hochberg(p_values) == pytest.approx([0.04, 0.03, 0.04])
    combined = [significance.compute_partial_conjunction(p_values, count) for count in (1, 2, 3)]
    assert combined == pytest.approx([0.03, 0.04, 0.04])


@pytest.mark.parametrize("renderer", [aggregates, final_returns, improvement])
def test_tables_list_the_seeds_of_each_method(renderer):
    scores = {("a", "X"): [1, 2, 3], ("b", "X"): [1, 2, 3, 4, 5]}
    results = make_results(scores)
    results.runs["seed"] = [100, 101, 102, 0, 1, 100, 101, 102]
    table = renderer.build_table(results)
    assert set(table.data.query("method == 'b'")["seed_list"]) == {"seeds 0-1, 100-102"}
    assert table.cells.set_index("Method")["Seeds"]["b"] == "seeds 0-1, 100-102"
    assert "seeds 100-102" in table.cells.to_string() + table.caption

    table = renderer.build_table(make_results(scores | {("b", "X"): [4, 5, 6]}))
    assert "Every method has seeds 0-2." in table.caption
