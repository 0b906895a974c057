"""The entry points of this package: from a task's name to its spaces and vector environment."""

import functools
from contextlib import closing

from gymnasium.envs.registration import EnvSpec

from pgbench.environments import (
    classic_control,
    mujoco_fixed_base,
    mujoco_planar,
    mujoco_spatial,
    trpo_tasks,
)
from pgbench.environments.array_env import ArrayEnv
from pgbench.environments.base import VectorEnv
from pgbench.environments.factory import (
    PortableTask,
    find_env_spec,
    import_task_modules,
    is_builtin_task,
    make_env,
    make_seeded_env,
)
from pgbench.environments.probe import probe_task
from pgbench.environments.spaces import ActionHandling, EnvSpaces, SpaceSpec, make_space_spec
from pgbench.environments.subprocess_vector_env import SubprocessVectorEnv, WorkerConfig
from pgbench.environments.sync_vector_env import SyncVectorEnv
from pgbench.environments.task_names import format_task, parse_task
from pgbench.errors import prefix_errors
from pgbench.utils import user_code

ARRAY_ENVS: dict[str, type[ArrayEnv]] = {
    "HalfCheetah-v5": mujoco_planar.HalfCheetah,
    "Hopper-v5": mujoco_planar.Hopper,
    "InvertedDoublePendulum-v5": mujoco_fixed_base.InvertedDoublePendulum,
    "InvertedPendulum-v5": mujoco_fixed_base.InvertedPendulum,
    "Reacher-v5": mujoco_fixed_base.Reacher,
    "Swimmer-v5": mujoco_planar.Swimmer,
    "Walker2d-v5": mujoco_planar.Walker2d,
    "Ant-v5": mujoco_spatial.Ant,
    "Humanoid-v5": mujoco_spatial.Humanoid,
    "HumanoidStandup-v5": mujoco_spatial.HumanoidStandup,
    "Pusher-v5": mujoco_fixed_base.Pusher,
    "Acrobot-v1": classic_control.Acrobot,
    "CartPole-v1": classic_control.CartPole,
    "Pendulum-v1": classic_control.Pendulum,
    "pgbench/TrpoCartPole-v0": trpo_tasks.CartPole,
    "pgbench/TrpoSwimmer-v0": trpo_tasks.Swimmer,
    "pgbench/TrpoHopper-v0": mujoco_planar.Hopper,
    "pgbench/TrpoWalker-v0": mujoco_planar.Walker2d,
}


@functools.cache
def find_array_env(task: str) -> type[ArrayEnv] | None:
    """Return the array implementation of `task`, if one covers its id and all its arguments."""
    (name, keywords), *wrappers = parse_task(task)
    array_env = ARRAY_ENVS.get(name)
    if wrappers or not array_env or not keywords.keys() <= array_env.known_arguments:
        return None
    if not keywords:
        return array_env
    with closing(make_env(task)) as env:
        return array_env if array_env.supports(env) else None


def make_vector_env(task: str, env_count: int, handling: ActionHandling) -> VectorEnv:
    """Return the fastest implementation that keeps `env_count` instances of `task` independent."""
    if array_env := find_array_env(task):
        return array_env(make_env(task), env_count, handling)
    env_spaces = get_env_spaces(task)
    if is_builtin_task(task):
        return SyncVectorEnv(lambda seed: make_env(task), env_spaces, env_count, handling)
    probe = probe_task(task)
    if probe.needs_isolation:
        config = WorkerConfig(PortableTask.from_task(task), probe.rng_names, env_spaces, handling)
        return SubprocessVectorEnv(config, env_count)
    return SyncVectorEnv(
        lambda seed: make_seeded_env(task, seed, probe.rng_names), env_spaces, env_count, handling
    )


@functools.cache
def get_env_spaces(task: str) -> EnvSpaces:
    """Return the spaces of `task`, or raise an InputError that says why it cannot be trained."""
    with prefix_errors(f"task {task!r:.200}"), user_code.wrap_user_errors():
        import_task_modules(task)
        if not is_builtin_task(task):
            return probe_task(task).env_spaces
        with closing(make_env(task)) as env:
            return EnvSpaces.from_env(env)


@functools.cache
def inspect_task(task: str) -> tuple[EnvSpec, SpaceSpec]:
    """Return the registration and the network shapes of `task`, or raise an InputError."""
    env_spaces = get_env_spaces(task)
    with prefix_errors(f"task {task!r:.200}"):
        return find_env_spec(parse_task(task)[0].name), make_space_spec(*env_spaces)


def normalize_task_name(task: str) -> str:
    """Return the canonical spelling of `task`, which includes the version of its id."""
    env_id = inspect_task(task)[0].id
    environment, *wrappers = parse_task(task)
    module_name, colon, _ = environment.name.rpartition(":")
    return format_task([environment._replace(name=module_name + colon + env_id), *wrappers])
