"""A virtual environment for each peer library whose dependencies differ from pgbench's."""

import functools
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parents[1].resolve() / "results" / "benchmark"
OLDER_PYTHON_VERSIONS = ("3.14", "3.13", "3.12")
REQUIREMENTS = {
    "RLtools": [
        *("rltools==2.2.1", "mkl==2026.2.2", "mkl-include==2026.2.2"),
        *(f"gymnasium[mujoco]=={version('gymnasium')}", f"mujoco=={version('mujoco')}"),
    ],
    # Building dm-tree would download code from GitHub. Its pin makes pip fail without a search.
    "rejax": ["rejax==0.1.3", "jax==0.12.2", "dm-tree==0.1.10", "--only-binary=dm-tree"],
}
INTERPRETER_CHECKS = {
    "RLtools": "import glob, sys; next(glob.iglob(sys.base_prefix + '/lib/**/libpython3.*.so', "
    "recursive=True))"
}
"""Code that fails on a Python that the peer cannot use. RLtools links against libpython."""


@functools.cache
def find_peer_python(peer: str) -> Path | None:
    """Return a Python that has `peer`, installing it on the newest Python that can build it."""
    if peer not in REQUIREMENTS:
        return Path(sys.executable)
    directory = OUTPUT_DIRECTORY / "peers" / peer
    python, marker_path = directory / "bin" / "python", directory / "requirements.txt"
    requirements = "\n".join(REQUIREMENTS[peer])
    if marker_path.exists() and marker_path.read_text() == requirements:
        return python
    for python_version in (None, *OLDER_PYTHON_VERSIONS):
        if _install_peer(peer, python_version, directory):
            marker_path.write_text(requirements)
            return python
    print(f"Skipping {peer}: no Python could install it. See {directory}.log", file=sys.stderr)
    return None


def _install_peer(peer: str, python_version: str | None, directory: Path) -> bool:
    """Return whether `peer` was installed on `python_version`, or on this Python for None."""
    if not (base := shutil.which(f"python{python_version}") if python_version else sys.executable):
        return False
    commands: list[list[str | Path]] = [
        [base, "-c", INTERPRETER_CHECKS.get(peer, "")],
        [base, "-m", "venv", "--clear", directory],
        [directory / "bin" / "python", "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]],
    ]
    # A shim of pyenv runs only the selected version.
    environment = os.environ | ({"PYENV_VERSION": python_version} if python_version else {})
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".log").open("a") as log:
        return not any(
            subprocess.call(command, env=environment, stdout=log, stderr=log)
            for command in commands
        )
