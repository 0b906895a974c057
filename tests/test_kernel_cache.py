"""Training with a compiler that is missing or broken, and with a damaged or read-only cache."""

import shutil

import pytest
import torch

from helpers import interrupt_training, make_run, train_runs
from pgbench.compilation import compiler, kernels, tracing
from pgbench.compilation.errors import NOTICE_MARKER_VARIABLE, print_uncompiled_reason
from pgbench.measurements import Measurement
from pgbench.utils import machine

pytestmark = pytest.mark.skipif(not machine.get_compiler_version(), reason="no C++ compiler")
TASK = "InvertedPendulum-v5"


@pytest.fixture
def use_cache(monkeypatch):
    """A function that makes this process forget its kernels, and sets the cache's directory."""

    def set_cache_directory(directory=None):
        monkeypatch.setattr(compiler, "_kernels", {})
        if directory:
            monkeypatch.setattr(kernels, "user_cache_path", lambda name: directory)

    print_uncompiled_reason.cache_clear()
    return set_cache_directory


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        ("missing compiler", "there is no working C++ compiler"),
        ("compiler stub", "there is no working C++ compiler"),
        ("old compiler", "the C++ compiler failed"),
        ("read-only cache", "the kernel cache is not writable"),
    ],
)
def test_without_kernels_training_works_and_says_why_once(
    problem, reason, use_cache, tmp_path, monkeypatch, capsys
):
    (tmp_path / "file").touch()
    use_cache(tmp_path / ("file/cache" if problem == "read-only cache" else "cache"))
    old_compiler = 'case "$*" in *-std=*) echo "error: too old" >&2; exit 1;; esac; exec g++ "$@"'
    command = {
        "missing compiler": "no-such-compiler",
        "compiler stub": write_script(tmp_path / "stub", "exit 1"),
        "old compiler": write_script(tmp_path / "old-g++", old_compiler),
    }.get(problem, "g++")
    monkeypatch.setenv("CXX", command)
    monkeypatch.setitem(tracing.INDUCTOR_OPTIONS, "cpp.cxx", (command,))
    stored = train_runs(tmp_path, *(make_run(seed=seed, compile=True) for seed in range(2)))
    assert [run.manifest["compiled"] for run in stored] == [False, False]
    assert stored[0].manifest["uncompiled_reason"].startswith(reason)
    assert capsys.readouterr().err.count(reason) == 1
    stored[1].assert_identical(*train_runs(tmp_path, make_run(seed=1, compile=False)))


def test_the_jobs_of_a_pipeline_print_the_reason_once(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(NOTICE_MARKER_VARIABLE, str(tmp_path / "marker"))
    for _ in range(2):
        print_uncompiled_reason.__wrapped__("a reason")  # Without the cache, as in a new process.
    assert capsys.readouterr().err.count("a reason") == 1


def test_a_measurement_works_without_kernels(use_cache, tmp_path, monkeypatch):
    use_cache(tmp_path)
    monkeypatch.setenv("CXX", "no-such-compiler")
    (row,) = Measurement("random_policy", [make_run(compile=True)], 3).compute_rows()
    assert len(row["returns"]) == 3


def test_the_compiler_may_be_a_command_with_arguments(monkeypatch):
    expected = machine.get_compiler_version()
    monkeypatch.setenv("CXX", "env g++")
    assert machine.get_compiler_version() == expected


def test_a_node_without_a_compiler_resumes_with_cached_kernels(use_cache, tmp_path, monkeypatch):
    run = make_run(task=TASK, steps=256, compile=True)
    (expected,) = train_runs(tmp_path / "uninterrupted", run)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    use_cache()
    monkeypatch.setenv("CXX", "no-such-compiler")
    (actual,) = train_runs(tmp_path / "resumed", run)
    assert actual.manifest["compiled"]
    actual.assert_identical(expected)


@pytest.mark.parametrize("kept_fraction", [0, 0.5])
@pytest.mark.parametrize("suffix", [".so", ".wrapper", ".json", ".meta"])
def test_a_truncated_cache_file_is_rebuilt(suffix, kept_fraction, use_cache, tmp_path, monkeypatch):
    def call_kernel():
        return compiler.compile_function(tracing.approximate_tanh, enabled=True)(torch.ones(3))

    use_cache()
    expected = call_kernel()
    trace = tracing.Trace(tracing.approximate_tanh, ((torch.float32, (None,)),))
    _, path = kernels._open_or_build_library(trace)
    library = path.read_bytes(), torch.load(path.with_suffix(".wrapper"))
    monkeypatch.setattr(tracing.Trace, "build_library", lambda trace: library)  # Saves the build.
    use_cache(tmp_path / "intact")
    call_kernel()

    (path,) = shutil.copytree(tmp_path / "intact", tmp_path / "damaged").glob(f"*{suffix}")
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_fraction * len(content))])
    use_cache(tmp_path / "damaged")
    assert torch.equal(call_kernel(), expected)
    assert path.read_bytes() == content
