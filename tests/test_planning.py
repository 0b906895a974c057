"""Job planning and experiment validation, without Snakemake."""

import os
import socket
import subprocess
import sys

import pytest

from pgbench import InputError
from pgbench.experiments import outputs
from pgbench.experiments.schema import read_experiment
from pgbench.measurements import MEASUREMENT_KINDS
from pgbench.pipeline.code_inputs import list_output_code
from pgbench.pipeline.launch import LaunchDirectory, make_launch_id
from pgbench.pipeline.name_conflicts import back_up_foreign_summary, choose_experiment_name
from pgbench.pipeline.planner import JobPlanner, LaunchSettings
from pgbench.pipeline.summary_job import write_summary
from pgbench.reporting.rendering import load_renderer
from pgbench.runs.requests import record_request
from pgbench.utils import files

HEADER = "tasks: CartPole-v1\nseeds: 0\nsteps: 64\n"
LOCAL_SUMMARY = files.encode_json({"runs": [{"status": "finished"}]})


def parse_experiment(directory, text):
    (directory / "mine.yaml").write_text(text)
    return read_experiment(directory / "mine.yaml")


def test_the_registry_declares_what_each_script_defines():
    assert set(MEASUREMENT_KINDS) <= set(outputs.OUTPUT_NAMES)
    for name, output in outputs.OUTPUTS.items():
        renderer = load_renderer(name)
        functions = {outputs.FIGURE: "build_figure", outputs.TABLE: "build_table"}
        assert output.kinds == tuple(
            kind for kind in functions if hasattr(renderer, functions[kind])
        )


def test_an_output_depends_on_the_scripts_that_it_imports_and_on_no_algorithm():
    def list_dependents(file_name):
        return {
            name
            for name in outputs.OUTPUTS
            if file_name in [path.name for path in list_output_code(name)]
        }

    assert list_dependents("curves.py") == {"curves", "family_curves", "short_corridor"}
    assert list_dependents("ppo_figure2.py") == {"first_update"}
    assert list_dependents("style.py") == set(outputs.OUTPUTS)
    assert not list_dependents("trpo.py")


def test_a_published_summary_never_replaces_one_that_appeared_after_planning(tmp_path):
    planner = JobPlanner(tmp_path, {}, None, LaunchSettings("launch", 1, "disabled", False))
    planner.add_published_summaries()
    planner.write_jobs()
    path = tmp_path / "summaries/algorithms.json"
    files.write_atomically(path, LOCAL_SUMMARY)
    write_summary(path, "launch")
    assert path.read_bytes() == LOCAL_SUMMARY

    planner.summary_jobs.clear()
    planner.add_published_summaries()
    assert "algorithms" not in planner.summary_jobs
    assert "classic_control" in planner.summary_jobs


def test_only_provably_dead_launches_are_removed(tmp_path):
    exited_process = subprocess.Popen([sys.executable, "-c", ""])
    exited_process.wait()
    host, dead_pid = files.slugify(socket.gethostname()), exited_process.pid
    owners = {
        "dead": f"{host}-{dead_pid}",
        "other host": f"other-{host}-{dead_pid}",
        "alive without a lock": f"{host}-{os.getppid()}",
        "locked in a container": f"{host}-{dead_pid}",
    }
    launches = {
        case: LaunchDirectory(tmp_path, f"20270101T00000{index}-{owner}")
        for index, (case, owner) in enumerate(owners.items())
    }
    for launch in launches.values():
        launch.write_job("train", "job", {})
    with launches["locked in a container"].lock:
        LaunchDirectory(tmp_path, make_launch_id()).acquire()
    assert [case for case, launch in launches.items() if not launch.path.exists()] == ["dead"]


def test_each_experiment_file_keeps_the_name_that_it_was_first_given(tmp_path):
    root = tmp_path / "results"
    paths = [tmp_path / directory / "mine.yaml" for directory in "abc"]
    for path, expected in zip(paths, ["mine", "mine-2", "mine-3"], strict=True):
        files.write_atomically(path, b"")
        assert choose_experiment_name(root, path) == expected
        record_request(root, expected, expected, [], path)
    paths[0].rename(moved_path := tmp_path / "mine.yaml")
    assert choose_experiment_name(root, paths[1]) == "mine-2"
    assert choose_experiment_name(root, moved_path) == "mine"


def test_a_summary_from_another_file_is_backed_up(tmp_path):
    files.write_atomically(tmp_path / "summaries/mine.json", LOCAL_SUMMARY)
    record_request(tmp_path, "mine", "mine", [], tmp_path / "a/mine.yaml")
    back_up_foreign_summary(tmp_path, "mine", tmp_path / "a/mine.yaml")
    assert not (tmp_path / "summaries/replaced").exists()
    back_up_foreign_summary(tmp_path, "mine", tmp_path / "b/mine.yaml")
    assert [path.read_bytes() for path in tmp_path.glob("summaries/replaced/*")] == [LOCAL_SUMMARY]


def test_first_update_requires_an_objective_with_epsilon(tmp_path, monkeypatch):
    (tmp_path / "clip_objectives.py").write_text(
        "def plain(step): ...\ndef clipped(step, epsilon=0.2): ...\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    text = HEADER + "methods: ppo\nshow: first_update\nsettings: {objective: 'clip_objectives:%s'}"
    assert parse_experiment(tmp_path, text % "clipped").measurements
    with pytest.raises(InputError, match=r"argument epsilon, which clip_objectives:plain lacks"):
        parse_experiment(tmp_path, text % "plain")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (HEADER + "methods: []", "methods"),
        ("tasks: []\nseeds: 0\nsteps: 64\nmethods: ppo", "tasks"),
        ("tasks: CartPole-v1\nseeds: []\nsteps: 64\nmethods: ppo", "seeds"),
        (HEADER + "methods: ppo\nbaselines: {experiment: algorithms, methods: []}", "methods"),
        (HEADER + "methods: ppo\nclaims: [{says: a, source: b, of: [], above: 1}]", "claims.0.of"),
        (HEADER + "methods: ppo\nclaims: [{says: a, source: b, of: ppo, above: []}]", "0.above"),
    ],
)
def test_an_empty_list_is_rejected_in_a_sentence(text, key, tmp_path):
    with pytest.raises(InputError, match=f"{key}: the list is empty; give at least one value$"):
        parse_experiment(tmp_path, text)
