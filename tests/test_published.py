"""The published data, and the commands that write, reuse and validate it."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

from helpers import make_results
from pgbench import InputError, report
from pgbench.experiments import published, publishing
from pgbench.experiments.looks import LookSchedule
from pgbench.experiments.schema import (
    list_builtin_experiments,
    load_builtin_experiment,
    read_experiment,
)
from pgbench.pipeline.planner import JobPlanner, LaunchSettings
from pgbench.pipeline.summary_job import write_summary
from pgbench.reporting import costs, published_comparison, results_page
from pgbench.reporting.measures import compute_measure
from pgbench.runs.store import RunDirectory
from pgbench.training.packs import train_pack
from pgbench.utils import files
from pgbench.utils.hashing import compute_digest

SMALL_EXPERIMENT = "lecture_rock_paper_scissors"


def test_results_page_matches_the_published_data():
    page = results_page.PAGE_PATH.read_text()
    blocks = {name.split()[0] for _, name, _ in results_page.BLOCK_PATTERN.findall(page)}
    assert blocks == set(results_page.BLOCK_FORMATTERS)
    assert results_page.render_page(page) == page, "run make publish"


def test_costs_exclude_the_seeds_of_later_looks():
    results = results_page.load_published_results()["lecture_algorithms"]
    runs = results.runs[results.runs["label"] == "reinforce"]
    first_runs = runs[runs["seed"] < 10]
    assert len(runs) > len(first_runs)
    expected = compute_measure(results, "ms per update")[first_runs.index].mean()
    data = costs.build_table(results).data.set_index("method")
    assert data.loc["reinforce", "ms per update"] == pytest.approx(expected)


def test_published_data_is_under_8_mb_and_belongs_to_current_experiments():
    assert sum(path.stat().st_size for path in published.PUBLISHED_DIRECTORY.iterdir()) < 8e6
    assert {
        path.name.partition(".")[0] for path in published.PUBLISHED_DIRECTORY.glob("*.xz")
    } <= set(list_builtin_experiments())
    for name in list_builtin_experiments():
        experiment = load_builtin_experiment(name)
        runs = *experiment.runs, *LookSchedule(experiment).possible_runs
        specs = [*(run for _, run in runs), *experiment.measurements]
        assert set(published.read_records(name)) <= {compute_digest(spec.key) for spec in specs}, (
            name
        )


def test_task_with_a_missing_run_is_excluded_and_listed(monkeypatch):
    name = "classic_control"
    records = dict(published.read_records(name))
    del records[compute_digest(load_builtin_experiment(name).runs[-1][1].key)]
    monkeypatch.setattr(published, "read_records", lambda _: records)
    summary = published.build_summary(name)
    assert summary["lacking"] == ["Pendulum-v1"]
    assert summary["title"].endswith(", on 3 of 4 tasks")
    assert Counter(run["task"] for run in summary["runs"]) == dict.fromkeys(summary["tasks"], 70)


def test_incomplete_experiment_has_no_claims():
    assert (
        load_builtin_experiment("ppo_objectives")
        .exclude_tasks(["Hopper-v5"])
        .describe_for_summary("x")["claims"]
        == []
    )


def make_planner(experiment, root, reuse, name="custom"):
    planner = JobPlanner(root, {name: experiment}, None, LaunchSettings("x", 2, "disabled", reuse))
    planner.add_experiments([name])
    return planner


def test_only_significant_differences_from_published_returns_are_marked():
    results = make_results({("a", "X"): [1, 2, 3], ("b", "X"): [11, 12, 13]})
    results.runs["published_score"] = [1, 2, 3] * 2
    table = published_comparison.build_table(results)
    assert table.cells["X"].tolist() == ["2.00 (2.00)", "12.0 (2.00) *"]
    assert "3 of 6 runs" in table.caption


def test_published_runs_are_reused_only_on_request(tmp_path):
    experiment = load_builtin_experiment(SMALL_EXPERIMENT)
    assert len(make_planner(experiment, tmp_path, False, SMALL_EXPERIMENT).training_job_names) == 10
    planner = make_planner(experiment, tmp_path, True, SMALL_EXPERIMENT)
    assert not (planner.training_jobs or planner.measurement_jobs)
    assert list(planner.summary_jobs) == [SMALL_EXPERIMENT]


def test_baselines_are_trained_only_where_they_are_not_published(tmp_path):
    (tmp_path / "custom.yaml").write_text(
        "baselines: {experiment: lecture_algorithms, methods: all-actions}\n"
        "seeds: 9-10\nmethods: ppo"
    )
    assert make_planner(
        read_experiment(tmp_path / "custom.yaml"), tmp_path, False
    ).format_run_list().splitlines()[1:] == [
        "  published  all-actions: seed 9 on CartPole-v1",
        "  to train   all-actions: seed 10 on CartPole-v1",
        "  to train   ppo: seeds 9-10 on CartPole-v1",
    ]


@pytest.fixture(scope="module")
def local_results(tmp_path_factory):
    """Return a results directory with a locally trained seed 0 of a published experiment."""
    root = tmp_path_factory.mktemp("local_results")
    train_pack([load_builtin_experiment("lecture_gradient_theorem").runs[0][1]], root)
    return root


def test_local_results_are_compared_with_published_results_and_never_overwritten(local_results):
    name = "lecture_gradient_theorem"
    make_planner(load_builtin_experiment(name), local_results, True, name).write_jobs()
    write_summary(local_results / f"summaries/{name}.json", "x")
    page = report(local_results).read_text()
    assert "come from local and published runs (commit " in page
    table = pd.read_csv(local_results / f"tables/{name}/beside_published.csv")
    assert table["seeds"].item() == 1
    assert table["published"].item() == published.build_summary(name)["runs"][0]["final_score"]

    original_summary = (local_results / f"summaries/{name}.json").read_bytes()
    planner = JobPlanner(local_results, {}, None, LaunchSettings("y", 2, "disabled", False))
    planner.add_published_summaries()
    assert name not in planner.summary_jobs
    planner.write_jobs()
    write_summary(local_results / f"summaries/{SMALL_EXPERIMENT}.json", "y")
    assert (local_results / f"summaries/{name}.json").read_bytes() == original_summary
    assert all(
        "published" in run
        for run in files.read_json(local_results / f"summaries/{SMALL_EXPERIMENT}.json")["runs"]
    )


@pytest.fixture
def _use_empty_published_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(published, "PUBLISHED_DIRECTORY", tmp_path / "published")
    monkeypatch.setattr(publishing, "PACKAGE_DIRECTORY", tmp_path / "pgbench")
    (tmp_path / ".git").mkdir()
    published.read_records.cache_clear()
    yield
    published.read_records.cache_clear()


@pytest.mark.usefixtures("_use_empty_published_directory")
@pytest.mark.parametrize(
    ("run_fields", "measurement_fields", "expected_kinds"),
    [
        ({}, {}, ["run", "gradient_theorem"]),
        ({}, {"commit": "abc-dirty"}, ["run"]),
        ({"commit": "abc-dirty"}, {}, ["gradient_theorem"]),
        ({"commit": None}, {"commit": None}, []),
        ({"commit": ""}, {"commit": ""}, []),
        ({"commit": "abc-dirty; def"}, {"commit": None}, []),
        ({"code": "a local edit"}, {"commit": None}, []),
        ({"revision": 0}, {"revision": 0}, []),
    ],
)
def test_only_results_from_a_clean_commit_of_the_current_code_are_published(
    run_fields, measurement_fields, expected_kinds, local_results, tmp_path
):
    name, clean_commit = "lecture_gradient_theorem", {"commit": "abc"}
    shutil.copytree(local_results / "runs", tmp_path / "runs")
    manifest_path = RunDirectory(tmp_path, load_builtin_experiment(name).runs[0][1]).manifest
    manifest_path.write_text(
        json.dumps(json.loads(manifest_path.read_text()) | clean_commit | run_fields)
    )
    (measurement,) = load_builtin_experiment(name).measurements
    record = measurement.key | {"rows": []} | clean_commit | measurement_fields
    files.write_atomically(
        tmp_path / f"measurements/{measurement.name}.json", files.encode_json(record)
    )

    published.write_records(
        name, [{"kind": "retired", "runs": measurement.key["runs"], "repeats": 2, "rows": []}]
    )
    publishing.publish_results(tmp_path, replace=False)
    assert "retired" in [entry.get("kind") for entry in published.read_records(name).values()]
    publishing.publish_results(tmp_path, replace=True)
    assert [
        entry.get("kind", "run") for entry in published.read_records(name).values()
    ] == expected_kinds
    assert published.build_summary(name) is None


def test_an_experiment_with_only_baselines_trains_nothing(tmp_path):
    path = tmp_path / "custom.yaml"
    path.write_text("baselines: {experiment: classic_control, methods: [ppo, trpo]}")
    planner = make_planner(read_experiment(path), tmp_path, False, "custom")
    assert not (planner.training_jobs or planner.measurement_jobs)
    planner.write_jobs()
    write_summary(tmp_path / "summaries/custom.json", "x")
    summary = files.read_json(tmp_path / "summaries/custom.json")
    assert [method["label"] for method in summary["methods"]] == ["ppo", "trpo"]
    assert len(summary["runs"]) == 80
    for text, message in (
        ("baselines: classic_control\nsettings: {gamma: 0.5}", "only baselines"),
        ("tasks: CartPole-v1\nseeds: 0\nsteps: 9", "give methods, baselines or both"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_experiment(path)
