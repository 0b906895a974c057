"""The uncompiled golden runs. `make golden` also checks the compiled ones."""

import os
import subprocess
import sys

import pytest

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.runs.identity import is_source_verified
from pgbench.verification import golden

CASES = golden.load_cases()
STEP_SIZE_SETTINGS = ("learning_rate", "max_kl", "search_std")


def test_every_algorithm_is_recorded_at_its_revision_and_verified():
    recorded = {(case["algorithm"], case["revision"]) for case in CASES.values()}
    assert recorded == {(name, entry.revision) for name, entry in ALGORITHMS.items()}
    assert [name for name in ALGORITHMS if not is_source_verified(name)] == [], "run make golden"


@pytest.mark.parametrize("name", CASES)
def test_a_run_has_its_recorded_values_in_both_modes(name):
    actual = golden.train_case(CASES[name], "uncompiled")
    for mode in golden.MODES:
        assert golden.find_differences(actual, CASES[name][mode]) == []


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("CartPole-v1")])
def test_a_step_size_that_is_1_percent_off_changes_more_than_its_own_column(name):
    case = CASES[name]
    settings = golden.make_run_spec(case, "uncompiled").settings
    setting = next(name for name in STEP_SIZE_SETTINGS if hasattr(settings, name))
    actual = golden.train_case(case, "uncompiled", **{setting: 1.01 * getattr(settings, setting)})
    expected = {key: column for key, column in case["uncompiled"].items() if key != setting}
    assert golden.find_differences(actual, expected)


def test_the_values_hold_without_vector_instructions():
    """Torch, MKL and NumPy then run other code, as they do on another CPU type."""
    variables = {
        "ATEN_CPU_CAPABILITY": "default",
        "MKL_CBWR": "COMPATIBLE",
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
    }
    script = """
from pgbench.verification import golden
cases = golden.load_cases()
actual = {name: golden.train_case(case, "uncompiled") for name, case in cases.items()}
assert any(actual[name] != case["uncompiled"] for name, case in cases.items())
for name, case in cases.items():
    differences = golden.find_differences(actual[name], case["uncompiled"])
    assert not differences, (name, differences)
"""
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=os.environ | variables, check=True)
