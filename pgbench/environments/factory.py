"""Construction of one Gymnasium environment from a task's name."""

import functools
import importlib
import inspect
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec

import pgbench.environments.lecture
import pgbench.environments.trpo_tasks  # noqa: F401 (both register their tasks)
from pgbench.environments.base import Env
from pgbench.environments.global_rngs import OPTIONAL_GENERATORS, GlobalRngs, GlobalRngWrapper
from pgbench.environments.task_names import parse_task
from pgbench.environments.unknown_ids import make_unknown_id_error
from pgbench.errors import InputError
from pgbench.utils import user_code

VERSIONED_PACKAGES = ("gymnasium", "pgbench")
"""Packages whose environments are identified by a version, not by their source."""


class PortableTask(NamedTuple):
    """A task in a form that another process can load."""

    task: str
    serialized_spec: bytes | None
    """The registration of an id that the task names without the module that registers it."""

    @classmethod
    def from_task(cls, task: str) -> PortableTask:
        name = parse_task(task)[0].name
        return cls(task, None if ":" in name else cloudpickle.dumps(find_env_spec(name)))

    def load(self) -> str:
        """Register the task's id in this process, and return the task."""
        if self.serialized_spec:
            spec = cloudpickle.loads(self.serialized_spec)
            gymnasium.registry[spec.id] = spec
        return self.task


def make_env(task: str, **options: Any) -> Env:
    """Construct the task's environment and wrappers. `options` override the task's keywords."""
    (name, keywords), *wrappers = parse_task(task)
    env = gymnasium.make(find_env_spec(name), **{"disable_env_checker": True} | keywords | options)
    for wrapper, keywords in wrappers:
        name = wrapper if ":" in wrapper else f"gymnasium.wrappers:{wrapper}"
        env = _import_constructor(name, gymnasium.Wrapper)(env, **keywords)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{wrapper} should return an environment")
    return env


def make_seeded_env(
    task: str, seed: int, rng_names: Collection[str] = OPTIONAL_GENERATORS, /, **options: Any
) -> Env:
    """Call `make_env` so that the global generators are private to the instance and seeded.

    `seed` determines what the constructor draws, and the seed of `reset` what episodes draw.
    """
    if is_builtin_task(task):
        return make_env(task, **options)
    with GlobalRngs(rng_names) as rngs:
        rngs.seed(seed)
        return GlobalRngWrapper(make_env(task, **options), rngs, seed)


def import_task_modules(task: str, seed: int = 0) -> None:
    """Import the modules that `task` names, with the global generators seeded from `seed`."""
    with GlobalRngs() as rngs:
        rngs.seed("import", seed)
        for module_name in list_task_modules(task):
            importlib.import_module(module_name)


def list_task_modules(task: str) -> list[str]:
    """Return the modules, other than Gymnasium's and pgbench's, that define or register `task`."""
    calls = parse_task(task)
    spec = find_env_spec(calls[0].name)
    entry_points = spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)
    names = [
        entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
        for entry in entry_points
    ]
    names += [call.name.rpartition(":")[0] for call in calls]
    return [name for name in names if name and name.partition(".")[0] not in VERSIONED_PACKAGES]


@functools.cache
def is_builtin_task(task: str) -> bool:
    """Return whether `task` is an id of Gymnasium or pgbench, without arguments or wrappers."""
    environment, *wrappers = parse_task(task)
    return not (wrappers or environment.keywords or list_task_modules(task))


@functools.cache
def find_env_spec(name: str) -> EnvSpec:
    """Return the registration of the id `name`, or a new one for an unregistered `module:Class`."""
    module_name, _, env_id = name.rpartition(":")
    module = importlib.import_module(module_name) if module_name else None
    versions = [
        spec
        for registered_id, spec in gymnasium.registry.items()
        if env_id in (registered_id, registered_id.rpartition("-v")[0])
    ]
    latest = max(versions, key=lambda spec: spec.version or 0, default=None)
    # A user's class named CartPole takes precedence over Gymnasium's id.
    is_shadowed = (
        hasattr(module, env_id) and latest and str(latest.entry_point).startswith("gymnasium.")
    )
    if latest and not is_shadowed:
        return latest
    if module and env_id.isidentifier():
        return EnvSpec(env_id, _import_constructor(name, gymnasium.Env))
    raise make_unknown_id_error(env_id)


def _import_constructor(name: str, base_class: type) -> Any:
    """Import `name`, unless that would let a stored run's task call a library's function."""
    constructor = user_code.import_object(name)
    if isinstance(constructor, type) and issubclass(constructor, base_class):
        return constructor
    if inspect.isfunction(constructor) and user_code.is_user_file(
        Path(constructor.__code__.co_filename)
    ):
        return constructor
    raise InputError(
        f"{name} is neither a gymnasium.{base_class.__name__} nor a function of your own"
    )
