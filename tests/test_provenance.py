"""What a manifest records about the code and the machine."""

import subprocess

import pytest

from helpers import StoredRun, interrupt_training, make_run, train_runs
from pgbench.runs import provenance
from pgbench.training.packs import train_pack
from pgbench.utils import machine

AARCH64_CPU_INFO = "processor\t: 0\nFeatures\t: {}\nCPU implementer\t: 0x41\nCPU part\t: {}\n"


@pytest.fixture(autouse=True)
def _clear_caches():
    provenance.get_provenance.cache_clear()
    yield
    provenance.get_provenance.cache_clear()
    machine.read_cpu_info.cache_clear()


@pytest.fixture
def commit(tmp_path, monkeypatch):
    """A function that adds a commit to the repository that provenance is read from."""
    (package := tmp_path / "clone/pgbench").mkdir(parents=True)
    monkeypatch.setattr(provenance, "PACKAGE_DIRECTORY", package)
    git = ["git", "-C", package.parent, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)

    def add_commit():
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "A commit"], check=True)
        return subprocess.check_output([*git, "rev-parse", "--short=12", "HEAD"], text=True).strip()

    return add_commit


def test_the_commit_is_read_before_training(commit, tmp_path):
    first_commit, run = commit(), make_run()
    train_pack([run], tmp_path, lambda fraction: commit())
    assert StoredRun(tmp_path, run).manifest["commit"] == first_commit


@pytest.mark.parametrize("problem", ["git is missing", "git fails"])
def test_a_run_with_an_unknown_commit_is_saved_and_is_not_clean(
    problem, commit, tmp_path, monkeypatch
):
    if problem == "git is missing":  # Otherwise it fails, because the repository has no commit.
        commit()
        monkeypatch.setenv("PATH", str(tmp_path))
    (stored,) = train_runs(tmp_path, make_run())
    assert (stored.manifest["status"], stored.manifest["commit"]) == ("finished", None)
    assert not provenance.is_clean_commit(None)


def test_a_resumed_run_records_every_cpu_and_commit(commit, tmp_path, monkeypatch):
    run, first_commit = make_run(steps=256), commit()
    monkeypatch.setattr(machine, "get_cpu_name", lambda: "first CPU")
    interrupt_training([run], tmp_path, monkeypatch)
    provenance.get_provenance.cache_clear()
    second_commit = commit()
    monkeypatch.setattr(machine, "get_cpu_name", lambda: "second CPU")
    (stored,) = train_runs(tmp_path, run)
    assert stored.manifest["cpu"] == "first CPU; second CPU"
    assert stored.manifest["commit"] == f"{first_commit}; {second_commit}"


def test_aarch64_cpus_are_distinguished_by_their_features(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CPU_INFO_PATH", tmp_path / "cpuinfo")
    keys = set()
    for fields in [("fp asimd", "0xd0c"), ("fp asimd sve", "0xd0c"), ("fp asimd", "0xd40")]:
        machine.CPU_INFO_PATH.write_text(AARCH64_CPU_INFO.format(*fields))
        machine.read_cpu_info.cache_clear()
        keys.add(machine.get_cpu_features())
    assert len(keys) == 3


def test_captions_list_every_commit_of_a_resumed_run():
    commits = ["bbbbbbbbbbbb; aaaaaaaaaaaa", "bbbbbbbbbbbb"]
    assert provenance.format_commits(commits) == "aaaaaaa, bbbbbbb"
