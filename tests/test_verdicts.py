import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers import make_results
from pgbench.experiments.claims import Claim
from pgbench.experiments.schema import load_builtin_experiment, read_experiment
from pgbench.experiments.targets import read_targets
from pgbench.reporting import measures, verdicts
from pgbench.reporting.interval_plot import layout_interval_plot
from pgbench.reporting.statistics import compute_welch_interval

EXPERIMENTS = Path(__file__).parents[1] / "experiments"
SCORES = {
    ("high", "X"): [98, 99, 100],
    ("high", "Y"): [98, 99, 100],
    ("near", "X"): [93, 94, 95],
    ("near", "Y"): [93, 94, 95],
    ("mixed", "X"): [9, 10, 11],
    ("mixed", "Y"): [98, 99, 100],
    ("noisy", "X"): [20, 60, 100],
    ("noisy", "Y"): [20, 60, 100],
}


def get_verdict_row(rule, results=None, **overrides):
    results = results or make_results(SCORES, {"X": [0], "Y": [0]})
    claim = Claim.parse({"says": "It", "source": "Paper"} | rule).model_dump()
    results.claims = [claim | {"tasks": overrides.pop("tasks", results.tasks)}]
    vars(results).update(overrides)
    return verdicts.build_table(results).data.iloc[0]


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"of": "high", "above": "near"}, "replicates"),
        ({"of": "high", "below": "near"}, "does not replicate"),
        ({"of": "near", "above": "noisy"}, "inconclusive"),
        ({"of": "near", "above": ["mixed", "high"]}, "does not replicate"),
        ({"of": ["high", "noisy"], "above": "mixed"}, "inconclusive"),
        ({"of": "high", "similar": "near"}, "replicates"),
        ({"of": "high", "similar": "near", "within": 0.01}, "does not replicate"),
        ({"of": "noisy", "similar": 0.6}, "inconclusive"),
        ({"of": "near", "above": 90, "measure": "return"}, "replicates"),
        ({"of": "high", "above": "near", "by": 0.1}, "does not replicate"),
        ({"of": "near", "above": "high", "by": -0.1}, "replicates"),
        ({"of": "near", "below": 0}, "does not replicate"),
        ({"of": "near", "above": "mixed"}, "replicates"),
    ],
)
def test_rule_gives_expected_verdict(rule, verdict):
    assert get_verdict_row(rule)["verdict"] == verdict


@pytest.mark.parametrize(
    ("on_tasks", "seed_count", "verdict"),
    [(1, 4, "replicates"), (2, 4, "does not replicate"), (1, 3, "inconclusive")],
)
def test_on_tasks_counts_the_tasks_where_the_rule_holds(on_tasks, seed_count, verdict):
    scores = {key: np.resize(values, seed_count) for key, values in SCORES.items()}
    rule = {"of": "near", "above": "mixed", "on_tasks": on_tasks}
    results = make_results(scores, {"X": [0], "Y": [0]})
    assert get_verdict_row(rule, results)["verdict"] == verdict


def test_value_is_the_deciding_difference_with_welch_interval():
    row = get_verdict_row(
        {"of": "high", "above": ["mixed", "noisy"], "measure": "return"}, tasks=["X"]
    )
    welch = stats.ttest_ind(SCORES["high", "X"], SCORES["noisy", "X"], equal_var=False)
    assert (row["of"], row["value"]) == ("high − noisy", 39)
    assert (row["low_95"], row["high_95"]) == pytest.approx(welch.confidence_interval())


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"of": "near", "above": 90}, "94"),
        ({"of": ["high", "near"], "above": 90}, "99 and 94"),
        ({"of": ["high", "near", "noisy"], "above": 90}, "at least 60"),
        ({"of": "high", "above": "mixed"}, "99 against 54.5"),
        ({"of": "high", "above": ["near", "noisy"]}, "99 against 94 and 60"),
        ({"of": "high", "above": ["mixed", "near", "noisy"]}, "99 against at most 94"),
        ({"of": "mixed", "below": ["high", "near", "noisy"]}, "54.5 against at least 60"),
        (
            {"of": "high", "similar": ["mixed", "near", "noisy"], "within": 1},
            "99 against 54.5 to 94",
        ),
        ({"of": "near", "above": "mixed", "on_tasks": 2}, "1 of 2"),
        ({"of": "near", "above": "noisy", "on_tasks": 2}, "2 of 2"),
        ({"of": "near", "above": ["noisy", "high"], "on_tasks": 1}, "0 of 2"),
    ],
)
def test_ours_has_the_form_of_the_papers_value(rule, expected):
    assert get_verdict_row(rule | {"measure": "return"})["ours"] == expected


def test_interval_plot_positions_match_known_values():
    plot = layout_interval_plot([(5, 0, 10), (2.5, np.nan, np.nan)], (-np.inf, 7.5))
    assert plot["intervals"] == [[50, 12, 88], [31, 31, 31]]
    assert (plot["claimed_range"], plot["ticks"]) == ([0, 69], [(69, "7.5")])
    assert layout_interval_plot([(0, 0, 0)], (0, np.inf))["claimed_range"] == [50, 100]


def test_intervals_over_tasks_cover_95_percent():
    generator, covered_count = np.random.default_rng(0), 0
    for _ in range(1500):
        _, low, high = compute_welch_interval(
            (weight, generator.normal(1, standard_deviation, 5))
            for weight, standard_deviation in ((0.5, 1), (0.5, 4), (-1, 1))
        )
        covered_count += low < 0 < high
    assert covered_count / 1500 == pytest.approx(0.95, abs=0.015)


def test_no_verdict_from_a_trial_a_failed_run_or_one_seed():
    rule = {"of": "high", "above": "near", "measure": "return"}
    assert get_verdict_row(rule, trial="smoke")["verdict"] == "none: smoke run"
    assert get_verdict_row(rule, make_results(SCORES, statuses={9: "failed"}))[
        "verdict"
    ].startswith("none")
    one_seed = make_results({("high", "X"): [9], ("near", "X"): [1]})
    assert get_verdict_row(rule, one_seed)["verdict"] == "inconclusive"
    assert get_verdict_row(rule, reduced_scale=True)["verdict"] == "replicates at reduced scale"


def test_a_claim_can_compare_runs_with_a_measurement():
    rows = pd.DataFrame({"label": "fixed", "task": "X", "return": [1, None, 2, 3]})
    rule = {"of": "mixed", "above": "fixed", "measure": "return"}
    assert get_verdict_row(rule, measurements={"kind": rows}, tasks=["X"])["value"] == 8


def test_measures_match_known_values():
    results = make_results({("a", "Hopper-v5"): [110, 1010]}, {"Hopper-v5": [10]})
    results.runs["curves"] = [{"steps": {"values": [None, 10, 410, 110]}}] * 2
    results.runs["final_length"] = [50, 260]
    for measure, at, expected in [
        ("largest fall", None, [0.3, 0.3]),
        ("mean normalised score", None, [0.5 / 3] * 2),
        ("return", 750, [410, 410]),
        ("return", 751, [110, 110]),
        ("forward speed", None, [0.06, 0.75]),
    ]:
        assert measures.compute_measure(results, measure, at).tolist() == pytest.approx(expected)
    results.runs["status"] = "diverged"
    assert measures.compute_measure(results, "largest fall").tolist() == [0.4, 0.4]


def test_method_excluded_from_normalization_can_score_above_1():
    results = make_results({("a", "X"): [5, 10], ("b", "X"): [20, 20]}, {"X": [0]})
    results.methods["sets_scale"] = [True, False]
    assert measures.compute_measure(results, "normalised score").tolist() == [0.5, 1, 2, 2]


def test_only_the_scale_seeds_define_a_score_of_1():
    results = make_results({("a", "X"): [5, 10, 40], ("b", "X"): [20, 10, 0]}, {"X": [0]})
    results.scale_seeds = [0, 1]
    scores = measures.compute_measure(results, "normalised score")
    assert scores.tolist() == [0.25, 0.5, 2, 1, 0.5, 0]
    summary = load_builtin_experiment("ppo_objectives").describe_for_summary("table")
    assert summary["scale_seeds"] == [0, 1, 2]


def test_the_default_target_stays_within_its_budget_and_shares_the_papers_runs():
    default_experiments = read_targets(None)["all"]
    assert "trpo_locomotion_full" not in default_experiments
    assert (
        sum(
            run.expected_steps
            for run in {
                r for experiment in default_experiments.values() for _, r in experiment.runs
            }
        )
        < 5e9
    )

    def get_settings(name, label):
        return dict(load_builtin_experiment(name).runs)[label].settings

    paper_settings = get_settings("ppo_objectives", "Clipping, ε = 0.2")
    assert paper_settings == get_settings("ppo_comparison", "PPO")
    assert not paper_settings.anneal
    assert (
        paper_settings.model_copy(update={"anneal": True})
        == get_settings("ppo_objectives_annealed", "Clipping, ε = 0.2")
        == get_settings("ppo_comparison_annealed", "PPO")
        == get_settings("ppo_first_update", "ppo")
        == get_settings("implementation_details", "the paper's PPO")
    )
    assert (
        get_settings("ppo_comparison", "TRPO, corrected")
        == get_settings("ppo_comparison_annealed", "TRPO")
        == get_settings("implementation_details", "TRPO")
    )
    assert not get_settings("ppo_comparison", "TRPO").learn_log_std
    for _, run in load_builtin_experiment("ppo_comparison").runs:
        assert run.settings.samples_actions
        assert (run.settings.initial_log_std, run.settings.clip_actions) == (0, False)


@pytest.mark.parametrize(
    "path", sorted(EXPERIMENTS.glob("tuning/*.yaml")), ids=lambda path: path.stem
)
def test_tuning_uses_equal_effort_or_the_authors_candidates_on_unreported_seeds(path):
    tuning = read_experiment(path)
    trial_counts = pd.Series([point.algorithm for point in tuning.points]).value_counts()
    if tuning.tasks[0].startswith("pgbench/Trpo"):
        assert trial_counts.to_dict().items() <= {"natural-gradient": 6, "trpo-max-kl": 3}.items()
    else:
        assert set(trial_counts) == {4}
    assert min(tuning.seeds) >= 100


def test_one_marginal_comparison_among_several_decides_nothing():
    scores = {(label, "X"): [1, 2, 3] for label in "abcde"} | {("f", "X"): [4, 5, 6]}
    rule = {"of": "a", "measure": "return"}
    row = get_verdict_row(rule | {"above": "f"}, make_results(scores))
    assert row["verdict"] == "does not replicate"
    results = make_results(scores)
    corrected_row = get_verdict_row(rule | {"above": list("bcdef")}, results)
    assert corrected_row["verdict"] == "inconclusive"
    assert corrected_row["p_does_not_replicate"] == pytest.approx(5 * row["p_does_not_replicate"])
    assert verdicts.build_table(results).cells["Ours"].item().endswith("corrected p = 0.078")


def test_requiring_every_comparison_needs_no_correction():
    scores = {(label, "X"): [1, 2, 3] for label in "abcde"} | {("f", "X"): [4, 5, 6]}
    rule = {"of": "f", "above": list("abcde"), "measure": "return"}
    assert get_verdict_row(rule, make_results(scores))["verdict"] == "replicates"


@pytest.mark.parametrize(
    ("baseline", "tasks", "expected_count"),
    [("mixed", ["X", "Y"], 1), ("mixed", ["Y"], 0), ("near", ["X", "Y"], 0)],
)
def test_verdict_flags_the_diverged_runs_of_its_claim(baseline, tasks, expected_count):
    results = make_results(SCORES, statuses={9: "diverged"})
    rule = {"of": "high", "above": baseline, "measure": "return"}
    assert get_verdict_row(rule, results, tasks=tasks)["diverged_runs"] == expected_count
    verdict_cell = verdicts.build_table(results).cells["Verdict"].item()
    assert verdict_cell.endswith("(† 1 diverged run)") == bool(expected_count)


def test_decisions_module_does_not_import_matplotlib():
    program = "import sys, pgbench.reporting.decisions; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
