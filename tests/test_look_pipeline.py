"""Run an experiment with `max_seeds` through the workflow, and publish it."""

import json
import os
import shutil
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

from fake_wandb_server import FakeWandbServer
from helpers import run_cli
from pgbench.experiments import published, publishing
from pgbench.experiments.schema import read_experiment
from pgbench.pipeline.planner import JobPlanner, LaunchSettings
from pgbench.reporting import verdicts
from pgbench.reporting.results import Results
from pgbench.runs.identity import get_code_hash
from pgbench.runs.migration import migrate_record
from pgbench.tracking.pull import save_summary

# All episodes end before the first update, so the methods tie at every look.
EXPERIMENT = """\
tasks: CartPole-v1
seeds: 0-1
max_seeds: 6
steps: 64
settings: {horizon: 64, epochs: 1}
normalised_scores: true
random_episodes: 2
show: []
methods:
  - {algorithm: ppo, label: a}
  - {algorithm: ppo, label: b, settings: {epsilon: 0.3}}
  - {algorithm: ppo, label: c, settings: {epsilon: 0.1}}
claims:
  - {says: Tie, source: Test, measure: return, of: a, above: b}
  - {says: Clear, source: Test, measure: return, of: [a, c], below: 100000}
"""
RUN_EXPERIMENT = "run", "mine.yaml", "--cores", 1
EXPECTED_SEED_COUNTS = {"a": 6, "b": 6, "c": 2}
EXPECTED_VERDICTS = [["inconclusive", 6], ["replicates", 2]]


def read_summary(directory):
    return json.loads((directory / "results/summaries/mine.json").read_bytes())


def list_verdicts(summary):
    data = verdicts.build_table(Results.from_record(migrate_record(summary))).data
    return data[["verdict", "seeds"]].to_numpy().tolist()


def plan_experiment(project, root, reuse_published=False):
    experiments = {"mine": read_experiment(project / "mine.yaml")}
    planner = JobPlanner(
        root, experiments, None, LaunchSettings("x", 1, "disabled", reuse_published)
    )
    planner.add_experiments(["mine"])
    return planner


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("looks")
    (directory / "mine.yaml").write_text(EXPERIMENT)
    run_cli(*RUN_EXPERIMENT, cwd=directory)
    return directory


def test_one_command_adds_seeds_only_for_open_claims(project):
    assert Counter(run["label"] for run in read_summary(project)["runs"]) == EXPECTED_SEED_COUNTS
    table = pd.read_csv(project / "results/tables/mine/verdicts.csv")
    assert table[["verdict", "seeds"]].to_numpy().tolist() == EXPECTED_VERDICTS
    assert "replicates (2 seeds)" in (project / "results/report.html").read_text()
    assert len(list(project.glob("results/runs/**/manifest.json"))) == 14
    assert len(list(project.glob("results/runs/**/.mirrored-*"))) == 14
    assert len(json.loads((project / "results/requests/mine.json").read_bytes())["runs"]) == 14


def test_a_second_command_does_nothing(project):
    process = run_cli(*RUN_EXPERIMENT, cwd=project)
    assert "Nothing to be done" in process.stdout + process.stderr


def test_the_estimate_has_the_least_and_the_most_runs(project, tmp_path):
    estimate = plan_experiment(project, tmp_path).format_time_estimate()
    assert "To train at least: 6 runs, 384 steps" in estimate
    assert "To train at most: 18 runs, 1,152 steps" in estimate


def test_a_command_resumes_within_a_look(project, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("wandb"))
    for run_directory in list(tmp_path.glob("results/runs/*/*/seed[3-5]-*")):
        shutil.rmtree(run_directory)
    estimate = plan_experiment(tmp_path, tmp_path / "results").format_time_estimate()
    assert "1 open claim for the look at 4 seeds" in estimate
    assert "at least: 2 runs" in estimate
    assert "at most: 6 runs" in estimate

    target = "results/summaries/mine.json"
    run_cli("run", target, "--config", "experiment=mine.yaml", "wandb=disabled", cwd=tmp_path)
    actual, expected = (
        [(run["identity"], run["final_score"]) for run in read_summary(directory)["runs"]]
        for directory in (tmp_path, project)
    )
    assert actual == expected
    assert len(list(tmp_path.glob("results/runs/**/manifest.json"))) == 14


def test_an_online_command_uploads_the_runs_of_every_look(tmp_path):
    (tmp_path / "mine.yaml").write_text(EXPERIMENT.replace("max_seeds: 6", "max_seeds: 3"))
    environment = {key: os.environ[key] for key in os.environ if not key.startswith("WANDB_")}
    environment |= {f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "CACHE", "DATA")}
    with closing(FakeWandbServer()) as server:
        environment |= server.environment
        run_cli(*RUN_EXPERIMENT, "--config", "wandb=online", cwd=tmp_path, env=environment)
        seeds = Counter(server.get_config(run_id).get("seed") for run_id in server.runs)
    assert seeds == {0: 3, 1: 3, 2: 2, None: 1}  # The report has no seed.
    assert not server.proxied_requests


def test_a_pulled_summary_gives_the_same_verdicts(project, tmp_path):
    save_summary(project / "results/summaries/mine.json", "mine", tmp_path / "results")
    assert list_verdicts(read_summary(tmp_path)) == EXPECTED_VERDICTS


@pytest.fixture
def builtin_experiment(project, tmp_path, monkeypatch):
    """Make the experiment the only built-in one, published in `tmp_path` from any code."""
    path = project / "mine.yaml"
    for module in (published, publishing):
        monkeypatch.setattr(module, "list_builtin_experiments", lambda: {"mine": path})
        monkeypatch.setattr(module, "load_builtin_experiment", lambda _: read_experiment(path))
    monkeypatch.setattr(published, "PUBLISHED_DIRECTORY", tmp_path / "published")
    monkeypatch.setattr(publishing, "is_clean_commit", lambda _: True)
    monkeypatch.setattr(publishing, "get_revision_hash", lambda _: get_code_hash("ppo"))
    monkeypatch.setattr(published, "is_source_verified", lambda _: True)
    published.read_records.cache_clear()
    yield
    published.read_records.cache_clear()


@pytest.mark.usefixtures("builtin_experiment")
def test_published_looks_give_the_same_verdicts_and_are_reused(project, tmp_path):
    partial_root = shutil.copytree(project / "results/runs", tmp_path / "partial/runs").parent
    shutil.copytree(project / "results/measurements", partial_root / "measurements")
    shutil.rmtree(next(partial_root.glob("runs/*/*/seed5-*")))
    publishing.publish_results(partial_root, replace=False)
    assert list_verdicts(published.build_summary("mine"))[0] == ["inconclusive so far", 4]
    planner = plan_experiment(project, tmp_path / "empty", reuse_published=True)
    assert "To train: 1 run," in planner.format_time_estimate()

    publishing.publish_results(project / "results", replace=False)
    summary = published.build_summary("mine")
    assert Counter(run["label"] for run in summary["runs"]) == EXPECTED_SEED_COUNTS
    assert list_verdicts(summary) == EXPECTED_VERDICTS
    planner = plan_experiment(project, tmp_path / "empty", reuse_published=True)
    assert planner.format_time_estimate() == "There is nothing to train."
    assert len(planner.run_sources["mine"]) == 14
