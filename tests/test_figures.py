"""The layout, axis limits and fonts of the figures."""

import warnings

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from helpers import make_results
from pgbench.reporting import curves, family_curves, measures, papers
from pgbench.reporting.panels import compute_return_limits
from pgbench.reporting.rendering import load_renderer
from pgbench.reporting.scores import IncomparableError
from pgbench.reporting.style import get_line_styles, save_figure, use_theme


def test_one_collapsed_run_does_not_flatten_a_panel():
    results = make_results({("a", "X"): [90, 100, 110], ("b", "X"): [100, 100, -30_200]})
    (ax,) = curves.build_figure(results).axes
    low, high = ax.get_ylim()
    assert -60 < low < 0 and 100 < high < 130
    assert [text.get_text() for text in ax.texts] == ["falls to −10000"]


def test_a_fall_of_most_runs_stays_in_the_panel():
    low, high = compute_return_limits([[[0, -500], [0, -400], [0, 10]]])
    assert low < -400 and high >= 0


def test_a_method_that_starts_far_lower_stays_in_the_panel():
    low, _ = compute_return_limits([[[0, 10]] * 9, [[-900, -800]]])
    assert low <= -900


def test_constant_curves_keep_automatic_limits():
    assert compute_return_limits([[[5, 5], [5, 5]]]) is None


def test_each_algorithm_has_a_column_and_each_variant_a_color():
    labels = [f"{family}{index}" for index in range(6) for family in "ab"]
    results = make_results({(label, task): [1, 2] for label in labels for task in "XY"})
    results.methods["algorithm"] = ["ppo", "ppo-kl"] * 6
    axes = family_curves.build_figure(results).axes
    assert [len(ax.lines) for ax in axes] == [6] * 4
    assert [text.get_text() for text in axes[1].get_legend().texts] == labels[1::2]
    assert axes[0].get_shared_y_axes().joined(axes[0], axes[1])
    assert len({style["color"] for style in get_line_styles(results).values()}) == 12


def test_table_1s_figure_has_both_scores_of_each_method():
    results = make_results({("a", "X"): [60, 100, 80], ("b", "X"): [20, 40]}, {"X": [0]})
    results.methods["paper"] = [0.82, None]
    renderer = load_renderer("paper_scores")
    (ax,) = renderer.build_figure(results).axes
    intervals, dots = ax.collections
    np.testing.assert_allclose(dots.get_offsets(), [[0.8, 0], [0.3, 1]])
    assert intervals.get_segments()[0][0, 0] < 0.8 < intervals.get_segments()[0][1, 0]
    np.testing.assert_equal(ax.lines[-1].get_xdata(), [0.82, np.nan])
    results.random_policy = {}
    with pytest.raises(IncomparableError, match="normalised_scores"):
        renderer.build_figure(results)


def test_paper_curves_allow_missing_and_added_methods_and_unequal_seed_counts():
    scores = {("Extra", "Hopper-v5"): [1, 2], ("PPO", "Hopper-v5"): [1, 2, 3]}
    results = make_results(scores | {("PPO", "Reacher-v5"): [1], ("CEM", "Reacher-v5"): [1, 2]})
    results.amount = 1_000_000
    figure = load_renderer("paper_curves").build_figure(results)
    assert [ax.get_title() for ax in figure.axes[:3]] == ["PPO", "CEM", "Extra"]
    assert [len(ax.lines) for ax in figure.axes] == [2, 1, 1, 2, 2, 0]
    expected = papers.get_paper_curves("Reacher-v5", "steps", 1_000_000)["CEM"]
    np.testing.assert_equal(figure.axes[4].lines[0].get_ydata(), expected.to_numpy())
    assert "1 to 3 seeds" in figure.get_suptitle()


def write_font(path, character):
    """Write a TrueType font whose only glyph is a triangle for `character`."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((1000, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(character): "triangle"})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


def test_a_label_in_another_script_uses_an_installed_font(tmp_path, monkeypatch):
    write_font(tmp_path / "triangle.ttf", "策")
    (tmp_path / "damaged.ttf").write_text("not a font")
    paths = list(map(str, tmp_path.iterdir()))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    with use_theme(), warnings.catch_warnings(action="error", category=UserWarning):
        figure = curves.build_figure(make_results({("策 ε", "X"): [1, 2]}))
        save_figure(figure, tmp_path / "curves")
    assert figure.legends[0].texts[0].get_fontfamily() == ["DejaVu Sans", "Triangle"]
    assert b"Triangle" in (tmp_path / "curves.pdf").read_bytes()


def test_time_limits_are_those_of_the_registered_tasks():
    tasks = ["pgbench/TrpoSwimmer-v0", "pgbench/TrpoHopper-v0", "Reacher-v5", "mine:Walker"]
    assert list(map(measures.get_time_limit, tasks)) == [500, 1000, 50, 1000]
