"""The seed, task and hyperparameters that a log records, and their comparison across runs."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pgbench.errors import InputError
from pgbench.importers import headings as names
from pgbench.importers.logged_run import LoggedRun, RowKind, check_size
from pgbench.importers.run_names import SEED_PATTERN

CONFIG_FILES = ("config.json", "params.json")
"""Spinning Up and RLlib write these beside a log."""
OBJECT_ID_PATTERN = r" at 0x|[0-9a-f]{32}"
"""An object's address or a UUID, which differs in every run."""


def apply_config(run: LoggedRun, config: Mapping[str, str]) -> LoggedRun:
    """Return `run` with the seed, tasks and hyperparameters among the entries of `config`."""
    seed, tasks, hyperparameters = run.seed, set(run.tasks), dict(run.hyperparameters)
    for name, value in config.items():
        if _is_task_entry(name, value):
            tasks.add(value)
        elif name == "seed" and seed is None and re.fullmatch("[0-9]{1,18}", value):
            seed = int(value)
        elif _is_hyperparameter(name, value):
            hyperparameters[name] = _normalize_value(value)
    return replace(run, seed=seed, tasks=frozenset(tasks), hyperparameters=hyperparameters)


def apply_config_files(run: LoggedRun) -> LoggedRun:
    """Return `run` with the configuration that its tool wrote in the log's directory."""
    if run.row_kind is RowKind.RETURNS or run.name is not None:
        return run
    directory = run.source if run.source.is_dir() else run.source.parent
    for path in (directory / name for name in CONFIG_FILES):
        if path.is_file():
            check_size(path)
            try:
                config = dict(_flatten_config(json.loads(path.read_bytes())))
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path} is not valid JSON: {error}") from None
            run = apply_config(run, config)
    return run


def find_difference(configs: Mapping[str, Mapping[str, str]]) -> tuple[str, str, str] | None:
    """Return a hyperparameter and two keys of `configs` whose values for it differ, or None.

    Only the hyperparameters that every non-empty configuration records are compared.
    """
    configs = {source: config for source, config in configs.items() if config}
    for first_source, first_config in list(configs.items())[:1]:
        for name, value in first_config.items():
            if all(name in config for config in configs.values()):
                for source, config in configs.items():
                    if config[name] != value:
                        return name, first_source, source
    return None


def _is_task_entry(name: str, value: str) -> bool:
    if value in ("None", "null") or not any(map(str.isalpha, value)) or " at 0x" in value:
        return False
    return names.normalize_heading(name) in names.TASK_NAMES or bool(
        re.search("env|task|gym", name.lower()) and re.fullmatch(r"[\w/:.]+-v\d+", value)
    )


def _is_hyperparameter(name: str, value: str) -> bool:
    """Return whether the entry must be equal for all seeds. A resumed job may extend its budget."""
    return not (
        names.is_metadata_name(name)
        or names.normalize_heading(name) in names.BUDGET_NAMES
        or re.search(OBJECT_ID_PATTERN, name + value)
    )


def _normalize_value(value: str) -> str:
    """Return one spelling of a number, or the text without the seed that it contains."""
    try:
        return repr(float(value))
    except ValueError:
        return re.sub(SEED_PATTERN, "", value)


def _flatten_config(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten_config(item, f"{name}.{key}" if name else key)
    else:
        yield name, str(value)
