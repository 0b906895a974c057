"""The report on a directory of runs, in a real browser and a real LaTeX."""

import re
import shutil
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import stats

import toy_tasks
from helpers import compile_latex_tables, make_run, train_runs
from pgbench import InputError, compare, import_runs, load_episodes, load_updates, plot, report
from pgbench.experiments import published
from pgbench.experiments.outputs import TABLE, get_output
from pgbench.reporting.discovery import summarize_by_budget
from pgbench.reporting.embedding import DOWNLOAD_BUDGET, embed_downloads, read_downloads
from pgbench.reporting.experiment_view import read_experiment_view
from pgbench.reporting.jobs import write_table
from pgbench.reporting.latex import format_latex_table
from pgbench.reporting.measures import get_curves
from pgbench.reporting.page import Section, get_section_name, render_page, select_paper_figures
from pgbench.reporting.results import Results
from pgbench.reporting.style import get_line_styles
from pgbench.reporting.summary_file import list_outputs, read_summary
from pgbench.runs.labels import make_labels
from pgbench.runs.loading import find_runs
from pgbench.runs.provenance import read_commit
from pgbench.utils import files

MARKUP_LABEL = r"</script><img src=x onerror=alert(1)> $\bad{ 50%_ é λ≤Δ"
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TASKS = "CartPole-v1", "InvertedPendulum-v5"
PUBLISHED_NAMES = "ppo_comparison_annealed", "trpo_cartpole", "trpo_swimmer"


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("mixed")
    for task in TASKS:
        train_runs(
            root, *(make_run(task=task, seed=s, epsilon=e) for s in (0, 1) for e in (0.1, 0.2))
        )
        rows = "".join(f"{seed},{step},{seed + step}\n" for seed in (0, 1, 2) for step in (60, 128))
        (root / "external.csv").write_text(f"seed,step,return\n{rows}")
        import_runs(root / "external.csv", MARKUP_LABEL, task, root)
    train_runs(root, make_run(task=toy_tasks.REQUIRES_FILE, steps=64))
    report(root)
    return root


@pytest.fixture(scope="module")
def published_directory(tmp_path_factory):
    """A page of published experiments, with real tables and a blank image for each figure."""
    root = tmp_path_factory.mktemp("published")
    summaries = {name: published.build_summary(name) for name in PUBLISHED_NAMES}
    summaries["mine"] = summaries["trpo_swimmer"] | {"title": MARKUP_LABEL, "show": []}
    summaries["mine"]["claims"] = [summaries["mine"]["claims"][0] | {"says": MARKUP_LABEL}]
    figure_stems = [root / "figures/trpo_figure4"]
    for name, summary in summaries.items():
        files.write_atomically(root / f"summaries/{name}.json", files.encode_json(summary))
        for output_name in list_outputs(summary):
            if TABLE in get_output(output_name).kinds:
                write_table(root / f"tables/{name}/{output_name}.md")
            figure_stems.append(root / f"figures/{name}/{output_name}")
    for stem in figure_stems:
        for suffix in (".pdf", ".csv"):
            files.write_atomically(stem.with_suffix(suffix), b"")
        Image.new("RGB", (1800, 900), "white").save(stem.with_suffix(".png"))
    render_page(root)
    return root


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        offline_flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline_flags)


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a copy of a directory's page, and fail on any error, dialog or further request."""
    page, page_errors, urls = browser.new_page(), [], []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda error: page_errors.append(error))
    page.on("request", lambda request: urls.append(request.url))

    def open_copy(directory, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(shutil.copy(directory / "report.html", tmp_path / "alone.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_copy
    page.close()
    assert not page_errors
    assert [url for url in urls if not url.startswith(("data:", "blob:"))] == [
        (tmp_path / "alone.html").as_uri()
    ]


def read_lines(chart, panel_index=0):
    """Return the values of each line that a panel of `chart` draws, by label."""
    script = "({plot}) => plot.series.slice(1).map((line, i) => [line.label, plot.data[i + 1]])"
    return dict(chart.locator("figure").nth(panel_index).evaluate(script))


def test_page_is_self_contained_and_interactive(results_directory, open_page):
    page, label = open_page(results_directory), f"{MARKUP_LABEL} (imported)"
    text = page.text_content("main")
    for expected in ("Runs of 64 steps", "FileNotFoundError", label, "torch 2"):
        assert expected in text
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    figure_names = [path.stem for path in results_directory.glob("figures/*/*.png")]
    chart_count = figure_names.count("curves") + figure_names.count("diagnostics")
    assert len(widths) == len(figure_names) - chart_count
    assert all(widths)
    assert page.locator(".chart").count() == chart_count

    chart = page.locator("[id='runs.128.steps/curves'] .chart")
    assert chart.locator("figcaption").all_text_contents() == list(TASKS)
    chart.get_by_label("Single seeds").check()
    assert sum(", seed " in name for name in read_lines(chart, 1)) == 7
    chart.get_by_role("button", name="None").click()
    assert not read_lines(chart, 1)
    chart.get_by_label(label).check()
    chart.get_by_label("95% intervals").uncheck()
    last_values = {name: values[-1] for name, values in read_lines(chart, 1).items()}
    assert last_values == {label: 129} | {
        f"{label}, seed {n} (finished)": 128 + n for n in range(3)
    }

    with page.expect_download() as download:
        page.click("a[download='runs.128.steps-curves.csv']")
    curves = pd.read_csv(download.value.path())
    imported_curves = curves[curves["method"].str.startswith(MARKUP_LABEL)]
    assert (imported_curves["128 steps"] - imported_curves["seed"]).tolist() == [128] * 6


def test_first_screen_has_the_tally_and_both_papers(published_directory, open_page):
    page = open_page(published_directory)
    tables = map(pd.read_csv, published_directory.glob("tables/*/verdicts.csv"))
    counts = pd.concat(tables)["verdict"].str.removesuffix(" so far").value_counts()
    assert page.locator(".tally b").all_text_contents() == [
        str(counts.get(name, 0)) for name in ("replicates", "does not replicate", "inconclusive")
    ]
    expect(page.locator(".paper-figures img")).to_have_count(2)
    for element in page.locator(".tally, .paper-figures img").all():
        expect(element).to_be_in_viewport(ratio=1)
    assert page.locator(".paper-figures a[href^='#']").all_text_contents() == [*PUBLISHED_NAMES]
    assert page.locator(".experiment[open] h3").all_text_contents() == [MARKUP_LABEL]
    assert f"Version {version('pgbench')}" in page.text_content("pre")
    assert (read_commit() or "") in page.text_content("pre")


def test_links_open_a_verdict_and_then_its_figure(published_directory, open_page):
    page = open_page(published_directory)
    page.click("header a[title^='PPO beats TRPO on almost all tasks']")
    row = page.locator("tr:target")
    expect(row).to_be_in_viewport()
    assert row.locator(".paper").inner_text() == "6 of 7"
    assert re.match(r"\d of 7", row.locator(".ours").inner_text())
    assert row.locator("circle").count() == 7
    row.locator(".evidence").click()
    expect(page.locator(":target img")).to_be_in_viewport()
    expect(page.locator("nav")).to_be_in_viewport(ratio=1)
    expect(page.locator("nav [aria-current]")).to_have_text("PPO paper")
    page.click(":target img")
    expect(page.locator("dialog img")).to_be_visible()
    script = "links => links.filter(link => !document.getElementById(link.hash.slice(1))).length"
    assert page.eval_on_selector_all("a[href^='#']", script) == 0


def test_chart_matches_scipy_and_the_figures(published_directory, open_page):
    page = open_page(published_directory)
    page.click("#trpo_swimmer > summary")
    chart = page.locator("[id='trpo_swimmer/curves'] .chart")
    results = Results.from_record(read_summary(published_directory / "summaries/trpo_swimmer.json"))
    curves = get_curves(results)[results.runs["label"] == "Vine"]

    chart.get_by_label("Smoothing").fill("0")
    lines = read_lines(chart)
    low, high = stats.ttest_1samp(curves, 0).confidence_interval()
    for name, expected in (("", curves.mean()), (", lower bound", low), (", upper bound", high)):
        np.testing.assert_allclose(lines[f"Vine{name}"], expected, atol=0.02)
    chart.get_by_label("Smoothing").fill("3")
    expected = curves.mean().rolling(7, center=True).mean()[3:-3]
    np.testing.assert_allclose(read_lines(chart)["Vine"][3:-3], expected, atol=0.02)

    colors = [path.get_attribute("stroke") for path in chart.locator(".methods path").all()]
    assert colors == [to_hex(style["color"]) for style in get_line_styles(results).values()]
    chart.get_by_role("button", name="None").click()
    chart.get_by_label("Vine").check()
    chart.get_by_label("95% intervals").uncheck()
    script = "({plot}) => ({x: plot.valToPos(25, 'x'), y: plot.valToPos(plot.data[1][24], 'y')})"
    chart.locator(".u-over").hover(position=chart.locator("figure").evaluate(script))
    expect(chart.locator(".readout")).to_have_text(re.compile(r"Vine: [\d.]+ at 25 updates"))


def test_diagnostics_open_on_demand_and_show_medians(published_directory, open_page):
    page = open_page(published_directory)
    assert not page.locator("canvas").count()
    page.evaluate("location.hash = 'trpo_swimmer/diagnostics'")
    chart = page.locator(":target .chart")
    expect(chart.locator("canvas").first).to_be_in_viewport()
    runs = read_summary(published_directory / "summaries/trpo_swimmer.json")["runs"]
    curves = [run["diagnostics"]["kl"] for run in runs if run["label"] == "Vine"]
    np.testing.assert_allclose(read_lines(chart)["Vine"], np.median(curves, axis=0), rtol=1e-3)
    chart.get_by_role("button", name="None").click()
    expect(chart.locator(".readout").first).to_have_text("No curve to show")


@pytest.mark.parametrize(("width", "media"), [(400, "screen"), (1280, "screen"), (703, "print")])
def test_nothing_is_cut_off(published_directory, open_page, width, media):
    page = open_page(published_directory, width)
    if media == "print":
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media=media)
    else:
        page.eval_on_selector_all("details", "all => all.forEach(item => item.open = true)")
    expect(page.locator("[id$='/curves'] canvas")).to_have_count(7 + 1 + 1)
    script = """elements => elements.filter(element => element.checkVisibility() && (
        element.scrollWidth > element.clientWidth + 1
        || element.getBoundingClientRect().right > innerWidth
    )).map(element => element.outerHTML.slice(0, 80))"""
    assert page.eval_on_selector_all("html, .table, td, img, canvas", script) == []
    assert page.locator(".stacked").count() > 0 if width == 400 else not page.is_visible(".stacked")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ppo_objectives", "ppo"),
        ("trpo_gymnasium_swimmer", "trpo"),
        ("lecture_grid_world", "lecture"),
        ("classic_control", "benchmark"),
        ("library_defaults", "benchmark"),
        ("ppo_my_idea", "own"),
        ("runs.128.steps", "own"),
    ],
)
def test_section_follows_from_the_name(name, expected):
    assert get_section_name(name) == expected


def test_first_screen_prefers_a_completely_published_experiment(published_directory):
    summary_path = published_directory / f"summaries/{PUBLISHED_NAMES[0]}.json"
    complete = read_experiment_view(published_directory, summary_path)
    results = replace(complete.results, missing_tasks=["Hopper-v5"])
    partial = replace(complete, name="ppo_partial", results=results)
    for experiments, expected in (([partial, complete], complete), ([partial], partial)):
        (entry,) = select_paper_figures(published_directory, [Section("ppo", "", experiments)])
        assert [experiment.name for experiment in entry.experiments] == [expected.name]


def test_downloads_beyond_the_budget_become_relative_links(tmp_path):
    stem = tmp_path / "figures/a #1/curves"
    for suffix, size in ((".png", DOWNLOAD_BUDGET - 5), (".pdf", 5), (".csv", 1)):
        files.write_atomically(stem.with_suffix(suffix), b"x" * size)
    embed_downloads(downloads := read_downloads(tmp_path, stem, (".png", ".pdf", ".csv")))
    assert [download.url for download in downloads] == [
        "figures/a%20%231/curves.png",
        "data:application/pdf;base64,eHh4eHg=",
        "data:text/csv;base64,eA==",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_the_tables_compile(results_directory, tmp_path):
    assert compile_latex_tables(list(results_directory.glob("tables/*/*.tex")), tmp_path)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_a_table_wider_than_the_page_is_split(tmp_path):
    cells = {f"InvertedDoublePendulum-v{n}": ["★ -1234 ± 5678 †5"] for n in range(9)}
    text = format_latex_table(
        "", pd.DataFrame({"Method": ["No clipping, constant step size"]} | cells), False
    )
    assert all(text.count(task) == 1 for task in cells)
    assert text.count("No clipping") == text.count("begin{tabular}") > 1
    (tmp_path / "wide.tex").write_text(text)
    assert compile_latex_tables([tmp_path / "wide.tex"], tmp_path)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
@pytest.mark.parametrize(
    ("cell", "columns", "prose"),
    [("12", 1, False), ("-1234 ± 5678", 9, False), ("Clipping beats no clipping " * 3, 4, True)],
)
def test_a_table_longer_than_the_page_is_continued(tmp_path, cell, columns, prose):
    labels = [f"trial {n:03}" for n in range(120)]
    reported_identities = pd.DataFrame(
        {"Method": labels} | {f"Task-v{n}": cell for n in range(columns)}
    )
    text = format_latex_table("A long caption. " * 30, reported_identities, prose)
    assert all(label in text for label in labels)
    assert text.count("Continued.") == text.count("begin{table}") - 1 > 0
    (tmp_path / "long.tex").write_text(text)
    assert compile_latex_tables([tmp_path / "long.tex"], tmp_path)


def test_every_figure_has_its_data(results_directory):
    figure_directory = results_directory / "figures/runs.128.steps"
    names = {"sweep", "curves", "aggregates", "profiles", "efficiency", "diagnostics"}
    assert {path.stem for path in figure_directory.glob("*.png")} == names
    assert all(len(pd.read_csv(figure_directory / f"{name}.csv")) for name in names)
    assert "clip_fraction" in set(pd.read_csv(figure_directory / "diagnostics.csv")["diagnostic"])


def test_python_api_matches_the_report(results_directory):
    with pytest.raises(InputError, match="runs of 64 steps; runs of 128 steps"):
        compare(results_directory)
    runs = [results_directory / "runs" / task for task in TASKS]
    saved = pd.read_csv(results_directory / "tables/runs.128.steps/aggregates.csv")
    pd.testing.assert_frame_equal(compare(runs), saved)
    assert plot(runs, "profiles")._repr_png_().startswith(b"\x89PNG")
    assert load_episodes(runs).groupby("method")["run"].nunique().tolist() == [6, 4, 4]
    assert load_updates(runs).groupby("run")["steps"].agg(list).tolist() == [[64, 128]] * 8


def test_runs_that_an_experiment_shows_are_not_shown_twice(results_directory):
    runs = find_runs(results_directory)
    reported_identities = {
        run["identity"] for run in runs.values() if "imported" not in run or run["task"] == TASKS[0]
    }
    (record,) = summarize_by_budget(runs, reported_identities).values()
    assert (record["tasks"], len(record["runs"])) == ([TASKS[1]], 7)


def test_only_seeds_of_one_method_share_a_label():
    def make_manifest(identity, seed=0, amount=10, code="a", **settings):
        key = {"algorithm": "ppo", "task": "X", "seed": seed, "settings": settings}
        budget = {"unit": "steps", "amount": amount}
        return key | {"budget": budget, "identity": identity, "ended": identity, "code": code}

    assert make_labels(
        [make_manifest(1), make_manifest(2, seed=1), make_manifest(3, epochs=3)]
    ) == ["ppo", "ppo", "ppo epochs=3"]
    assert make_labels([make_manifest(1), make_manifest(2, amount=20)]) == [
        "ppo, 10 steps",
        "ppo, 20 steps",
    ]
    assert make_labels([make_manifest(2), make_manifest(1, seed=1, code="b")]) == [
        "ppo, version 2",
        "ppo, version 1",
    ]


def test_page_uses_singular_nouns_and_shows_the_cause_of_a_finished_run(tmp_path):
    train_runs(tmp_path, make_run())
    (summary,) = summarize_by_budget(find_runs(tmp_path)).values()
    summary["runs"][0]["cause"] = "no update changed the policy"
    summary |= {"budget": {"unit": "updates", "amount": 1}, "show": []}
    files.write_atomically(tmp_path / "summaries/single.json", files.encode_json(summary))
    render_page(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert ">1 seed, 1 update<" in page
    assert ">1 run, trained in" in page
    assert "ppo on CartPole-v1, seed 0: no update changed the policy" in page
