"""A vector environment with one process per instance, for instances that share process state."""

import functools
import importlib
import multiprocessing
import os
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from pgbench.environments.base import (
    SIMULATOR_TIMER,
    Env,
    EnvState,
    EpisodeEnd,
    NotRestorableError,
    PerInstanceVectorEnv,
)
from pgbench.environments.factory import PortableTask, import_task_modules, make_seeded_env
from pgbench.environments.spaces import ActionHandling, Array, EnvSpaces
from pgbench.environments.sync_vector_env import SyncVectorEnv
from pgbench.errors import DivergenceError, InputError
from pgbench.utils.user_code import format_user_error

EXIT_TIMEOUT = 5
"""The seconds that a worker has to exit after its environment is closed."""


class WorkerConfig(NamedTuple):
    task: PortableTask
    rng_names: tuple[str, ...]
    env_spaces: EnvSpaces
    handling: ActionHandling


class Reply(NamedTuple):
    result: Any
    observation: Array
    error: Exception | None


class SubprocessVectorEnv(PerInstanceVectorEnv):
    """Each instance is a `SyncVectorEnv` of size 1 in a new process, which no other has used."""

    def __init__(self, config: WorkerConfig, env_count: int) -> None:
        super().__init__(config.env_spaces, env_count, config.handling)
        self.serialized_config = cloudpickle.dumps(config)
        self.workers: dict[int, tuple[multiprocessing.Process, Connection]] = {}
        # Vine starts many workers, and a fork server saves each of them these imports.
        multiprocessing.set_forkserver_preload([__name__, *config.rng_names])

    def seed(self, env_index: int, seed: int) -> None:
        self._start_worker(env_index)
        self._call(env_index, "seed", 0, seed)

    def reset(self, env_index: int) -> None:
        self._call(env_index, "reset", 0)

    def step(self, actions: Array) -> tuple[Array, list[EpisodeEnd]]:
        rewards, episode_ends = np.zeros(len(actions)), []
        start_time = perf_counter()
        for env_index in self.active_indices:
            result = self._call(env_index, "step", actions[env_index : env_index + 1])
            rewards[env_index : env_index + 1], ends = result or (0, [EpisodeEnd(0, True)])
            episode_ends += [EpisodeEnd(env_index, end.terminated) for end in ends]
        SIMULATOR_TIMER.seconds += perf_counter() - start_time
        return rewards, episode_ends

    def get_state(self, env_index: int) -> EnvState:
        return self._call(env_index, "get_state", 0) or {}

    def set_state(self, env_index: int, state: EnvState) -> None:
        if env_index not in self.workers:
            self._start_worker(env_index)
        if error := self._call(env_index, "set_state", 0, state) or self.get_error(env_index):
            raise NotRestorableError(str(error))

    def _call(self, env_index: int, method_name: str, *arguments: object) -> Any:
        """Call a method in the worker. If the worker has died, record that and return None."""
        process, connection = self.workers[env_index]
        try:
            connection.send((method_name, arguments))
            reply: Reply = connection.recv()
        except EOFError, OSError:
            process.join(EXIT_TIMEOUT)
            message = f"the environment's process exited with status {process.exitcode}"
            self.errors.setdefault(env_index, InputError(f"{message} in {method_name}()"))
            return None
        self.observations[env_index] = reply.observation
        if reply.error:
            self.errors.setdefault(env_index, reply.error)
        return reply.result

    def _start_worker(self, env_index: int) -> None:
        self.close_instance(env_index)
        self.errors.pop(env_index, None)
        connection, worker_connection = multiprocessing.Pipe()
        arguments = worker_connection, self.serialized_config, dict(os.environ)
        process = multiprocessing.Process(target=_run_worker, args=arguments, daemon=True)
        process.start()
        worker_connection.close()
        self.workers[env_index] = process, connection

    def close_instance(self, env_index: int) -> None:
        if env_index in self.workers:
            self._call(env_index, "close")
            process, connection = self.workers.pop(env_index)
            connection.close()
            process.join(EXIT_TIMEOUT)
            process.kill()


def _run_worker(
    connection: Connection, serialized_config: bytes, variables: dict[str, str]
) -> None:
    """Execute the parent's method calls until it closes `connection`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    multiprocessing.current_process().daemon = False  # The environment may start processes.
    os.environ.clear()  # The fork server's variables date from when it started.
    os.environ.update(variables)
    config: WorkerConfig = cloudpickle.loads(serialized_config)
    if "torch" in config.rng_names:
        importlib.import_module("torch").set_num_threads(1)
    make_env = functools.partial(_import_and_make_env, config)
    env = SyncVectorEnv(make_env, config.env_spaces, 1, config.handling)
    with suppress(EOFError, ConnectionError):
        while True:
            method_name, arguments = connection.recv()
            try:
                result = getattr(env, method_name)(*arguments)
            except NotRestorableError as not_restorable:
                result = not_restorable
            error = env.get_error(0)
            if error and not isinstance(error, DivergenceError):
                error = InputError(format_user_error(error))  # A traceback cannot be pickled.
            connection.send(Reply(result, env.observations[0], error))
    env.close()


def _import_and_make_env(config: WorkerConfig, seed: int) -> Env:
    task = config.task.load()
    import_task_modules(task, seed)
    return make_seeded_env(task, seed, config.rng_names)
