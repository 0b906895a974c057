import io

import numpy as np
import pandas as pd
import pytest

from helpers import make_results, make_run, train_runs
from pgbench.experiments.schema import list_builtin_experiments, load_builtin_experiment
from pgbench.reporting import curves, diagnostics, final_returns, tables
from pgbench.reporting.rendering import load_renderer
from pgbench.reporting.style import COLORS, get_line_styles, use_theme
from pgbench.runs.score_window import ScoreWindow
from pgbench.runs.summary import (
    compute_bin_means,
    compute_final_score,
    format_outcome,
    summarize_first_updates,
    summarize_run,
)


def test_final_score_is_the_mean_of_the_last_window():
    assert compute_final_score(np.array([1.0, 10, 2, 4]), window=2) == 3
    assert compute_final_score(np.array([]), window=2) is None


def test_curves_average_within_bins_and_hold_over_gaps():
    steps, returns = np.array([11, 20, 31, 45]), np.array([1.0, 3, 5, 7])
    assert compute_bin_means(steps, returns, end=40, bins=4) == [None, 2, 2, 6]


def test_table_1_matches_known_values():
    scores = {
        ("a", "X"): [110, 60],
        ("a", "Y"): [-5, -5],
        ("b", "X"): [10, -90],
        ("b", "Y"): [0, -10],
    }
    table = load_renderer("normalised_scores").build_table(
        make_results(scores, {"X": [0, 20], "Y": [-10]}, {-90: "diverged"})
    )
    assert table.data["score"].tolist() == [(1 + 0.5 + 0.5 + 0.5) / 4, (0 - 1 + 1 + 0) / 4]
    assert table.cells["Diverged runs"].tolist() == ["0 of 4", "1 of 4"]
    assert table.cells["Paper"].tolist() == ["0.82", "0.82"]


def test_no_normalized_score_if_no_run_beats_the_random_policy():
    table = load_renderer("normalised_scores").build_table(
        make_results({("a", "X"): [1, 2]}, {"X": [5]})
    )
    assert table.cells[["Ours", "95% interval"]].to_numpy().tolist() == [["n/a", "n/a"]]


def test_final_returns_state_the_metric_and_flag_diverged_and_failed_runs():
    scores = {
        ("a", "X-v5"): [0, 0, 0, 10, 10],
        ("b", "X-v5"): [1, 1, 1, 1, 6],
        ("c", "X-v5"): [1, 2, 3, 4, 5],
    }
    table = final_returns.build_table(make_results(scores, statuses={6: "diverged", 5: "failed"}))
    assert table.cells["X-v5"].tolist() == [
        "4.00 ± 6.80",
        "2.00 ± 2.78 †1",
        "1 of 5 seeds failed",
    ]
    for expected_text in ("5 seeds", "1,000 steps", "last 100 training episodes"):
        assert expected_text in table.caption


def test_one_seed_has_no_interval():
    assert final_returns.build_table(make_results({("a", "X"): [250]})).cells["X"].item() == "250"


def test_a_curve_shows_the_mean_and_students_band():
    (ax,) = curves.build_figure(make_results({("a", "X"): [0, 0, 0, 10, 10]})).axes
    assert ax.lines[0].get_xydata().tolist() == [[500, 0], [1000, 4]]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(10.8, abs=0.005)


def test_labels_are_escaped_in_every_format():
    label = r"=1+1 | $\bad{ <b>_50% ε"
    results = make_results({(label, "X"): [1, 2]})
    table = final_returns.build_table(results)
    assert pd.read_csv(io.StringIO(tables.format_csv(table.data)))["method"].item() == "'" + label
    assert r"=1+1 \| \$\\bad{ \<b\>\_50% ε" in tables.format_markdown(table)
    assert (
        r"\$\textbackslash{}bad\{ \textless{}b\textgreater{}\_50\% $\epsilon$"
        in tables.format_latex(table)
    )
    with use_theme():
        (legend,) = curves.build_figure(results).legends
    assert [(text.get_text(), text.get_parse_math()) for text in legend.texts] == [(label, False)]


def test_legend_counts_unfinished_runs_and_styles_are_distinct():
    scores = {(f"m{index}", "X"): [0, index] for index in range(14)}
    (legend,) = curves.build_figure(
        make_results(scores, statuses={1: "diverged", 2: "failed"})
    ).legends
    assert [text.get_text() for text in legend.texts[:3]] == [
        "m0",
        "m1 (1 diverged)",
        "m2 (1 failed)",
    ]
    assert len({str(style) for style in get_line_styles(make_results(scores)).values()}) == 14


def test_the_papers_algorithms_have_distinct_colors():
    experiments = map(load_builtin_experiment, list_builtin_experiments())
    assert {point.algorithm for e in experiments for point in e.points} == set(COLORS)
    assert len(set(COLORS.values())) == len(COLORS)


def test_score_window_can_be_the_last_updates(tmp_path):
    (stored,) = train_runs(tmp_path, make_run("reinforce", steps=300))
    last_episodes = stored.episodes[stored.episodes["update"] >= len(stored.updates) - 1]
    assert len(last_episodes) < len(stored.episodes)
    assert (
        summarize_run(stored.path, ScoreWindow(final_updates=2))["final_score"]
        == last_episodes["episode_return"].mean()
    )


@pytest.mark.parametrize(
    ("episode_ends", "window", "expected_count"),
    [
        (np.arange(1, 21) * 50, ScoreWindow(), 2),
        (np.arange(1, 2001) / 2, ScoreWindow(), 100),
        (np.array([10, 20]), ScoreWindow(), 1),
        (np.arange(1, 21) * 50, ScoreWindow(final_episodes=100), 20),
    ],
)
def test_default_score_window_is_at_most_100_episodes_of_the_last_tenth(
    episode_ends, window, expected_count
):
    selected = window.select_episodes(pd.DataFrame({"step": episode_ends}), episode_ends, end=1000)
    assert selected["step"].tolist() == episode_ends[-expected_count:].tolist()


def test_default_final_score_excludes_early_episodes(tmp_path):
    (stored,) = train_runs(tmp_path, make_run(steps=1280))
    recent = stored.episodes.query("step > 1152")["episode_return"]
    assert 1 < len(recent) < len(stored.episodes) < 100
    assert summarize_run(stored.path)["final_score"] == recent.mean()


def test_first_updates_are_rounded_and_have_their_episodes_mean_return():
    updates = pd.DataFrame({"updates": [1, 2, 3, 4], "kl": [0.123456789, np.inf, np.nan, 1]})
    episodes = pd.DataFrame({"update": [1, 1, 3, 4], "episode_return": [1.0, 2, 7, 9]})
    assert summarize_first_updates(updates, episodes) == [
        {"updates": 1, "kl": 0.12346, "episode_return": 1.5},
        {"updates": 2, "kl": None, "episode_return": None},
        {"updates": 3, "kl": None, "episode_return": 7},
    ]


def test_summary_has_every_column_of_the_first_updates(tmp_path):
    (stored,) = train_runs(tmp_path, make_run(steps=128))
    first, _ = summarize_run(stored.path)["first_updates"]
    episode_return = stored.episodes.query("step <= 64")["episode_return"].mean()
    expected = stored.updates.iloc[0].to_dict() | {"episode_return": episode_return}
    assert first == pytest.approx(expected, rel=1e-4)


def test_counts_of_one_are_singular():
    results = make_results({("a", "X"): [1]}, {"X": [0]}, statuses={1: "failed"})
    results.unit, results.amount = "episodes", 1
    table = final_returns.build_table(results)
    assert "1 seed, 1 episode." in table.caption
    assert "over 1 episode." in table.caption
    assert table.cells["X"][0] == "1 of 1 seed failed"
    summary = {"algorithm": "ppo", "task": "X", "seed": 0, "status": "finished", "cause": None}
    summary |= {"spent": {"steps": 1, "episodes": 1}, "final_score": 1, "final_window": 100}
    assert format_outcome(summary).endswith("last 1 episode of 1 step")


@pytest.mark.parametrize(("kl", "expected_legends"), [(0.1, [["a"]]), (0, [])])
def test_diagnostics_legend_lists_only_methods_with_a_line(kl, expected_legends):
    results = make_results({(label, "X"): [index] for index, label in enumerate("abcd")})
    results.runs["diagnostics"] = [{"kl": [kl]}, {}, {"kl": [None]}, {"kl": [0.1]}]
    results.runs.loc[3, "status"] = "diverged"
    legends = diagnostics.build_figure(results).legends
    assert [[text.get_text() for text in legend.texts] for legend in legends] == expected_legends
