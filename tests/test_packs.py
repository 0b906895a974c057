"""A run's result is independent of its pack and, up to rounding, of compilation."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import toy_tasks
from helpers import StoredRun, collect_first_rollout, make_run, requires_compiler, train_runs
from pgbench.compilation import compiler
from pgbench.compilation.tracing import approximate_tanh
from pgbench.environments.tasks import ARRAY_ENVS
from pgbench.runs.packing import MAX_RUNS, estimate_pack_cost, make_packs
from pgbench.training.loop import TrainingLoop

ALGORITHM_NAMES = ["reinforce-baseline", "trpo", "ppo"]
COMPILE_MODES = [False, pytest.param(True, marks=requires_compiler)]


@pytest.mark.parametrize("compile", COMPILE_MODES)
@pytest.mark.parametrize("algorithm", ALGORITHM_NAMES)
def test_run_is_identical_for_any_pack_size(algorithm, compile, tmp_path):
    runs = [make_run(algorithm, "InvertedPendulum-v5", seed, compile=compile) for seed in range(17)]
    full_pack = train_runs(tmp_path / "17", *runs)
    assert full_pack[0].manifest["compiled"] == compile
    assert not full_pack[0].episodes.equals(full_pack[1].episodes)
    for pack_size in (1, 2, 5):
        for stored, expected in zip(
            train_runs(tmp_path / str(pack_size), *runs[-pack_size:]),
            full_pack[-pack_size:],
            strict=True,
        ):
            stored.assert_identical(expected)


@pytest.mark.parametrize("task", ARRAY_ENVS)
def test_mixed_pack_matches_a_single_run_on_every_array_task(task, tmp_path):
    runs = [
        make_run(algorithm, task, seed, hidden=[30])
        for seed in (0, 1)
        for algorithm in ("ppo", "trpo")
    ]
    packed, (single,) = (
        train_runs(tmp_path / "pack", *runs)[-1],
        train_runs(tmp_path / "single", runs[-1]),
    )
    assert packed.updates.equals(single.updates)
    np.testing.assert_array_equal(packed.weights["body.1.weight"], single.weights["body.1.weight"])


@requires_compiler
@pytest.mark.parametrize("algorithm", ALGORITHM_NAMES)
def test_compiled_updates_match_eager_updates(algorithm):
    results = []
    for compile in (False, True):
        learner, rollout = collect_first_rollout(
            make_run(algorithm, "InvertedPendulum-v5", compile=compile)
        )
        results.append((learner.update(rollout, progress_remaining=1), learner.agent.weights))
    assert results[1][0] == pytest.approx(results[0][0], rel=1e-3, abs=1e-6)
    torch.testing.assert_close(results[1][1], results[0][1], atol=2e-5, rtol=0)


@requires_compiler
def test_compiled_categorical_sampling_supports_any_pack_size():
    def collect_actions(pack_size, compiled):
        runs = [
            make_run(task=toy_tasks.BANDITS[1], seed=seed, actors=2) for seed in range(pack_size)
        ]
        collector = TrainingLoop(runs, compiled).collector
        return [collector.take_rollout(collector.collect())[0].actions for _ in runs]

    expected = collect_actions(9, compiled=False)
    for pack_size in (1, 9):
        np.testing.assert_array_equal(
            collect_actions(pack_size, compiled=True), expected[:pack_size]
        )


@requires_compiler
@pytest.mark.parametrize(
    ("function", "expected_reason"),
    [
        (lambda rows: rows * 3 / len(rows), "a fixed number of rows"),
        (lambda rows: rows if rows.shape[0] < 100 else 0 * rows, "something else on each call"),
        (lambda rows: rows + 1e-9 * np.random.rand(), "something else on each call"),
        (lambda rows: rows if rows.sum() > 0 else -rows, "test_packs.py, line"),
        (lambda rows: (rows.long() // rows.long()).float(), "a value that could be 0"),
    ],
)
def test_untraceable_function_runs_uncompiled(function, expected_reason, capsys):
    compiler.print_fallback_reason.cache_clear()
    assert compiler.compile_function(function, enabled=True)(torch.ones(3)).tolist() == [1, 1, 1]
    assert expected_reason in capsys.readouterr().err


def add_dot_products(matrix, totals, rows):
    totals += (rows @ matrix).sum(0)


def add_sorted_rows(matrix, totals, rows):
    totals += (rows @ matrix).sort(1).values.sum(0)  # The wrapper calls torch for the sort.


def add_positive_rows(matrix, totals, rows):
    totals += rows[rows[:, 0] > 0].sum(0)  # The shape depends on the values.


@requires_compiler
@pytest.mark.parametrize("function", [add_dot_products, add_sorted_rows, add_positive_rows])
def test_a_repeated_call_reads_the_current_values_of_its_tensors(function):
    generator = torch.Generator().manual_seed(0)
    matrix, rows, actual, expected = torch.eye(4), torch.zeros(9, 4), *torch.zeros(2, 4)
    compiled_function = compiler.compile_function(function, matrix, enabled=True)
    for _ in range(3):
        matrix.normal_(generator=generator)
        rows.normal_(generator=generator)
        compiled_function(actual, rows)
        function(matrix, expected, rows)
        torch.testing.assert_close(actual, expected)


def test_strided_or_mismatched_tensors_bypass_the_compiled_kernel():
    strided = torch.arange(6.0)[::2]
    assert compiler.compile_function(torch.neg, enabled=True)(strided).tolist() == [0, -2, -4]
    with pytest.raises(RuntimeError, match="must match"):
        add = compiler.compile_function(lambda pair: torch.add(*pair), enabled=True)
        add((torch.ones(3), torch.ones(2)))


@requires_compiler
def test_cached_kernel_loads_without_tracing(tmp_path):
    run = make_run(task="InvertedPendulum-v5", compile=True)
    (stored,) = train_runs(tmp_path / "parent", run)
    script = f"""
import pathlib, sys
from pgbench.runs.spec import RunSpec
from pgbench.training.packs import train_pack
train_pack([RunSpec.from_key({run.key!r})], pathlib.Path("subprocess"))
assert "pgbench.compilation.tracing" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    stored.assert_identical(StoredRun(tmp_path / "subprocess", run))


def test_approximate_tanh_matches_tanh():
    inputs = torch.cat([torch.linspace(-20, 20, 100_001), torch.logspace(-20, 0, 1000)])
    torch.testing.assert_close(
        approximate_tanh(inputs).double(), inputs.double().tanh(), atol=0, rtol=5e-7
    )


@pytest.mark.parametrize("core_count", [1, 2, 16])
def test_packs_contain_each_run_once_and_balance_the_load(core_count):
    runs = [
        make_run(algorithm, task, seed, steps=1_000_000)
        for algorithm in ALGORITHM_NAMES
        for task in ("Hopper-v5", "Walker2d-v5", "Reacher-v5")
        for seed in range(20)
    ]
    assert len(make_packs(runs[:3], sys.maxsize)) == 3
    packs = make_packs(runs, core_count)
    assert sorted(run.identity for pack in packs for run in pack) == sorted(
        run.identity for run in runs
    )
    assert all(len(pack) <= MAX_RUNS and len({run.task for run in pack}) == 1 for pack in packs)
    core_loads = np.zeros(core_count)
    for pack in packs:
        core_loads[core_loads.argmin()] += estimate_pack_cost(pack)
    assert core_loads.mean() > 0.9 * core_loads.max()
