"""The docs refer to what exists, their examples work, and the README's figures match the data."""

import re
import runpy
from itertools import chain
from pathlib import Path

import pandas as pd
import pytest

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.experiments.looks import LookSchedule
from pgbench.experiments.schema import list_builtin_experiments, read_experiment
from pgbench.experiments.targets import read_targets
from pgbench.reporting import verdicts
from pgbench.reporting.results_page import load_published_results, load_published_runs
from pgbench.runs.packing import estimate_pack_cost, make_packs
from test_architecture import LAYERS

ROOT = Path(__file__).parents[1]
PAGE_PATHS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
README = (ROOT / "README.md").read_text()
README_PROSE = " ".join(README.split())


def read_code_blocks(page_name, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page_name).read_text(), re.S)


def list_anchors(page_path):
    """Return the anchors that GitHub generates for the headings of `page_path`."""
    headings = re.findall(r"^#+ (.+)", page_path.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def published_verdicts():
    """The verdict of each published claim, indexed by experiment and claim."""
    return pd.concat(
        {
            name: verdicts.build_table(results).data.set_index("claim")["verdict"]
            for name, results in load_published_results().items()
            if results.claims
        }
    )


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_links_resolve_to_files_headings_and_names(page_path):
    links = re.findall(r"\[([^][]+)\]\((?!http)([^)#]*)#?([^)]*)\)", page_path.read_text())
    for text, relative_path, anchor in links:
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists(), relative_path
        if anchor:
            assert anchor in list_anchors(target_path), f"{relative_path}#{anchor}"
        if relative_path and (name := re.fullmatch(r"`(\w+)`", text)):
            assert re.search(rf"(def |class |^){name[1]}\b", target_path.read_text(), re.M), text


def test_every_setting_is_listed_with_its_defaults():
    rows = dict(
        re.findall(r"^\| `(\w+)` \| (.+?) \|", (ROOT / "docs/settings.md").read_text(), re.M)
    )
    defaults = [entry.settings_class().model_dump(mode="json") for entry in ALGORITHMS.values()]
    assert set(rows) == {name for values in defaults for name in values}
    for values in defaults:
        for name, value in values.items():
            assert ("null" if value is None else str(value).lower()) in rows[name], name


def test_example_experiment_is_valid(tmp_path):
    (example,) = read_code_blocks("docs/experiments.md", "yaml")
    (tmp_path / "mine.yaml").write_text(example)
    assert len(read_experiment(tmp_path / "mine.yaml").runs) == 30


def test_example_algorithm_defines_a_registry_entry(tmp_path):
    (example,) = read_code_blocks("docs/architecture.md", "python")
    # Eager imports fail at once if the example names something that does not exist.
    (tmp_path / "example.py").write_text(re.sub(r"^lazy ", "", example, flags=re.M))
    (entry,) = runpy.run_path(str(tmp_path / "example.py"))["ALGORITHMS"]
    assert entry.name not in ALGORITHMS
    assert entry.settings_class().learning_rate > 0


def test_architecture_diagram_has_the_tested_import_order():
    (diagram,) = read_code_blocks("docs/architecture.md", "text")
    expected = [layer for layer in LAYERS if not layer.startswith("__")]
    assert [line.split()[0] for line in diagram.splitlines()] == expected


def test_readme_links_to_every_page():
    assert [path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in README] == []


def test_readme_has_the_published_run_count_and_training_time():
    runs = pd.DataFrame(chain.from_iterable(map(load_published_runs, list_builtin_experiments())))
    runs = runs.drop_duplicates("identity")
    core_hours = runs["cpu_seconds"].sum() / 3600
    assert f" {len(runs):,} runs, which took {core_hours:.1f} core-hours" in README_PROSE


def test_readme_has_the_published_verdict_counts(published_verdicts):
    outcomes = published_verdicts.str.replace(" at reduced scale| so far", "", regex=True)
    counts = outcomes.value_counts()
    assert (
        f"Of {counts.sum()} claims, {counts['replicates']} replicate, "
        f"{counts['does not replicate']} do not, and {counts['inconclusive']} are inconclusive"
    ) in README_PROSE


def test_readme_quotes_published_verdicts(published_verdicts):
    rows = re.findall(r"^\| `(\w+)` \| (.+) \| (.+) \|$", README, re.M)
    assert rows
    expected = published_verdicts.to_dict()
    for experiment_name, claim, verdict in rows:
        assert verdict == expected[experiment_name, claim], claim


def test_readme_has_the_estimated_cost_of_the_full_replication():
    def estimate_core_hours(labeled_runs):
        packs = make_packs(dict.fromkeys(run for _, run in labeled_runs), cores=16)
        return sum(map(estimate_pack_cost, packs)) / 3600e6

    experiments = read_targets(None)["all"].values()
    first_runs = [run for experiment in experiments for run in experiment.runs]
    later_runs = [run for entry in experiments for run in LookSchedule(entry).possible_runs]
    assert (
        f"an estimated {estimate_core_hours(first_runs):.0f} core-hours, "
        f"and up to {estimate_core_hours(first_runs + later_runs):.0f} if"
    ) in README_PROSE


@pytest.mark.parametrize(
    ("workload", "peer", "phrase"),
    [
        (
            "PPO",
            "Stable-Baselines3",
            "runs {:.0f} times as fast as Stable-Baselines3 on the MuJoCo tasks",
        ),
        ("PPO", "RLtools", "On MuJoCo it is {:.1f} times as fast as RLtools"),
        (
            "PPO on classic control",
            "Stable-Baselines3",
            "and {:.0f} times as fast on classic control",
        ),
        ("PPO on classic control", "rejax", "{:.1f} times the speed of rejax"),
    ],
)
def test_readme_has_the_benchmarked_speedups(workload, peer, phrase):
    pattern = rf"^\| {workload}, 12 runs +\| speed-up over {peer} +\| +([\d.]+)"
    (speedup,) = re.findall(pattern, (ROOT / "docs/speed.md").read_text(), re.M)
    assert phrase.format(float(speedup)) in README_PROSE
