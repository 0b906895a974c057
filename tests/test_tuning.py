"""`tune`: its proposals, its scores, its resumption and its validation."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pgbench.errors import InputError
from pgbench.experiments.schema import read_experiment
from pgbench.runs.loading import find_runs
from pgbench.runs.packing import make_packs
from pgbench.runs.summary import summarize_run
from pgbench.training.packs import train_packs
from pgbench.tuning.schema import Tuning, read_tuning
from pgbench.tuning.search import Search, Trial, compute_scores, select_best_trial

RATES = {"low": 1e-4, "high": 0.1, "log": True}
DOCUMENT = {
    "tasks": ["CartPole-v1"],
    "steps": 96,
    "seeds": "0-1",
    "trials": 3,
    "trials_per_round": 2,
    "tuning_seeds": "7,8",
    "settings": {"horizon": 32, "minibatch": 32, "epochs": 1},
    "methods": [
        {"algorithm": "ppo", "ranges": {"learning_rate": RATES, "hidden": [[4], [4, 4]]}},
        {"algorithm": "reinforce", "label": "=MC", "ranges": {"learning_rate": RATES}},
        "trpo",
    ],
}


def make_space(**ranges):
    methods = [{"algorithm": "ppo", "ranges": ranges}]
    return Tuning(DOCUMENT | {"methods": methods, "settings": {}}).spaces[0]


def run_search(root, cores=1, interrupted_round=None, document=DOCUMENT):
    """Return the confirmation's file, and the number of rounds that needed training."""
    trained_paths = []

    def train_experiment(path):
        trained_paths.append(path)
        runs = dict.fromkeys(run for _, run in read_experiment(path).runs)
        for pack in make_packs(runs, cores):
            train_packs([pack], root, lambda fraction: None)
            if len(trained_paths) == interrupted_round:
                raise KeyboardInterrupt

    return Search(Tuning(document), root, "mine").run_rounds(train_experiment), len(trained_paths)


@pytest.fixture(scope="module")
def confirmation_path(tmp_path_factory):
    return run_search(tmp_path_factory.mktemp("results") / "tuning")[0]


def test_the_best_trials_of_equal_searches_are_confirmed_on_held_out_seeds(confirmation_path):
    results = confirmation_path.parents[3]
    summaries = pd.DataFrame(map(summarize_run, find_runs(results)))
    summaries["rate"] = [settings["learning_rate"] for settings in summaries["settings"]]
    assert summaries.value_counts(["algorithm", "seed"]).to_dict() == {
        (algorithm, seed): 3 for algorithm in ("ppo", "reinforce") for seed in (7, 8)
    }
    mean_returns = summaries.groupby(["algorithm", "rate"])["final_score"].mean()
    experiment = read_experiment(confirmation_path)
    assert [(label, run.seed) for label, run in experiment.runs] == [
        (label, seed) for label in ("ppo", "=MC", "trpo") for seed in (0, 1)
    ]
    for _, run in experiment.runs[:4]:
        returns = mean_returns[run.algorithm]
        assert returns[run.settings.learning_rate] == returns.max() > returns.min()
    assert "trpo is not tuned" in experiment.description
    assert find_runs(results, trials=False) == {}  # Reports omit the runs of the search.
    table = pd.read_csv(confirmation_path.with_name("trials.csv"))
    assert table["method"].tolist() == ["ppo"] * 3 + ["'=MC"] * 3


def test_interrupted_search_resumes_with_the_same_result(confirmation_path, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_search(tmp_path, cores=4, interrupted_round=2)
    path, trained_round_count = run_search(tmp_path, cores=3)
    assert trained_round_count == 1
    for name in ("mine.yaml", "trials.csv"):
        assert path.with_name(name).read_text() == confirmation_path.with_name(name).read_text()


def test_more_trials_reuse_the_earlier_ones():
    def propose_values(trials):
        document = DOCUMENT | {"trials": trials, "trials_per_round": 10}
        search = Search(Tuning(document), Path(), "mine")
        return [values for space, values in search.propose_round(0) if space.label == "ppo"]

    assert propose_values(5)[:3] == propose_values(3)


def test_proposals_approach_a_known_optimum():
    space, trials = make_space(learning_rate={"low": 1e-6, "high": 1, "log": True}), []
    for seed in range(4):
        history = [*zip([trial.values for trial in trials], compute_scores(trials), strict=True)]
        for values in space.propose_values(history, 10, seed):
            trials.append(Trial(values, [-abs(math.log10(values["learning_rate"]) + 2)]))
    errors = -np.array([trial.returns[0] for trial in trials])
    assert np.median(errors[30:]) < np.median(errors[:10]) / 2
    assert trials[select_best_trial(trials)].values["learning_rate"] == pytest.approx(0.01, rel=0.3)


def test_proposals_have_the_types_of_their_settings_and_are_valid_together():
    space = make_space(
        gae_lambda={"low": 0, "high": 1},
        horizon={"low": 16, "high": 1e2},
        minibatch=[16, 64],
        hidden=[[], [8, 8]],
    )
    proposals = pd.DataFrame(space.propose_values([], 30, seed=0))
    assert proposals["gae_lambda"].between(0, 1, inclusive="neither").all()
    assert proposals["horizon"].dtype == int
    assert (proposals["horizon"] >= proposals["minibatch"]).all()
    assert set(proposals["minibatch"]) == {16, 64}
    assert set(proposals["hidden"].map(len)) == {0, 2}


def test_a_choice_is_repeated_only_after_all_have_been_proposed():
    choices = [0.9, 0.95, 0.99, 0.999]
    space = make_space(gamma=choices)
    history = [(values, 0.5) for values in space.propose_values([], 2, seed=0)]
    proposals = [values for values, _ in history] + space.propose_values(history, 3, seed=1)
    assert sorted(values["gamma"] for values in proposals[:4]) == choices
    assert proposals[4]["gamma"] in choices


def test_tasks_have_equal_weight_and_a_diverged_trial_cannot_win():
    returns = [[1000, 1], [2, 3], [3, 2], [1, 4], [5000, math.nan]]
    trials = [Trial({}, row) for row in returns]
    expected = [(4 / 5 + 1 / 4) / 2, (2 / 5 + 3 / 4) / 2, (3 / 5 + 2 / 4) / 2, (1 / 5 + 1) / 2, 0]
    assert compute_scores(trials) == pytest.approx(expected)
    assert select_best_trial(trials) == 3
    with pytest.raises(InputError, match="every trial diverged"):
        select_best_trial(trials[-1:])


def fail_on_call(step):
    raise OSError("no license")


def test_failed_run_stops_the_search(tmp_path):
    settings = {"objective": "test_tuning:fail_on_call"}
    method = {"algorithm": "ppo", "settings": settings, "ranges": {"gamma": [0.9]}}
    with pytest.raises(InputError, match=r"the trial gamma=0.9: .* failed .*no license"):
        run_search(tmp_path, document=DOCUMENT | {"methods": [method]})


def with_ranges(settings=None, **ranges):
    return {"methods": [{"algorithm": "ppo", "settings": settings, "ranges": ranges}]}


CLAIMS = [{"says": "It balances", "source": "A test", "of": "ppo", "measure": "return", "above": 1}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seeds": "0-7"}, "seed 7 is in tuning_seeds"),
        ({"max_seeds": 8, "claims": CLAIMS}, "seed 7 is in tuning_seeds"),
        ({"trials": 0}, "trials: should be greater than or equal to 1"),
        ({"tuning_seed": 1}, "the nearest is 'tuning_seeds'"),
        ({"trials": 1000, "tuning_seeds": "10-99"}, "has 180,000 runs; the limit is 100,000"),
        ({"methods": ["ppo"]}, "nothing to tune"),
        ({"claims": [CLAIMS[0] | {"of": "a2c"}]}, "claim 'It balances'"),
        (with_ranges(lr=RATES), "pgbench calls it 'learning_rate'"),
        (with_ranges(gamma={"low": 0.9, "high": 2}), "gamma: should be less than or equal to 1"),
        (with_ranges(gamma={"low": 1, "high": 0.9}), "ranges: gamma: low 1 is not below high"),
        (with_ranges(gamma={"low": 0, "high": 1, "log": True}), "needs a low above 0"),
        (with_ranges(gamma=0.9), "or a list of choices, not 0.9"),
        (with_ranges(activation=["tanh", "swish"]), "not 'swish'"),
        (with_ranges(hidden={"low": 4, "high": 8}), "hidden is not a number"),
        (with_ranges({"gamma": 1}, gamma=[0.9]), "under both settings and ranges"),
        (with_ranges({"epsilon": [0.1, 0.2]}, gamma=[0.9]), "epsilon: list the values"),
    ],
)
def test_invalid_file_is_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        Tuning(DOCUMENT | keys)


def test_documented_file_is_valid_and_only_for_tune(tmp_path):
    page = (Path(__file__).parents[1] / "docs/tuning.md").read_text()
    (tmp_path / "mine.yaml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.S)[0])
    assert read_tuning(tmp_path / "mine.yaml").run_count == 2 * 20 * 3
    with pytest.raises(InputError, match="run it with python -m pgbench tune"):
        read_experiment(tmp_path / "mine.yaml")
