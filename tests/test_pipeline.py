"""Run the workflow's real commands in temporary directories."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import toy_tasks
from helpers import make_run, run_cli, start_cli, train_runs, try_cli
from pgbench import load_episodes, report
from pgbench.utils.paths import WORKFLOW_DIRECTORY

EXPERIMENT = """\
title: <b>Mine</b>
tasks: CartPole-v1
seeds: 0-2
steps: 128
settings: {horizon: 64}
show: [curves, final_returns]
methods: [{algorithm: ppo, label: first}]
"""
NO_WANDB = "--config", "wandb=disabled"
RUN_EXPERIMENT = "run", "mine.yaml", *NO_WANDB
NOTHING_TO_DO = "Nothing to be done"
CURVES = "results/figures/mine/curves.png"
TABLE = "results/tables/mine/final_returns.md"
PAGE = "results/report.html"
RESULT_FILE_PATTERN = re.compile(r"(manifest\.json|summaries/mine\.json|\.png|\.md|\.html)$")


def run_wandb_leet(*arguments):
    """Return the output of W&B's reader of offline runs."""
    command = [sys.executable, "-m", "wandb", "leet", *arguments]
    return subprocess.check_output(command, env=os.environ | {"WANDB_ERROR_REPORTING": "false"})


def read_mtimes(directory, pattern="**/manifest.json"):
    return {
        path.relative_to(directory).as_posix(): path.stat().st_mtime_ns
        for path in directory.glob(pattern)
    }


def list_rewritten_files(directory, *arguments):
    """Run a command, and return the manifests, summaries and outputs that it wrote."""
    before = read_mtimes(directory, "results/**/*.*")
    run_cli(*arguments, cwd=directory)
    return {
        path
        for path, mtime in read_mtimes(directory, "results/**/*.*").items()
        if before.get(path) != mtime and RESULT_FILE_PATTERN.search(path)
    }


@pytest.fixture(scope="module")
def finished_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    (directory / "mine.yaml").write_text(EXPERIMENT)
    run_cli(*RUN_EXPERIMENT, "--cores", 1, cwd=directory)
    return directory


@pytest.fixture
def project(finished_template, tmp_path):
    """Return a directory with the finished experiment. Its first command redraws the outputs."""
    return shutil.copytree(finished_template, tmp_path / "project")


@pytest.fixture
def source_copy(tmp_path, monkeypatch):
    """Return an editable copy of the source tree, which child processes import."""
    copy = tmp_path / "source"
    for name in ("pgbench", "analysis", "experiments", "profiles"):
        shutil.copytree(WORKFLOW_DIRECTORY / name, copy / name)
    shutil.copy(WORKFLOW_DIRECTORY / "Snakefile", copy)
    monkeypatch.setenv("PYTHONPATH", str(copy), prepend=os.pathsep)
    return copy


def test_only_a_deleted_output_is_rebuilt_and_each_job_has_a_log(finished_template):
    forced = run_cli(*RUN_EXPERIMENT, "--forcerun", "train", cwd=finished_template).stderr
    assert NOTHING_TO_DO in forced
    assert "finished runs and measurements are not repeated" in forced
    assert not list_rewritten_files(finished_template, "report")
    (finished_template / TABLE).unlink()
    assert list_rewritten_files(finished_template, *RUN_EXPERIMENT) == {TABLE, PAGE}

    logs = finished_template / "results/logs"
    (training_log,) = logs.glob("train/*/*.log")
    assert training_log.read_text().count("Training ppo on CartPole-v1") == 3
    for name in ("summarize/mine", "plot/mine/curves", "tabulate/mine/final_returns", "report"):
        assert "Wrote results/" in (logs / f"{name}.log").read_text()


def test_summary_and_dag_list_the_real_outputs(finished_template):
    lines = run_cli(*RUN_EXPERIMENT, "--summary", cwd=finished_template).stdout.splitlines()
    rows = {line.split("\t")[0]: line.split("\t")[2:] for line in lines}
    assert rows[CURVES] == ["plot", "results/logs/plot/mine/curves.log", "ok", "no update"]
    assert {TABLE, PAGE, "results/summaries/mine.json"} <= rows.keys()
    graph = run_cli(*RUN_EXPERIMENT, "--dag", cwd=finished_template).stdout
    assert graph.startswith("digraph")
    assert all(f'"{rule}' in graph for rule in ("summarize", "plot", "tabulate", "report"))


def test_editing_a_script_redraws_only_its_outputs(project, source_copy):
    run_cli(*RUN_EXPERIMENT, cwd=project)
    script = source_copy / "pgbench/reporting/curves.py"
    original_code, original_image = script.read_text(), (project / CURVES).read_bytes()

    script.write_text(original_code + "\ndef build_figure(results):\n    return Figure()\n")
    assert list_rewritten_files(project, "report") == {CURVES, PAGE}
    assert (project / CURVES).read_bytes() != original_image

    script.write_text(original_code + "\nraise RuntimeError('broken script')\n")
    (project / TABLE).unlink()
    failed = try_cli(*RUN_EXPERIMENT, "--keep-going", "--cores", 1, cwd=project)
    assert failed.returncode == 1
    assert "broken script" in failed.stderr and "Complete log" in failed.stderr
    assert "broken script" in (project / "results/logs/plot/mine/curves.log").read_text()
    assert (project / TABLE).exists()

    script.write_text(original_code)
    assert list_rewritten_files(project, "run", CURVES, *RUN_EXPERIMENT[1:]) == {CURVES}
    assert (project / CURVES).read_bytes() == original_image


def test_a_figure_can_be_the_only_target(tmp_path):
    (tmp_path / "mine.yaml").write_text(EXPERIMENT)
    written = list_rewritten_files(tmp_path, "run", CURVES, *RUN_EXPERIMENT[1:], "--cores", 1)
    assert {path for path in written if "manifest" not in path} == {
        CURVES,
        "results/summaries/mine.json",
    }
    assert len(read_mtimes(tmp_path)) == 3


def test_a_published_figure_is_redrawn_without_training_and_is_not_a_local_result(tmp_path):
    name = "lecture_rock_paper_scissors"
    summary, figure = f"results/summaries/{name}.json", f"results/figures/{name}/{name[8:]}.png"
    run_cli("run", "figures", "--until", "summarize", *NO_WANDB, cwd=tmp_path)
    assert all("published" in run for run in json.loads((tmp_path / summary).read_text())["runs"])
    assert list_rewritten_files(tmp_path, "run", figure, *NO_WANDB) == {figure}
    output = run_cli("run", name, "--dry-run", *NO_WANDB, cwd=tmp_path).stdout
    assert "To train: 10 runs" in output
    assert re.search(r"^summarize +1$", output, re.M)


def test_an_edited_experiment_trains_only_the_new_runs(tmp_path):
    def run_experiment(text, cores):
        (tmp_path / "my idea.yaml").write_text(text)
        options = "--cores", cores, *NO_WANDB, "results=é's [r] $x/train"
        run_cli("run", "my idea.yaml", *options, cwd=tmp_path)
        return read_mtimes(tmp_path)

    root = tmp_path / "é's [r] $x/train"
    first = run_experiment(EXPERIMENT, cores=2)
    shutil.rmtree((tmp_path / min(first)).parent)
    del first[min(first)]
    second = run_experiment(EXPERIMENT.replace("0-2", "0-3").replace("first", "second"), cores=1)
    assert (len(first), len(second)) == (2, 4)
    assert first.items() <= second.items()
    page = (root / "report.html").read_text()
    assert "&lt;b&gt;Mine" in page
    assert "<td>second</td>" in page
    assert [path.name for path in root.glob("summaries/[!.]*")] == ["my_idea.json"]

    command = "train ppo CartPole-v1 --seeds 0-3 --steps 128 --set horizon=64 --out direct"
    run_cli(*command.split(), "--wandb", "disabled", cwd=tmp_path)
    pd.testing.assert_frame_equal(load_episodes(tmp_path / "direct"), load_episodes(root))


def test_a_changed_label_is_noticed_without_snakemakes_metadata(project):
    shutil.rmtree(project / ".snakemake")
    edited = EXPERIMENT.replace("first", "second").replace("curves, ", "")
    (project / "mine.yaml").write_text(edited)
    written = list_rewritten_files(project, *RUN_EXPERIMENT)
    assert written == {"results/summaries/mine.json", TABLE, PAGE}
    assert "second" in (project / TABLE).read_text()
    assert not (project / CURVES).exists()


def test_the_report_keeps_standalone_runs_and_experiments_of_the_same_name(project):
    train_runs(project / "results", make_run(steps=64))
    assert "Runs of 64 steps" in report(project / "results").read_text()
    (project / "other").mkdir()
    (project / "other/mine.yaml").write_text(EXPERIMENT.replace("first", "second"))
    assert "stored as 'mine-2'" in run_cli("run", "other/mine.yaml", *NO_WANDB, cwd=project).stderr
    page = (project / PAGE).read_text()
    assert all(text in page for text in ("<td>first</td>", "<td>second</td>", "Runs of 64 steps"))

    (project / "results/summaries/mine.json").unlink()
    run_cli("run", "other/mine.yaml", *NO_WANDB, cwd=project)
    assert "<td>first</td>" not in (project / PAGE).read_text()


def test_two_commands_can_run_one_experiment_at_once(tmp_path):
    (tmp_path / "mine.yaml").write_text(EXPERIMENT)
    commands = [start_cli(*RUN_EXPERIMENT, "--cores", 1, cwd=tmp_path) for _ in range(2)]
    assert [command.wait() for command in commands] == [0, 0]
    page = (tmp_path / PAGE).read_text()
    assert (page.count("<img"), page.count("<td>first</td>")) == (1, 1)


def test_reading_results_imports_nothing_from_the_working_directory(project):
    root, trap = project / "results", "open('imported', 'w')\n"
    plugin = ".snakemake/pip-deployments/snakemake_executor_plugin_trap/__init__.py"
    for name in ("pandas.py", "numexpr.py", "socket.py", "snakemake.py", plugin):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(trap)
    shutil.rmtree(root / "figures")
    run_cli(
        "run", "figures", "--until", "figures/mine/curves.png", *NO_WANDB, "results=.", cwd=root
    )
    assert (project / CURVES).exists()
    assert not (root / "imported").exists()


@pytest.mark.parametrize(
    "command",
    [
        ["pgbench", "run", "mine.yaml", "--config"],
        ["snakemake", "-s", WORKFLOW_DIRECTORY / "Snakefile", "--config", "experiment=mine.yaml"],
    ],
    ids=["pgbench", "snakemake"],
)
def test_paths_are_used_as_typed_and_training_finds_the_users_module(command, tmp_path):
    (tmp_path / "idea.py").write_text("def linear(step):\n    return step.ratio.mean()\n")
    (tmp_path / "mine.yaml").write_text(EXPERIMENT.replace("64}", "64, objective: 'idea:linear'}"))
    options = ["wandb=disabled", "results=2027_01_07", "--directory=wd", "--until=train"]
    subprocess.run([sys.executable, "-P", "-m", *command, *options], cwd=tmp_path, check=True)
    assert len(read_mtimes(tmp_path / "wd/2027_01_07")) == 3
    assert not (tmp_path / "wd/2027_01_07/summaries").exists()


def test_failed_runs_are_reported_and_then_retried(tmp_path):
    text = EXPERIMENT.replace("CartPole-v1", toy_tasks.REQUIRES_FILE) + "normalised_scores: true"
    (tmp_path / "mine.yaml").write_text(text.replace("curves", "aggregates"))

    failed = try_cli(*RUN_EXPERIMENT, "--cores", 2, cwd=tmp_path)
    assert failed.returncode == 1
    assert failed.stderr.count("failed after 1 step: FileNotFoundError") == 3
    assert "Traceback" not in failed.stderr
    assert not re.search(r"Select jobs|Execute \d|Finished jobid|Touching|Job stats", failed.stderr)
    assert "Select jobs" in next(tmp_path.glob(".snakemake/log/*")).read_text()
    assert "3 of 3 seeds failed" in (tmp_path / TABLE).read_text()
    assert "No task has a score" in (tmp_path / PAGE).read_text()

    (tmp_path / "required").touch()
    run_cli(*RUN_EXPERIMENT, "--cores", 2, cwd=tmp_path)
    assert "failed" not in (tmp_path / TABLE).read_text()
    assert "n/a" not in (tmp_path / TABLE).read_text()
    assert "No task has a score" not in (tmp_path / PAGE).read_text()


def test_a_dry_run_plans_the_whole_replication_and_writes_no_results(tmp_path):
    output = run_cli("run", "--dry-run", "--cores", "16", cwd=tmp_path).stdout
    assert int(re.search(r"^train +(\d+)", output, re.M)[1]) >= 805 / 24
    assert not (tmp_path / "results").exists()


def test_until_measure_announces_no_training(tmp_path):
    (tmp_path / "mine.yaml").write_text(EXPERIMENT + "normalised_scores: true")
    output = run_cli(*RUN_EXPERIMENT, "--until", "measure", cwd=tmp_path).stdout
    assert "To train" not in output
    assert len(list(tmp_path.glob("results/measurements/*.json"))) == 1
    assert not read_mtimes(tmp_path)


def test_finished_results_are_mirrored_once_wandb_is_enabled(project):
    run_cli(*RUN_EXPERIMENT, cwd=project)
    offline = "run", "mine.yaml", "--cores", 1, "--config", "wandb=offline"
    assert list_rewritten_files(project, *offline) >= {PAGE}
    assert len(list(project.glob("results/wandb/offline-run-*"))) == 3 + 1
    assert NOTHING_TO_DO in run_cli(*offline, cwd=project).stderr


def test_a_run_is_mirrored_to_wandb_once(tmp_path):
    command = ["train", "ppo", toy_tasks.CONSTANT, "--steps", "128", "--set", "horizon=64"]
    for _ in range(2):
        assert "mean return 500.0" in run_cli(*command, cwd=tmp_path).stdout
    (wandb_directory,) = (tmp_path / "results").glob("wandb/offline-run-*")
    keys = "global_step,charts/episodic_return,losses/kl"
    output = run_wandb_leet("history", wandb_directory, "--keys", keys, "--limit", "9")
    rows = pd.DataFrame(json.loads(output)["rows"])
    assert rows["global_step"].tolist() == [64, 128]
    assert rows["charts/episodic_return"].tolist() == [500, 500]
    assert (rows["losses/kl"] > 0).all()
    config = json.loads(run_wandb_leet("summary", wandb_directory))["config"]
    assert (config["horizon"], config["epsilon"], config["seed"]) == (64, 0.2, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quik"], "unknown target 'quik'; the nearest is 'quick'"),
        (["run", "wrong.yaml"], "wrong.yaml: unknown setting of these methods 'horizn'"),
        (["run", "--config", "experimnt=x.yaml"], "the nearest is 'experiment'"),
        (["run", "--config", "results=a{b}"], "results: Snakemake cannot use a path that contains"),
        (["run", "wrong"], "use --config experiment=wrong.yaml"),
        (["run", "results/figures/algorithms/sweep.png"], "'sweep' is not among the figures"),
        (["run", "results/figures/algorithm/curves.png"], "the nearest is 'algorithms'"),
        (["report", "."], "no run has ended below ."),
        (["verify", "lecture_algorithms", "pop"], "the nearest is 'ppo'"),
        (["train", "ppo", "Hoper-v5"], "the nearest is 'Hopper-v5'"),
    ],
)
def test_invalid_commands_stop_before_training_with_one_message(arguments, message, tmp_path):
    (tmp_path / "wrong.yaml").write_text(EXPERIMENT.replace("horizon", "horizn"))
    completed = try_cli(*arguments, cwd=tmp_path)
    assert completed.returncode != 0
    assert completed.stderr.count(message) == 1
    assert "Traceback" not in completed.stderr
    assert not read_mtimes(tmp_path)


@pytest.mark.parametrize(
    ("modules", "unexpected_module"),
    [
        ("pgbench.pipeline.plan, pgbench.runs.summary, pgbench.reporting.page", "torch"),
        ("pgbench.training.loop", "wandb"),
        ("pgbench.cli.main", "numpy"),
    ],
)
def test_modules_avoid_slow_imports(modules, unexpected_module):
    script = f"import sys, {modules}; print({unexpected_module!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_process_that_loaded_triton_exits_silently():
    pytest.importorskip("triton")
    script = "from pgbench.utils import process; process.configure_process(); import triton"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
