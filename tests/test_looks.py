"""The looks of `max_seeds`: validation, verdicts and their error rates."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers import make_results
from pgbench import InputError
from pgbench.experiments.claims import Claim
from pgbench.experiments.looks import LookSchedule, plan_looks
from pgbench.experiments.schema import Experiment
from pgbench.experiments.smoke import read_smoke_settings
from pgbench.reporting import verdicts
from pgbench.runs.migration import migrate_record
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY, WORKFLOW_DIRECTORY

SIMULATION = runpy.run_path(str(WORKFLOW_DIRECTORY / "benchmarks/sequential_error_rates.py"))
CLAIM = {"says": "Claim", "source": "Paper", "measure": "return", "of": "a"}
EXPERIMENT = {
    "tasks": ["CartPole-v1", "Pendulum-v1"],
    "seeds": "7,2",
    "max_seeds": 5,
    "steps": 64,
    "methods": [{"algorithm": "ppo", "label": "a"}, "trpo", "reinforce"],
    "claims": [CLAIM | {"above": "trpo", "tasks": "CartPole-v1"}],
}
NOISE = np.tile([-1, 1, 0, 0.5, -0.5], 4)
ZEROS = np.zeros(20)


def parse_experiment(**overrides):
    return Experiment.parse(EXPERIMENT | overrides).check_consistency()


def make_look_results(scores, *rules, looks=(5, 10, 20), **options):
    results = make_results({(label, "X"): values for label, values in scores.items()}, **options)
    results.claims = [Claim.parse(CLAIM | rule).model_dump() | {"tasks": ["X"]} for rule in rules]
    if looks:
        results.looks, results.seeds = list(looks), list(range(looks[0]))
    return results


def list_verdicts(results):
    return verdicts.build_table(results).cells["Verdict"].tolist()


@pytest.mark.parametrize("looks", [[5, 10, 20, 40], [5, 10, 12], [3]])
def test_looks_double_up_to_max_seeds(looks):
    assert plan_looks(looks[0], looks[-1]) == looks


def test_added_seeds_follow_the_largest_seed_and_cover_only_the_claims():
    runs = LookSchedule(parse_experiment()).possible_runs
    assert [(label, run.task, run.seed) for label, run in runs] == [
        (label, "CartPole-v1", seed) for label in ("a", "trpo") for seed in (8, 9, 10)
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"max_seeds": 1}, "max_seeds is 1, which is fewer than the 2 seeds"),
        ({"max_seeds": 0}, "max_seeds"),
        ({"max_seeds": 10_001}, "max_seeds.*10,?000"),
        ({"claims": []}, "max_seeds needs claims"),
        (
            {
                "max_seeds": 10_000,
                "methods": [{"algorithm": "ppo", "label": label} for label in "abcdef"],
                "claims": [CLAIM | {"above": list("bcdef")}],
            },
            "max_seeds allows 120,000 runs",
        ),
        (
            {
                "methods": EXPERIMENT["methods"][:1],
                "show": ["first_update"],
                "claims": [CLAIM | {"above": 0}],
            },
            "cannot add seeds to the measurement first_update",
        ),
        ({"claims": [CLAIM | {"above": 0, "effect_size": -1}]}, "effect_size"),
        ({"claims": [CLAIM | {"above": 0, "by": 1, "effect_size": 2}]}, "effect_size requires"),
        ({"claims": [CLAIM | {"similar": 0, "within": 1, "effect_size": 2}]}, "size requires"),
    ],
)
def test_invalid_input_is_rejected(overrides, message):
    with pytest.raises(InputError, match=message):
        parse_experiment(**overrides)


def test_smoke_and_partially_published_experiments_have_no_looks():
    smoke_settings = read_smoke_settings(EXPERIMENTS_DIRECTORY / "smoke.yaml")
    assert parse_experiment().looks == [2, 4, 5]
    assert smoke_settings.shrink_experiment("mine", parse_experiment()).looks == []
    assert parse_experiment().exclude_tasks(["Pendulum-v1"]).looks == []


def test_an_older_summary_has_no_looks_and_no_effect_sizes():
    summary = migrate_record({"methods": [], "claims": [CLAIM]})
    assert summary["looks"] == []
    assert summary["claims"] == [CLAIM | {"effect_size": None}]


def test_later_seeds_change_neither_a_verdict_nor_its_scale():
    first_scores = {"a": 50 + NOISE[:5], "b": 10 + ZEROS[:5], "c": 50 - NOISE[:5]}
    later_scores = {"a": NOISE[5:] - 7, "b": 900 + NOISE[5:], "c": -NOISE[5:] - 7}
    scores = {label: [*first_scores[label], *later_scores[label]] for label in first_scores}
    rules = [{"above": label, "measure": "normalised score"} for label in "bc"]
    options = {"random_returns": {"X": [0]}, "statuses": {901: "diverged"}}
    first_look, all_looks = (
        make_look_results(values, *rules, **options) for values in (first_scores, scores)
    )
    assert list_verdicts(first_look) == ["replicates (5 seeds)", "inconclusive so far (5 seeds)"]
    assert list_verdicts(all_looks) == ["replicates (5 seeds)", "inconclusive (20 seeds)"]
    pd.testing.assert_series_equal(
        verdicts.build_table(first_look).data.iloc[0], verdicts.build_table(all_looks).data.iloc[0]
    )


def test_a_failed_run_stops_only_the_claims_that_reached_its_look():
    scores = {"a": 50 + NOISE[:10], "b": ZEROS[:5], "c": [*(50 - NOISE[:9]), 99]}
    results = make_look_results(scores, {"above": "b"}, {"above": "c"}, statuses={99: "failed"})
    assert list_verdicts(results) == [
        "replicates (5 seeds)",
        "none: a run failed or has no value (10 seeds)",
    ]


def test_runs_are_paired_by_seed_at_the_level_of_one_look():
    seed_effects = 100.0 * np.arange(5)
    scores = {"a": seed_effects + 5 + NOISE[:5], "b": seed_effects}
    results = make_look_results(scores, {"above": "b"})
    results.runs = results.runs.sample(frac=1, random_state=0, ignore_index=True)
    row = verdicts.build_table(results).data.iloc[0]
    expected = stats.ttest_rel(scores["a"], scores["b"]).confidence_interval(1 - 0.05 / 3)
    assert (row["verdict"], row["seeds"]) == ("replicates", 5)
    assert (row["low_95"], row["high_95"]) == pytest.approx(expected)
    assert list_verdicts(make_look_results(scores, {"above": "b"}, looks=())) == ["inconclusive"]


@pytest.mark.parametrize(("rule", "sign"), [("above", 1), ("below", -1)])
@pytest.mark.parametrize(
    ("lead", "effect_size", "expected"),
    [
        (0, None, "inconclusive (20 seeds)"),
        (0, 0.1, "inconclusive (20 seeds)"),
        (0, 1, "does not replicate (10 seeds)"),
        (3, 10, "replicates (5 seeds)"),
    ],
)
def test_effect_size_refutes_only_an_interval_that_contains_zero(
    rule, sign, lead, effect_size, expected
):
    scores = {"a": NOISE + sign * lead, "b": ZEROS}
    results = make_look_results(scores, {rule: "b", "effect_size": effect_size})
    assert list_verdicts(results) == [expected]


def test_a_small_but_clear_effect_does_not_refute_a_claim_with_an_open_comparison():
    scores = {"a": 3 + NOISE, "b": ZEROS, "c": 3 + 100 * NOISE}
    results = make_look_results(scores, {"above": ["b", "c"], "effect_size": 10})
    assert list_verdicts(results) == ["inconclusive (20 seeds)"]


def test_the_simulation_decides_as_the_table_does():
    generator, seed_counts = np.random.default_rng(0), set()
    for lead in np.linspace(-4, 4, 12):
        scores = {"a": generator.normal(lead, size=20), "b": generator.normal(size=20)}
        results = make_look_results(scores, {"above": "b"})
        samples = {(label, "X"): values for label, values in scores.items()}
        verdict, count = SIMULATION["decide_at_looks"](samples, results.claims[0], results.looks)
        assert list_verdicts(results) == [f"{verdict} ({count} seeds)"]
        seed_counts.add(count)
    assert seed_counts == {5, 10, 20}


@pytest.mark.parametrize("scenario", SIMULATION["SCENARIOS"].values(), ids=SIMULATION["SCENARIOS"])
@pytest.mark.parametrize("sampler_name", ["sample_normal", "sample_bimodal"])
def test_false_verdict_rate_over_all_looks_is_at_most_alpha(scenario, sampler_name):
    trial_count = 400
    rate = SIMULATION["simulate_false_rate"](scenario, SIMULATION[sampler_name], trial_count)
    assert rate <= stats.binom.ppf(0.99, trial_count, 0.025) / trial_count
