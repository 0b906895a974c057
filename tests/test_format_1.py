"""Files stored by earlier releases, in the format_1* directories, must load completely."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from helpers import StoredRun
from pgbench import compare, evaluate, load_episodes, report
from pgbench.environments.tasks import inspect_task
from pgbench.runs.loading import find_runs, read_table
from pgbench.runs.score_window import ScoreWindow
from pgbench.runs.spec import RunSpec
from pgbench.runs.store import RunDirectory
from pgbench.runs.summary import summarize_run
from pgbench.training.packs import train_pack
from pgbench.training.policy import load_stored_policy, select_actions
from pgbench.utils import files

RELEASE_0_1_DIRECTORY = Path(__file__).parent / "format_1"
RELEASE_0_9_DIRECTORY = RELEASE_0_1_DIRECTORY.with_name("format_1_checkpoints")


def test_runs_of_release_0_1_load():
    summaries = files.read_json(RELEASE_0_1_DIRECTORY / "summaries/old.json")["runs"]
    scores = load_episodes(RELEASE_0_1_DIRECTORY).groupby("seed")["episode_return"].mean()
    assert scores.tolist() == [summary["final_score"] for summary in summaries]
    for run_directory, summary in zip(
        sorted(RELEASE_0_1_DIRECTORY.glob("runs/*/*/seed*")), summaries, strict=True
    ):
        assert (
            summary.items()
            <= (
                summarize_run(run_directory, ScoreWindow(final_episodes=100)) | {"label": "ppo"}
            ).items()
        )
        assert RunSpec.from_key(summary).settings.horizon == 64
        policy = load_stored_policy(run_directory, inspect_task("CartPole-v1")[1])
        assert select_actions(*policy, torch.zeros(1, 4), torch.tensor([[[0.0, 9]]])).item() == 1


def test_summaries_of_release_0_1_render(tmp_path):
    shutil.copytree(RELEASE_0_1_DIRECTORY / "summaries", tmp_path / "summaries")
    report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert [page.count(text) for text in ("<img", 'class="chart"', "<table")] == [0, 2, 2]
    assert "<td>0.80</td>" in page


def test_report_rebuilds_tables_after_a_summary_changes(tmp_path):
    summary_path = (
        shutil.copytree(RELEASE_0_1_DIRECTORY / "summaries", tmp_path / "summaries") / "old.json"
    )
    for paper_score in ("0.80", "0.55"):
        summary_path.write_text(
            summary_path.read_text().replace('"paper": 0.8', f'"paper": {paper_score}')
        )
        report(tmp_path)
        assert f"<td>{paper_score}</td>" in (tmp_path / "report.html").read_text()


def test_results_of_release_0_2_load_completely(tmp_path):
    """Release 0.2.0 added checksums, claims and measurements."""
    root = shutil.copytree(
        RELEASE_0_1_DIRECTORY.with_name("format_1_checksums"), tmp_path / "results"
    )
    summaries = files.read_json(root / "summaries/judged.json")["runs"]
    for run_directory, summary in zip(sorted(root.glob("runs/*/*/seed*")), summaries, strict=True):
        actual = summarize_run(run_directory, ScoreWindow(final_episodes=100)) | {"label": "ppo"}
        assert actual.pop("first_updates")  # Release 0.2.0 did not store this key.
        assert actual == summary | {"revision": 1}
        assert len(evaluate(run_directory, episodes=1)) == 1
    page = report(root).read_text()
    assert (page.count("<img"), page.count(">replicates</td>")) == (1, 1)


def test_runs_of_release_0_9_load_and_are_reused(tmp_path):
    root = shutil.copytree(RELEASE_0_9_DIRECTORY / "finished", tmp_path / "results")
    for path, manifest in find_runs(root).items():
        assert len(load_episodes(path)) == manifest["spent"]["episodes"]
        if "imported" in manifest:
            assert compare(path, "final_returns")["mean"].item() == 19.5
        else:
            assert RunDirectory(root, RunSpec.from_key(manifest)).path == path
            assert len(evaluate(path, episodes=1)) == 1


@pytest.mark.parametrize("algorithm", ["vpg-adaptive", "trpo-vine"])
def test_checkpoints_of_release_0_9_resume(algorithm, tmp_path):
    ((path, manifest),) = find_runs(
        (RELEASE_0_9_DIRECTORY / "finished").glob(f"runs/*/{algorithm}")
    ).items()
    run, fractions = RunSpec.from_key(manifest), []
    shutil.copytree(RELEASE_0_9_DIRECTORY / "interrupted", tmp_path, dirs_exist_ok=True)
    train_pack([run], tmp_path, fractions.append)
    assert fractions[0] >= 0.5
    expected = read_table(path, "updates", manifest)
    pd.testing.assert_frame_equal(StoredRun(tmp_path, run).updates, expected, rtol=0.01)
