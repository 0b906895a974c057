"""The commit, library versions and hardware that a result comes from."""

import functools
import platform
import subprocess
from collections.abc import Iterable, Sequence
from importlib.metadata import version

from pgbench.runs.records import Provenance
from pgbench.utils import machine
from pgbench.utils.paths import PACKAGE_DIRECTORY

RECORDED_PACKAGES = ("pgbench", "torch", "numpy", "gymnasium", "mujoco")


@functools.cache
def get_provenance() -> Provenance:
    """Return this process's provenance. Call it before the work starts, since it is cached."""
    versions = {name: version(name) for name in RECORDED_PACKAGES}
    return {
        "commit": read_commit(),
        "versions": {"python": platform.python_version()} | versions,
        "cpu": machine.get_cpu_name(),
        "compiler": machine.get_compiler_version(),
    }


def read_commit() -> str | None:
    """Return the checkout's commit, or None outside a checkout or if git cannot tell."""
    if not (PACKAGE_DIRECTORY.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        result = subprocess.run(
            command, cwd=PACKAGE_DIRECTORY, capture_output=True, text=True, check=True
        )
    except OSError, subprocess.CalledProcessError:
        return None
    return result.stdout.strip() or None


def is_clean_commit(commit: str | None) -> bool:
    return bool(commit) and "-dirty" not in str(commit)


def list_distinct_values(fields: Iterable[str]) -> list[str]:
    """Return the sorted values of `fields`, each of which may come from `merge_provenances`."""
    return sorted({value for field in fields for value in field.split("; ")})


def format_commits(commits: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(commit[:7] for commit in list_distinct_values(commits)))


def merge_provenances(provenances: Sequence[Provenance]) -> Provenance:
    """Combine the provenances of a resumed run, listing every distinct value of each field."""

    def join(values: Iterable[str | None]) -> str:
        return "; ".join(dict.fromkeys(filter(None, values)))

    commits = [provenance["commit"] for provenance in provenances]
    return {
        "commit": join(commits) if all(commits) else None,
        "versions": {
            name: join(provenance["versions"].get(name) for provenance in provenances)
            for name in provenances[-1]["versions"]
        },
        "cpu": join(provenance["cpu"] for provenance in provenances),
        "compiler": join(provenance["compiler"] for provenance in provenances) or None,
    }
