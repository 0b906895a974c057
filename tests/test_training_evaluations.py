"""`evaluation_interval`: its results, its independence from training, and its use in reports."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pgbench
from helpers import interrupt_training, make_run, train_runs
from pgbench.errors import InputError
from pgbench.experiments import published, publishing
from pgbench.experiments.schema import parse_experiment
from pgbench.experiments.summaries import assemble_summary, make_summary_spec
from pgbench.reporting import curves, final_returns, verdicts
from pgbench.reporting.results import Results
from pgbench.reporting.summary_file import read_summary
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.identity import get_revision_hash
from pgbench.runs.loading import read_table
from pgbench.runs.migration import migrate_record
from pgbench.runs.store import RunDirectory
from pgbench.runs.summary import compute_evaluation_curve, summarize_run
from pgbench.tracking.pull import save_summary
from pgbench.training import evaluations
from pgbench.utils import files

EVALUATED = {"evaluation_interval": 100, "evaluation_episodes": 3}
EXPERIMENT = {
    "tasks": ["CartPole-v1"],
    "seeds": "0-1",
    "steps": 256,
    "settings": {"horizon": 64, "epochs": 1, **EVALUATED},
    "methods": ["ppo"],
    "claims": [
        {"says": "It balances", "source": "A test", "of": "ppo", "measure": "return", "above": 1}
    ],
}


def read_evaluations(stored):
    return read_table(stored.path, "evaluations", stored.manifest)


@pytest.mark.parametrize(
    ("algorithm", "task", "overrides"),
    [
        ("ppo", "CartPole-v1", {"actors": 2}),
        ("trpo", "InvertedPendulum-v5", {}),
        ("reinforce", "CartPole-v1", {"episodes_per_update": 3}),
        ("cem", "CartPole-v1", {"horizon": 1}),
        ("ppo", "FrozenLake-v1", {}),
    ],
)
def test_evaluating_does_not_change_training(algorithm, task, overrides, tmp_path):
    (plain,) = train_runs(tmp_path, make_run(algorithm, task, steps=256, **overrides))
    run = make_run(algorithm, task, steps=256, **overrides, **EVALUATED)
    (evaluated,) = train_runs(tmp_path, run)
    evaluated.assert_identical(plain)
    assert read_evaluations(evaluated)["step"].nunique() >= 3
    assert not (plain.path / "evaluations.parquet").exists()


def test_results_are_the_same_in_a_pack_and_across_a_checkpoint(tmp_path, monkeypatch):
    run, plain = make_run(steps=384, **EVALUATED), make_run(steps=384)
    (alone,) = train_runs(tmp_path / "alone", run)
    pack = [make_run(seed=1, steps=384, evaluation_interval=64), plain, run]
    interrupt_training(pack, tmp_path, monkeypatch)
    assert RunDirectory(tmp_path, run).load_checkpoint()["log"]["evaluations"]["step"].size == 6
    _, resumed_plain, resumed = train_runs(tmp_path, *pack)
    resumed.assert_identical(alone)
    resumed_plain.assert_identical(alone)
    assert read_evaluations(resumed).equals(read_evaluations(alone))


@pytest.mark.parametrize("task", ["CartPole-v1", "Hopper-v5", "FrozenLake-v1"])
def test_last_evaluation_matches_the_stored_policy_in_gymnasium(task, tmp_path):
    (stored,) = train_runs(tmp_path, make_run(task=task, seed=5, steps=300, **EVALUATED))
    table = pgbench.load_evaluations(tmp_path)
    # Updates end at multiples of 64 steps. The evaluations follow 0, 100, 200 and 300.
    assert table["step"].tolist() == np.repeat([0, 128, 256, 320], 3).tolist()
    assert table["update"].unique().tolist() == [0, 2, 4, 5]
    assert table["training_episodes"].iloc[-1] == len(stored.episodes)
    expected = pgbench.evaluate(stored.path, episodes=3, deterministic=True, seed=5)
    np.testing.assert_allclose(table.tail(3)[expected.columns], expected, rtol=1e-4)


def test_episode_without_a_time_limit_is_truncated(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluations, "DEFAULT_EPISODE_LIMIT", 20)
    # A policy that is nearly certain to move up never reaches the cliff or the goal.
    probabilities = [0.97, 0.01, 0.01, 0.01]
    run = make_run(task="CliffWalking-v1", initial_probabilities=probabilities, **EVALUATED)
    (stored,) = train_runs(tmp_path, run)
    assert set(read_evaluations(stored)["episode_return"]) == {-20}
    assert evaluations.get_episode_limit("CartPole-v1") == 500
    assert evaluations.get_episode_limit("CartPole-v1(max_episode_steps=700)") == 700


def test_error_in_an_evaluation_fails_only_its_run(tmp_path, monkeypatch):
    make_vector_env = evaluations.tasks.make_vector_env

    def make_failing_env(task, env_count, handling):
        envs = make_vector_env(task, env_count, handling)
        if env_count == 3:
            envs.get_error = lambda env_index: OSError("no license")
        return envs

    monkeypatch.setattr(evaluations.tasks, "make_vector_env", make_failing_env)
    failed, finished = train_runs(tmp_path, make_run(**EVALUATED), make_run())
    assert finished.manifest["status"] == "finished"
    assert failed.manifest["status"] == "failed"
    assert failed.manifest["cause"].startswith("in an evaluation: OSError")
    assert summarize_run(failed.path)["evaluation"]["final_score"] is None


def test_curve_interpolates_between_evaluations_and_ends_at_the_last():
    positions, returns = np.array([0, 0, 2, 2, 5, 5]), np.array([-1.0, 1, 10, 30, 40, 60])
    assert compute_evaluation_curve(positions, returns, end=4) == [10, 20, 35, 50]


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    train_runs(root, *(run for _, run in parse_experiment(EXPERIMENT).runs))
    return root


def summarize_experiment(root, **keys):
    experiment = parse_experiment(EXPERIMENT | keys).check_consistency()
    paths = [RunDirectory(Path(), run).path.as_posix() for _, run in experiment.runs]
    return migrate_record(assemble_summary(root, make_summary_spec("mine", experiment, paths, [])))


def get_mean_returns(table, step=0):
    return table[table["step"] >= step].groupby("seed")["episode_return"].mean().tolist()


def test_experiment_chooses_its_returns_and_captions_name_them(results_directory):
    table = pgbench.load_evaluations(results_directory)
    results = Results.from_record(summarize_experiment(results_directory, returns="evaluation"))
    assert results.scores.tolist() == pytest.approx(get_mean_returns(table, step=256))
    last_values = curves.build_data(results).groupby("seed").last().iloc[:, -1]
    assert last_values.tolist() == pytest.approx(results.scores.tolist(), rel=1e-4)
    assert "deterministic evaluation episodes" in final_returns.build_table(results).caption
    assert "evaluation returns" in verdicts.build_table(results).caption

    summary = summarize_experiment(results_directory, returns="evaluation", final_episodes=6)
    expected = get_mean_returns(table, step=128)
    assert [run["final_score"] for run in summary["runs"]] == pytest.approx(expected)

    results = Results.from_record(summarize_experiment(results_directory, final_episodes=1000))
    expected = get_mean_returns(pgbench.load_episodes(results_directory))
    assert results.scores.tolist() == pytest.approx(expected)
    assert "training returns" in verdicts.build_table(results).caption


def test_evaluation_returns_survive_publish_and_pull(results_directory, tmp_path, monkeypatch):
    experiment = parse_experiment(EXPERIMENT | {"returns": "evaluation"})
    shutil.copytree(results_directory / "runs", tmp_path / "runs")
    for path in tmp_path.glob("runs/**/manifest.json"):
        verified = {"commit": "abc", "code": get_revision_hash(1), "revision": 1}
        path.write_text(json.dumps(json.loads(path.read_text()) | verified))
    (tmp_path / ".git").mkdir()
    monkeypatch.setattr(publishing, "PACKAGE_DIRECTORY", tmp_path / "pgbench")
    monkeypatch.setattr(published, "PUBLISHED_DIRECTORY", tmp_path / "published")
    for module in (published, publishing):
        monkeypatch.setattr(module, "list_builtin_experiments", lambda: ["evaluated"])
        monkeypatch.setattr(module, "load_builtin_experiment", lambda name: experiment)
    publishing.publish_results(tmp_path, replace=False)
    (tmp_path / "download").write_bytes(files.encode_json(published.build_summary("evaluated")))
    pulled = Results.from_record(read_summary(save_summary(tmp_path / "download", "x", tmp_path)))

    local = Results.from_record(summarize_experiment(results_directory, returns="evaluation"))
    assert pulled.score_window == local.score_window
    columns = ["final_score", "curves", "evaluation"]
    pd.testing.assert_frame_equal(pulled.runs[columns], local.runs[columns])


def test_baselines_are_evaluated_too_and_do_not_pass_on_their_training_window():
    baselines = {"experiment": "classic_control", "methods": ["ppo"]}
    document = {"baselines": baselines, "methods": ["a2c"], "settings": EVALUATED}
    experiment = parse_experiment(document | {"returns": "evaluation"})
    assert {run.settings.evaluation_interval for _, run in experiment.runs} == {100}
    assert experiment.score_window == (None, None, "evaluation")
    assert parse_experiment(document).runs[0][1].settings.evaluation_interval is None


def test_invalid_input_names_its_cause():
    with pytest.raises(InputError, match="returns: evaluation needs the setting evaluation_int"):
        parse_experiment(EXPERIMENT | {"returns": "evaluation", "settings": {}}).check_consistency()
    with pytest.raises(InputError, match="no effect without evaluation_interval"):
        make_run(evaluation_episodes=5)
    with pytest.raises(InputError, match="lack NormalizeObservation's statistics"):
        settings = make_run(**EVALUATED).settings
        check_compatibility("ppo", "CartPole-v1 | NormalizeObservation", settings)
    with pytest.raises(InputError, match="has the setting evaluation_interval"):
        pgbench.load_evaluations(Path(__file__).parent / "format_1")


@pytest.mark.parametrize("task", ["InvertedPendulum-v5", "InvertedPendulum-v5(width=64)"])
def test_an_evaluation_episode_ends_before_an_unstable_step(task, tmp_path, monkeypatch):
    step_numbers = itertools.count(1)

    def select_actions(*_):
        actions = torch.zeros(3, 1)
        if next(step_numbers) == 5:
            actions[1] = torch.nan
        return actions

    monkeypatch.setattr(evaluations, "_select_actions", select_actions)
    (stored,) = train_runs(tmp_path, make_run(task=task, steps=128, **EVALUATED))
    first = read_evaluations(stored).query("step == 0")
    assert stored.manifest["status"] == "finished"
    assert first.iloc[1][["episode_return", "episode_length"]].tolist() == [4, 4]
    assert (first["episode_length"].iloc[[0, 2]] > 5).all()
