"""The workflow's named targets, and the experiments that each one runs."""

from pathlib import Path

from pgbench.errors import InputError
from pgbench.experiments.schema import (
    Experiment,
    list_builtin_experiments,
    load_builtin_experiment,
    read_experiment,
)
from pgbench.experiments.smoke import read_smoke_settings
from pgbench.runs.loading import TRIALS
from pgbench.utils import files
from pgbench.utils.paths import EXPERIMENTS_DIRECTORY

Experiments = dict[str, Experiment]
RESERVED_NAMES = ("all", "lecture", "figures", *TRIALS)


def read_targets(user_file: Path | None, user_name: str | None = None) -> dict[str, Experiments]:
    """Return the experiments of each target that can train.

    `all` is the full replication, or the experiment in `user_file` if that is set. The user's
    experiment is named `user_name`, or by default after its file.
    """
    smoke = read_smoke_settings(EXPERIMENTS_DIRECTORY / "smoke.yaml")
    builtin = {
        get_experiment_name(path): load_builtin_experiment(name)
        for name, path in list_builtin_experiments().items()
    }
    targets = {name: {name: experiment} for name, experiment in builtin.items()} | {
        "all": {name: builtin[name] for name in builtin if not builtin[name].optional},
        "lecture": {name: builtin[name] for name in builtin if name.startswith("lecture_")},
        "quick": {"quick": read_experiment(EXPERIMENTS_DIRECTORY / "quick.yaml")},
        "smoke": {name: smoke.shrink_experiment(name, builtin[name]) for name in builtin},
    }
    if user_file:
        name, experiment = get_experiment_name(user_file), read_experiment(user_file)
        if builtin.get(name, experiment).runs != experiment.runs:
            raise InputError(
                f"{user_file}: another experiment has the name {name!r}; rename the file"
            )
        targets["all"] = targets[name] = {user_name or name: experiment}
    return targets


def get_experiment_name(path: Path) -> str:
    """Return the name of the experiment that the file at `path` defines."""
    if path.stem in RESERVED_NAMES:
        raise InputError(f"{path}: the pipeline uses the name {path.stem!r}; rename the file")
    return files.slugify(path.stem)
