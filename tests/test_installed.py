"""Run the smoke pipeline from a wheel that is installed in a separate virtual environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from helpers import compile_latex_tables, read_rendered_files, run_cli
from pgbench import load_episodes
from pgbench.reporting.experiment_view import CHART_ENCODERS
from pgbench.reporting.results_page import load_published_results
from pgbench.reporting.style import COLORS


@pytest.fixture
def python(tmp_path_factory):
    """Return its interpreter. It shares this environment's libraries, which are slow to install."""
    directory, source = tmp_path_factory.mktemp("installed"), Path(__file__).parents[1]
    venv.create(directory / "env", symlinks=True)
    pip, python = [sys.executable, "-m", "pip", "--quiet"], directory / "env/bin/python"
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", directory, source], check=True
    )
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", *directory.glob("*.whl")], check=True
    )
    (packages,) = directory.glob("env/lib/*/site-packages")
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    return python


def test_smoke_then_figures(python, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")  # A checkout on it would take precedence over the wheel.

    def read_installed_mtimes():
        return {path: path.stat().st_mtime_ns for path in python.parents[1].rglob("*")}

    installed_mtimes = read_installed_mtimes()
    run_cli("run", "smoke", "--cores", "2", cwd=tmp_path, python=python)
    root = tmp_path / "results" / "smoke"
    episodes = load_episodes(root)
    assert set(episodes["algorithm"]) == set(COLORS)
    assert set(episodes["status"]) == {"finished"}
    # The short corridor's two experiments have 5 methods, whose 2 seeds share a W&B run, and the
    # report has one.
    run_count = len(list(root.glob("runs/*/*/*/manifest.json")))
    assert len(list(root.glob("wandb/offline-run-*/*.wandb"))) == run_count - 5 + 1
    verdicts = pd.concat(map(pd.read_csv, root.glob("tables/*/verdicts.csv")))
    assert len(verdicts) > 50
    assert set(verdicts["verdict"]) == {"none: smoke run"}
    assert not (tmp_path / "results" / "runs").exists()
    table = pd.read_csv(root / "tables/ppo_objectives/normalised_scores.csv")
    assert table["paper"].tolist()[:3] == [-0.39, 0.76, 0.82]
    assert table["score"].notna().sum() == 11

    rendered_files = read_rendered_files(root)
    assert {path.suffix for path in rendered_files} >= {".png", ".pdf", ".md", ".csv", ".tex"}
    shutil.rmtree(root / "runs")
    # One experiment's file of each name covers every renderer and format.
    for path in {path.name: path for path in sorted(rendered_files)}.values():
        (root / path).unlink()
    run_cli("run", "figures", cwd=tmp_path, python=python)
    assert read_rendered_files(root) == rendered_files
    assert not (root / "runs").exists()
    assert (root / "figures/trpo_figure4.pdf").exists()
    page = (root / "report.html").read_text()
    figure_names = [path.stem for path in rendered_files if path.suffix == ".png"]
    images = [name for name in figure_names if name not in CHART_ENCODERS]
    assert page.count("<img") == len(images) + 2  # The first screen has a figure for each paper.
    assert page.index('class="tally"') < page.index("<h2")
    main_page = (tmp_path / "results" / "report.html").read_text()
    assert 'href="smoke/report.html"' in main_page
    assert main_page.count("From published runs.") == len(load_published_results()) > 0
    assert "own runs" not in main_page
    assert len(main_page.encode()) < 8_000_000
    if shutil.which("pdflatex"):
        assert compile_latex_tables(list(tmp_path.glob("results/**/tables/*/*.tex")), tmp_path)
    assert "Nothing to be done" in run_cli("run", "figures", cwd=tmp_path, python=python).stderr
    assert read_installed_mtimes() == installed_mtimes
    assert json.loads(next(root.glob("summaries/*.json")).read_bytes())["runs"][0]["commit"] is None
