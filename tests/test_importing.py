"""Seeds, methods and storage of imported runs, whatever the log's format."""

import json
import tracemalloc

import numpy as np
import pytest
from matplotlib.text import Text

from helpers import make_run, train_runs
from import_helpers import format_table, import_episodes, import_rows, write_files
from pgbench import InputError, compare, import_runs, load_episodes, load_policy, plot
from pgbench.cli.main import main

DIFFERENT_METHODS = "do not look like seeds of one method"


def test_a_log_may_grow_but_never_replaces_another(tmp_path):
    import_episodes(tmp_path, "step,return\n10,1\n")
    assert len(import_episodes(tmp_path, "step,return\n10,1\n20,2\n")) == 2
    with pytest.raises(InputError, match="was imported with other returns"):
        import_episodes(tmp_path, "step,return\n10,5\n20,6\n")
    import_episodes(tmp_path, "step,return\n10,5\n20,6\n", seed=1)
    with pytest.raises(InputError, match="already imported, as seed 1"):
        import_episodes(tmp_path, "step,return\n10,5\n20,6\n", seed=2)
    assert load_episodes(tmp_path / "out")["episode_return"].tolist() == [1, 2, 5, 6]
    with pytest.raises(InputError, match="have no policy"):
        load_policy(tmp_path / "out")


def test_a_later_import_must_have_the_same_hyperparameters(tmp_path):
    import_episodes(tmp_path, "seed,lr,step,return\n0,0.1,10,1\n")
    import_episodes(tmp_path, "seed,lr,step,return\n1,1e-1,10,2\n")
    with pytest.raises(InputError, match="differ in 'lr'; use another --label"):
        import_episodes(tmp_path, "seed,lr,step,return\n2,0.01,10,3\n")


def test_imported_runs_are_truncated_where_trained_runs_stopped(tmp_path):
    import_episodes(tmp_path, "step,return\n20,1\n110,1\n128,3\n129,1000\n")
    train_runs(tmp_path / "out", make_run(steps=100))
    means = compare(tmp_path / "out", "final_returns").set_index("method")["mean"]
    assert means["baseline (imported)"] == 2


def test_each_seed_is_stored_at_its_own_length(tmp_path, capsys):
    rows = [(seed, 1000 * n, n) for seed in range(3) for n in range(1, 11 if seed else 4)]
    import_episodes(tmp_path, format_table("seed,step,return", rows))
    paths = sorted(tmp_path.glob("out/**/manifest.json"))
    budgets = [json.loads(path.read_text())["budget"]["amount"] for path in paths]
    assert budgets == [3000, 10_000, 10_000]
    assert not capsys.readouterr().err


def test_loaded_episodes_of_a_short_seed_are_incomplete(tmp_path):
    rows = [(seed, 1000 * n, n) for seed in range(3) for n in range(1, 11 if seed else 4)]
    episodes = import_episodes(tmp_path, format_table("seed,step,return", rows))
    statuses = episodes.groupby("seed")["status"].unique().map(list).tolist()
    assert statuses == [["incomplete"], ["finished"], ["finished"]]


def test_captions_name_imported_evaluations(tmp_path):
    def get_captions():
        figure_text = " ".join(text.get_text() for text in plot(tmp_path / "out").findobj(Text))
        return compare(tmp_path / "out", "final_returns").attrs["caption"], figure_text

    np.savez(tmp_path / "evaluations.npz", timesteps=[32, 64, 128], results=[[1], [2], [3]])
    import_episodes(tmp_path, tmp_path / "evaluations.npz")
    caption, figure_text = get_captions()
    assert "the mean of its last evaluation returns" in caption
    assert "training" not in caption
    assert "Evaluation return," in figure_text

    train_runs(tmp_path / "out", make_run(steps=128))
    caption, figure_text = get_captions()
    assert "last training episodes" in caption
    assert "(evaluation returns for baseline (imported))" in caption
    assert "Training or evaluation return," in figure_text


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["seed_7/a.csv", "seed=2/b.csv"], [2, 7]),
        (["CartPole-v1_3/a.csv", "CartPole-v1_10/a.csv"], [3, 10]),
        (["first/a.csv", "second/a.csv"], [0, 1]),
        (["run_a/a.csv", "run_b/a.csv"], [0, 1]),
        (["seed0.csv", "another.csv"], [0, 1]),
        (["ppo_lr0.1_seed3/a.csv", "ppo_lr0.1_seed4/a.csv"], [3, 4]),
        (["ppo_1/a.csv", "a2c_1/a.csv"], DIFFERENT_METHODS),
        (["ppo/a.csv", "dqn/a.csv"], DIFFERENT_METHODS),
        (["baseline.csv", "proposed.csv"], DIFFERENT_METHODS),
        (["ppo_seed1/a.csv", "sac_seed2/a.csv"], DIFFERENT_METHODS),
        (["seed1_ppo/a.csv", "seed2_sac/a.csv"], DIFFERENT_METHODS),
        (["lr0.1_seed1/a.csv", "lr0.01_seed2/a.csv"], DIFFERENT_METHODS),
        (["batch=64/a.csv", "batch=128/a.csv"], DIFFERENT_METHODS),
        (["train/a.csv", "eval/a.csv"], DIFFERENT_METHODS),
        (["seed0.csv", "old/seed9.csv"], "logs of its own and in subdirectories"),
    ],
)
def test_names_determine_seeds_or_are_rejected(names, expected, tmp_path):
    directory = write_files(tmp_path / "logs", dict.fromkeys(names, "step,return\n1,2"))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            import_episodes(tmp_path, directory)
    else:
        assert import_episodes(tmp_path, directory)["seed"].tolist() == expected


def test_logs_that_end_at_nearly_the_same_step_share_a_section(tmp_path):
    pairs = ("A", "CartPole-v1"), ("B", "Acrobot-v1"), ("B", "CartPole-v1"), ("A", "Acrobot-v1")
    for last_step, (label, task) in enumerate(pairs, 997):
        (tmp_path / "a.csv").write_text(f"step,return\n300,1\n600,1\n{last_step},1")
        import_runs(tmp_path / "a.csv", label, task, tmp_path)
    assert len(compare(tmp_path, "final_returns")) == 4


def test_the_command_line_selects_columns(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.csv": "n,x,y\n4,1000,7\n5,1000,8\n"})
    arguments = ["import", tmp_path / "a.csv", "--label", "A", "--task", "CartPole-v1"]
    arguments += ["--step-column", "x", "--return-column", "y", "--seed-column", "n"]
    monkeypatch.setattr("sys.argv", ["pgbench", *map(str, arguments), "--out", str(tmp_path)])
    monkeypatch.setattr("pgbench.utils.process.configure_process", lambda: None)
    main()
    rows = load_episodes(tmp_path)[["seed", "step", "episode_return"]].to_numpy().tolist()
    assert rows == [[4, 1000, 7], [5, 1000, 8]]


@pytest.mark.parametrize(
    ("name", "header", "row_format"),
    [
        ("table.csv", "seed,step,return", "{seed},{index}0,123.25\n"),
        ("monitor.csv", '#{"t_start": 1.0}\nr,l,t', "123.25,20,{index}.5\n"),
    ],
)
def test_peak_memory_is_at_most_five_times_the_file_size(name, header, row_format, tmp_path):
    import_rows(tmp_path, "step,return\n1,2")  # Completes the lazy imports.
    rows = "".join(row_format.format(seed=index % 3, index=index) for index in range(150_000))
    path = write_files(tmp_path, {name: f"{header}\n{rows}"}) / name
    tracemalloc.start()
    try:
        run_directories = import_runs(path, "large", "CartPole-v1", tmp_path / "large")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes <= 5 * path.stat().st_size
    assert len(load_episodes(run_directories)) == 150_000
