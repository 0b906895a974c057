"""Keep the results of two experiment files apart when the files have the same name."""

import itertools
import sys
from pathlib import Path

from pgbench.errors import InputError
from pgbench.experiments.schema import list_builtin_experiments
from pgbench.experiments.summaries import get_summary_path, is_published_summary
from pgbench.experiments.targets import get_experiment_name
from pgbench.runs.requests import get_request_path, read_experiment_file
from pgbench.utils import files


def choose_experiment_name(root: Path, experiment_file: Path) -> str:
    """Return the name under which `experiment_file` stores its results in `root`.

    This is the file's own name, unless another existing file already stores results under it.
    Then it is NAME-2, NAME-3 and so on. A file keeps the name that it was first given.
    """
    base_name = get_experiment_name(experiment_file)
    if base_name in list_builtin_experiments():
        return base_name
    for request in sorted(root.glob(f"requests/{base_name}*.json")):
        if read_experiment_file(root, request.stem) == experiment_file.resolve():
            return request.stem

    def is_available(name: str) -> bool:
        owner = read_experiment_file(root, name)
        return owner is None or not owner.exists()

    numbered_names = (f"{base_name}-{number}" for number in itertools.count(2))
    return next(filter(is_available, itertools.chain([base_name], numbered_names)))


def back_up_foreign_summary(root: Path, name: str, experiment_file: Path | None) -> None:
    """Copy the summary `name` to summaries/replaced/, unless `experiment_file` produced it.

    `experiment_file` is None for a built-in experiment. A published summary needs no copy.
    """
    path = get_summary_path(root, name)
    is_same_file = get_request_path(root, name).exists() and read_experiment_file(root, name) == (
        experiment_file.resolve() if experiment_file else None
    )
    if is_same_file or not path.exists() or _is_published(path):
        return
    backup_path = path.parent / "replaced" / f"{name}-{files.hash_file(path).decode()[:8]}.json"
    files.write_atomically(backup_path, path.read_bytes())
    print(f"pgbench: the previous summary of {name} is kept as {backup_path}", file=sys.stderr)


def _is_published(summary_path: Path) -> bool:
    try:
        return is_published_summary(files.read_json(summary_path))
    except InputError, KeyError:
        return False
