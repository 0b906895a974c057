"""Published and stored runs as figures, tables and data for the user's own paper."""

import io
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color

import pgbench
from helpers import make_run, train_runs
from pgbench import InputError, compare, load_curves, load_published, plot
from pgbench.experiments import published
from pgbench.reporting.style import COLORS
from pgbench.runs.score_window import ScoreWindow
from pgbench.runs.summary import summarize_run
from test_docs import read_code_blocks

TASK = "CartPole-v1"


@pytest.fixture(scope="module")
def classic_runs():
    """Three seeds of each published method on the classic control tasks."""
    return [run for run in load_published("classic_control") if run.seed < 3]


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory):
    (stored,) = train_runs(tmp_path_factory.mktemp("stored"), make_run(steps=640))
    return stored


def publish_copy(stored_run, template, label="ppo"):
    """Return `stored_run` as a published run of the experiment of `template`."""
    record = summarize_run(stored_run.path, template.record["score_window"])
    record = template.record | record | {"method": template.record["method"] | {"label": label}}
    del record["task_code"]
    return published.PublishedRun(template.experiment, label, TASK, 0, record)


def get_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_the_documented_five_lines_fit_a_column_of_a_paper(tmp_path, monkeypatch):
    (example,) = (b for b in read_code_blocks("docs/python.md", "python") if "load_published" in b)
    assert len(list(filter(None, example.splitlines()))) == 5
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    pdf = (tmp_path / "curves.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 234 144 ]" in pdf
    assert b"/Type3" not in pdf
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\setlength{\textwidth}{6.75in}\setlength{\columnsep}{0.24in}\begin{document}"
        r"\noindent\includegraphics{curves.pdf}\input{returns}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-1500:]
    assert "Overfull" not in process.stdout
    assert r"\newlabel{tab:returns}" in (tmp_path / "paper.aux").read_text()
    table = (tmp_path / "returns.tex").read_text()
    assert re.findall(r"^(\w+) &.*&", table, re.M) == ["Method", "ppo", "trpo", "reinforce"]
    assert len(re.search(r"\\caption\{(.*?)\}\\label", table)[1]) < 120


def test_published_runs_give_the_scores_of_the_report():
    name = "lecture_algorithms"
    runs = pd.DataFrame(published.build_summary(name)["runs"])
    actual = compare(load_published(name), "final_returns").set_index("method")["mean"]
    assert actual.to_dict() == pytest.approx(runs.groupby("label")["final_score"].mean().to_dict())


def test_published_runs_keep_the_random_policy_as_the_zero_of_their_scale(classic_runs):
    table = compare(classic_runs, methods="ppo")
    assert "random policy" not in table.attrs["caption"]
    table = compare(load_published("lecture_sensitivity"), methods="usual")
    assert "0 for the random policy" in table.attrs["caption"]


def test_a_partly_published_experiment_gives_the_runs_that_it_has(monkeypatch):
    name = "lecture_algorithms"
    records = published.read_records(name)
    remaining = {key: run for key, run in records.items() if run.get("seed") == 0}
    monkeypatch.setattr(published, "read_records", lambda _: remaining)
    assert [run.seed for run in load_published(name)] == [0] * 5
    remaining.clear()
    with pytest.raises(InputError, match="has no published run"):
        load_published(name)


def test_curves_have_each_bins_mean_return_and_last_update(stored_run):
    curves = load_curves(stored_run.path).set_index("step")
    episodes = stored_run.episodes
    assert list(curves.reset_index().columns.sort_values()) == sorted(
        ["method", "task", "seed", "step", "update", "episode_return"]
    )
    assert curves.index[-3:].tolist() == [627, 633, 640]
    # An episode has at least 8 steps, so no bin has two.
    for step, episode_return in zip(episodes["step"], episodes["episode_return"], strict=True):
        assert curves.loc[step:, "episode_return"].iloc[0] == episode_return
    assert curves["update"].tolist() == [-(-step // 64) for step in curves.index]
    by_update = load_curves(stored_run.path, unit="updates")
    expected = episodes.groupby("update")["episode_return"].mean()
    assert by_update["episode_return"].tolist() == pytest.approx(expected.tolist(), rel=1e-4)
    assert by_update["step"].tolist() == list(range(64, 641, 64))


def test_a_run_has_the_same_curve_and_score_whether_stored_or_published(stored_run, classic_runs):
    template = next(run for run in classic_runs if run.method == "ppo")
    runs = [[publish_copy(stored_run, template)], stored_run.path]
    curves = load_curves(runs).set_index("method")
    pd.testing.assert_frame_equal(
        *(curves.loc[name].reset_index(drop=True) for name in ("ppo", "ppo (published)"))
    )
    # The experiment's window of 100 episodes replaces the default one, which is shorter here.
    expected = stored_run.episodes["episode_return"].mean()
    assert compare(runs, "final_returns")["mean"].tolist() == [expected, expected]
    assert compare(stored_run.path, "final_returns")["mean"].item() != expected


def test_published_updates_are_missing_unless_batches_have_one_size(classic_runs):
    curves = load_curves(classic_runs, methods=["reinforce", "ppo"], tasks=TASK)
    assert curves.groupby("method")["update"].count().to_dict() == {"reinforce": 0, "ppo": 300}
    curves = load_curves(classic_runs, methods="reinforce", tasks=TASK, unit="updates")
    assert curves["update"].notna().all()


def test_imported_runs_join_published_runs(classic_runs, tmp_path):
    rows = "".join(f"{step},7\n" for step in range(1000, 600_001, 1000))
    (tmp_path / "log.csv").write_text(f"step,return\n{rows}")
    runs = classic_runs + pgbench.import_runs(tmp_path / "log.csv", "theirs", TASK, tmp_path)
    selection = {"methods": ["theirs (imported)", "ppo"], "tasks": TASK}
    assert compare(runs, "final_returns", **selection)["mean"][0] == 7
    curves = load_curves(runs, **selection)
    assert curves.groupby("method", sort=False)["step"].max().tolist() == [300_000, 300_000]


def test_a_selection_chooses_among_budgets(stored_run, classic_runs):
    runs = [*classic_runs, stored_run.path]
    with pytest.raises(InputError, match="runs of 640 steps; runs of 300,000 steps"):
        plot(runs)
    assert set(compare(runs, methods="trpo")["method"]) == {"trpo"}
    methods = set(load_curves(runs, tasks=TASK)["method"])
    assert methods >= {"ppo, 640 steps", "ppo, 300,000 steps", "trpo"}


def test_two_experiments_are_combined_only_if_they_are_scored_alike(classic_runs):
    lecture_runs = load_published("lecture_algorithms")
    methods = set(load_curves(classic_runs + lecture_runs + lecture_runs)["method"])
    assert methods >= {"ppo (classic_control)", "ppo (lecture_algorithms)", "all-actions"}
    run = lecture_runs[0]
    other = replace(run, record=run.record | {"score_window": ScoreWindow(final_updates=5)})
    with pytest.raises(InputError, match="scored differently"):
        compare([*classic_runs, other])


def test_the_selection_orders_and_renames_methods_and_tasks(classic_runs):
    selection = {"methods": ["trpo", "ppo"], "tasks": ["Pendulum-v1", TASK]}
    selection["labels"] = {"ppo": "50% & $x$", TASK: "Cart"}
    figure = plot(classic_runs, **selection, title=False)
    assert [ax.get_title() for ax in figure.axes] == ["Pendulum-v1", "Cart"]
    assert get_legend_labels(figure) == ["trpo", "50% & $x$"]
    assert figure.get_suptitle() == ""
    latex = compare(classic_runs, "final_returns", **selection).attrs["latex"]
    assert "Method & Pendulum-v1 & Cart" in latex
    assert r"50\% \& \$x\$ &" in latex
    assert r"\label{tab:final_returns}" in latex


def test_smoothing_averages_neighboring_bins(classic_runs):
    selection = {"methods": "trpo", "tasks": "Pendulum-v1"}
    means = load_curves(classic_runs, **selection).groupby("step")["episode_return"].mean()
    line = plot(classic_runs, **selection, smoothing=0.05).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(line[2:-2], means.rolling(5, center=True).mean()[2:-2])
    np.testing.assert_allclose(line[[0, 1]], [means.iloc[0], means.iloc[:3].mean()])


@pytest.mark.parametrize("name", ["curves", "profiles"])
def test_the_legend_fits_a_narrow_figure(classic_runs, name):
    figure = plot(classic_runs, name, tasks=TASK, size=(3.25, 3), title=False)
    figure.savefig(io.BytesIO(), format="png")
    assert figure.get_size_inches().tolist() == [3.25, 3]
    assert figure.legends[0].get_window_extent().width <= figure.bbox.width


def test_plot_uses_the_users_settings_and_changes_none(classic_runs):
    settings = {"font.family": "serif", "font.size": 13, "lines.linewidth": 3}
    settings |= {"figure.figsize": (5, 4), "axes.prop_cycle": mpl.cycler(color=["red", "green"])}
    selection = {"methods": ["ppo", "trpo"], "tasks": TASK, "labels": {"ppo": r"$\bad{$"}}
    with mpl.rc_context(settings):
        original_settings = dict(mpl.rcParams.copy().find_all("^(?!backend)"))
        figure = plot(classic_runs, **selection)
        assert dict(mpl.rcParams.find_all("^(?!backend)")) == original_settings
    figure.savefig(io.BytesIO(), format="png")
    (ax,) = figure.axes
    for text in (ax.xaxis.label, ax.get_yticklabels()[-1], figure.legends[0].texts[0]):
        assert (text.get_fontfamily(), text.get_fontsize()) == (["serif"], 13)
    assert [(line.get_color(), line.get_lw()) for line in ax.lines] == [("red", 3), ("green", 3)]
    assert figure.get_size_inches().tolist() == [5, 4]
    assert not ax.yaxis.get_gridlines()[0].get_visible()

    (ax,) = plot(classic_runs, **selection).axes
    assert same_color(ax.lines[0].get_color(), COLORS["ppo"])
    assert ax.yaxis.get_gridlines()[0].get_visible()


def test_labels_are_escaped_if_latex_typesets_the_figure(classic_runs):
    with mpl.rc_context({"text.usetex": True}):
        figure = plot(classic_runs, "aggregates", methods="ppo", labels={"ppo": "50% ε"})
    assert figure.axes[0].yaxis.get_major_formatter()(0, 0) == r"50\% $\epsilon$"
    assert r"95\% intervals" in figure.get_suptitle()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "pp0"}, "unknown method 'pp0'; the nearest is 'ppo'"),
        ({"methods": []}, "methods: the list is empty"),
        ({"methods": ["ppo", "ppo"]}, "method 'ppo' is given twice"),
        ({"tasks": "CartPole"}, "the nearest is 'CartPole-v1'"),
        ({"labels": {"PPO": "a"}}, "under labels 'PPO'"),
        ({"labels": {"ppo": "trpo"}}, "label 'trpo' is given twice"),
        ({"labels": ["a"]}, "labels must map names"),
        ({"smoothing": 5}, "a fraction of the budget"),
        ({"smoothing": 0.1, "figure": "profiles"}, "not to profiles"),
        ({"size": 3.25}, r"give \(width, height\)"),
        ({"size": (800, 600)}, "in inches"),
    ],
)
def test_invalid_options_are_refused(classic_runs, options, message):
    with pytest.raises(InputError, match=message):
        plot(classic_runs, **options)


@pytest.mark.parametrize("load", [pgbench.load_episodes, pgbench.load_updates, pgbench.load_policy])
def test_functions_that_read_files_refuse_published_runs(classic_runs, load):
    for runs in (classic_runs, classic_runs[0]):
        with pytest.raises(InputError, match="A published run has no files"):
            load(runs)
