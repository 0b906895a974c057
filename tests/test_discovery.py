"""How reports group stored runs: task versions, and imported seeds of different lengths."""

import json
import shutil

import numpy as np
import pytest

from helpers import make_run, train_runs
from pgbench import InputError, compare, import_runs, load_episodes, plot, report

TASK = "CartPole-v1"


@pytest.fixture(scope="module")
def trained_run(tmp_path_factory):
    (stored,) = train_runs(tmp_path_factory.mktemp("trained"), make_run())
    return stored


@pytest.fixture
def store_run(trained_run, tmp_path):
    """Return a function that stores a copy of `trained_run` under another algorithm and task."""

    def store_copy(algorithm, task_version, task=TASK, seed=0):
        identity = f"{algorithm}-{task_version}-{seed}"
        directory = shutil.copytree(trained_run.path, tmp_path / "runs" / f"seed{identity}")
        manifest = trained_run.manifest | {
            "identity": identity,
            "algorithm": algorithm,
            "task": task,
            "seed": seed,
            "settings": {},
            "code": f"code of {algorithm}",
            "task_code": f"hash {task_version}",
            "ended": f"2027-01-0{task_version}",
        }
        (directory / "manifest.json").write_text(json.dumps(manifest))

    return store_copy


def import_seeds(root, lengths, task=TASK, interval=10):
    """Import a seed per entry of `lengths`, whose return is its step."""
    rows = [
        f"{seed},{step},{step}\n"
        for seed, length in enumerate(lengths)
        for step in range(length, 0, -interval)[::-1]
    ]
    (root / "log.csv").write_text("seed,step,return\n" + "".join(rows))
    import_runs(root / "log.csv", "external", task, root)


def test_task_versions_are_never_compared_as_one_task(store_run, tmp_path):
    store_run("ppo", 1)
    store_run("ppo-noclip", 2)
    names = [f"{TASK} (version 1)", f"{TASK} (version 2)"]
    table = compare(tmp_path, "final_returns")
    assert dict(zip(table["method"], table["task"], strict=True)) == {
        "ppo": names[0],
        "ppo-noclip": names[1],
    }
    for name in ("aggregates", "improvement"):
        with pytest.raises(InputError, match="Different versions of a task"):
            compare(tmp_path, name)
    assert [ax.get_title() for ax in plot(tmp_path).axes] == names
    assert set(load_episodes(tmp_path)["method"]) == {
        "ppo, task version 1",
        "ppo-noclip, task version 2",
    }
    assert f"<th>{names[1]}</th>" in report(tmp_path).read_text().replace("<wbr>", "")


def test_algorithms_with_different_code_share_an_unchanged_task(store_run, tmp_path):
    store_run("ppo", 1)
    store_run("ppo-noclip", 1)
    assert set(compare(tmp_path, "final_returns")["task"]) == {TASK}
    assert set(load_episodes(tmp_path)["method"]) == {"ppo", "ppo-noclip"}


def test_only_the_latest_shared_task_version_is_pooled(store_run, tmp_path):
    for algorithm in ("ppo", "ppo-noclip"):
        store_run(algorithm, 1)
        store_run(algorithm, 2)
    table = compare(tmp_path)
    assert set(table["method"]) == {"ppo", "ppo-noclip"}
    assert f"(IQM) on {TASK} (version 2);" in table.attrs["caption"]
    assert f"another version of a pooled task: {TASK} (version 1)" in table.attrs["caption"]


@pytest.mark.parametrize(
    ("task", "versions", "expected_suffix"),
    [
        (TASK, [1], ""),
        (TASK, [1, 2], " (version 2)"),
        ("absent_module:Maze", [1], ""),
        ("absent_module:Maze", [1, 2], " (version unknown)"),
    ],
)
def test_imported_runs_join_a_task_version(task, versions, expected_suffix, store_run, tmp_path):
    for version in versions:
        store_run("ppo", version, task)
    import_seeds(tmp_path, [128], task)
    tasks = compare(tmp_path, "final_returns").set_index("method")["task"]
    assert tasks["external (imported)"] == task + expected_suffix


@pytest.mark.parametrize(
    ("lengths", "expected_steps", "expected_seeds"),
    [
        ([1000, 1000, 300, 1000, 1000], 1000, "seeds 0-1, 3-4 (seed 2 incomplete)"),
        ([1000, 1000, 1000, 1000, 950], 1000, "seeds 0-3 (seed 4 incomplete)"),
        ([1000, 200, 200], 1000, "seed 0 (seeds 1-2 incomplete)"),
        ([1000, 993, 987], 987, "seeds 0-2"),
    ],
)
def test_a_short_seed_does_not_truncate_others(lengths, expected_steps, expected_seeds, tmp_path):
    import_seeds(tmp_path, lengths)
    (row,) = compare(tmp_path, "final_returns").to_dict("records")
    assert (row["steps"], row["seed_list"]) == (expected_steps, expected_seeds)
    assert row["seeds"] + row["seeds_incomplete"] == len(lengths)
    assert row["mean"] > 0.9 * expected_steps


def test_an_incomplete_seed_is_plotted_and_listed(tmp_path):
    import_seeds(tmp_path, [1000, 1000, 300])
    figure = plot(tmp_path)
    assert figure.legends[0].texts[0].get_text() == "external (imported) (1 incomplete)"
    assert [np.nanmax(line.get_ydata()) for line in figure.axes[0].lines] == [1000, 300]
    assert np.isnan(figure.axes[0].lines[1].get_ydata()[30:]).all()
    assert "seed 2: incomplete after 300 steps" in report(tmp_path).read_text().replace("<wbr>", "")


def test_a_short_seed_counts_in_a_budget_that_it_covers(store_run, tmp_path):
    store_run("ppo", 1)
    import_seeds(tmp_path, [1000, 300, 50])
    seed_lists = compare(tmp_path, "final_returns").set_index("method")["seed_list"]
    assert seed_lists["external (imported)"] == "seeds 0-1 (seed 2 incomplete)"
