"""The process that `probe_task` starts. It runs three trials of `STEP_COUNT` steps.

The first checks the API and records what the environment reads and returns. The second repeats it
with a new instance, and the third with other instances interleaved.
"""

import faulthandler
import functools
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from pgbench.environments.api_checks import ApiViolationError, check_result
from pgbench.environments.base import Env
from pgbench.environments.factory import (
    VERSIONED_PACKAGES,
    PortableTask,
    import_task_modules,
    list_task_modules,
    make_seeded_env,
)
from pgbench.environments.probe import ProbeResult
from pgbench.environments.spaces import ActionHandling, Array, EnvSpaces, make_space_spec
from pgbench.environments.sync_vector_env import SyncVectorEnv
from pgbench.environments.task_names import parse_task
from pgbench.errors import InputError
from pgbench.inspection.access_recorder import AccessRecorder
from pgbench.inspection.dependencies import Dependencies, find_dependencies
from pgbench.inspection.module_state import snapshot_module_state
from pgbench.utils.user_code import format_user_error, wrap_user_errors

STEP_COUNT = 32
RESET_STEP = 24
"""A trial starts a new episode after this step, so that it covers an unseeded `reset`."""
SEED, OTHER_SEEDS = 2, (4, 6)
MIN_TIMEOUT, TIMEOUT_FACTOR = 20, 20
"""Later trials count as deadlocked after these seconds plus this multiple of the first's time."""
RANDOM_FREE_PACKAGES = {"Box2D", "PIL", "cv2", "matplotlib", "pandas", "pygame", "scipy", "yaml"}
"""Common imports for which a task need not pay to swap the state of `random` at each step."""


class Trial:
    """One instance, which takes seeded random actions and records what it returns."""

    def __init__(self, make_env: Callable[[int], Env], env_spaces: EnvSpaces, seed: int) -> None:
        self.env = SyncVectorEnv(make_env, env_spaces, 1, ActionHandling(rescale=True, clip=True))
        self.generator = np.random.default_rng(seed)
        self.observations: list[Array] = []
        self.outcomes: list[tuple[float, int]] = []
        """Each step's reward, with 0 if the episode continued, 1 if truncated, 2 if terminated."""
        self.env.seed(0, seed)
        self._record_observation()

    @property
    def error(self) -> Exception | None:
        return self.env.errors.get(0)

    def step(self, step_count: int = 1) -> Trial:
        spec = self.env.space_spec
        for _ in range(step_count):
            if self.error:
                break
            action = self.generator.random((1, spec.action_size))
            action = (
                np.floor(action * spec.category_counts) if spec.category_counts else 2 * action - 1
            )
            rewards, ends = self.env.step(action.astype(np.float32))
            self.outcomes.append((rewards[0], 1 + ends[0].terminated if ends else 0))
            self._record_observation()
            if (ends or len(self.outcomes) == RESET_STEP) and not self.error:
                self.env.reset(0)
                self._record_observation()
        return self

    def matches(self, other: Trial) -> bool:
        return np.array_equal(self.outcomes, other.outcomes, equal_nan=True) and np.array_equal(
            self.observations, other.observations, equal_nan=True
        )

    def compute_checksums(self) -> list[str]:
        """Return weighted sums of the recorded values, to 5 significant digits.

        Exact values would give a task different versions on CPUs that round differently.
        """
        checksums = []
        for recorded in self.observations, *zip(*self.outcomes, strict=True):
            values = np.arcsinh(np.ravel(recorded), dtype=float)
            weighted = values * np.random.default_rng(0).uniform(1, 2, len(values))
            checksums += [f"{weighted[mask].sum():.4e}" for mask in (values < 0, ~(values < 0))]
        return checksums

    def _record_observation(self) -> None:
        self.observations.append(self.env.observations[0].copy())


def run_trials(task: str, recorder: AccessRecorder) -> Iterator[ProbeResult]:
    """Yield a result after each trial, which stands if the next one crashes or deadlocks."""
    start_time = monotonic()
    with recorder.record(), wrap_user_errors():
        import_task_modules(task)
        env = make_seeded_env(task, SEED)
        env_spaces = EnvSpaces.from_env(env)
    constructor_accesses = recorder.get_accesses()
    try:
        make_space_spec(*env_spaces)
        _check_unwrapped_results(env)
    except InputError:
        env.close()
        raise
    with recorder.record():
        first = Trial(lambda seed: env, env_spaces, SEED).step(STEP_COUNT)
        step_error = first.error
        first.env.close()
    _raise_api_violation(step_error)
    if first.error and not step_error:
        raise InputError(format_user_error(first.error))

    # Without a repeatable trial, only what the constructor reads is the same in every probe.
    modules, accesses = list_task_modules(task), recorder.get_accesses()
    dependencies = find_dependencies(modules, accesses)
    stable_accesses = replace(constructor_accesses, written_paths=accesses.written_paths)
    result = ProbeResult(
        env_spaces,
        behavior=None,
        dependencies=find_dependencies(modules, stable_accesses),
        rng_names=_select_rng_names(dependencies, recorder),
        needs_isolation=True,
        created_files=recorder.created_files,
    )
    yield result

    timeout = MIN_TIMEOUT + TIMEOUT_FACTOR * (monotonic() - start_time)
    faulthandler.dump_traceback_later(timeout, exit=True)
    make_env = functools.partial(make_seeded_env, task)
    module_state = snapshot_module_state(dependencies.source_files)
    second = Trial(make_env, env_spaces, SEED).step(STEP_COUNT)
    second.env.close()
    if not first.matches(second) or _has_unseeded_torch_draws():
        return
    if not (step_error or recorder.used_entropy):
        result = replace(result, behavior=first.compute_checksums(), dependencies=dependencies)
    yield result

    third, others = _run_interleaved_trial(make_env, env_spaces)
    if (
        first.matches(third)
        and not dependencies.ends_process
        and (step_error or not any(trial.error for trial in (third, *others)))
        and snapshot_module_state(dependencies.source_files) == module_state
    ):
        yield replace(result, needs_isolation=False)


def _run_interleaved_trial(
    make_env: Callable[[int], Env], env_spaces: EnvSpaces
) -> tuple[Trial, list[Trial]]:
    """Run a trial during which other instances are constructed, reset, stepped and closed."""
    others = [Trial(make_env, env_spaces, OTHER_SEEDS[0]).step(3)]
    trial = Trial(make_env, env_spaces, SEED)
    for step in range(STEP_COUNT):
        if step == STEP_COUNT // 3:
            others.append(Trial(make_env, env_spaces, OTHER_SEEDS[1]))
            others[0].env.close()
        others[-1].step()
        trial.step()
    others[-1].env.close()
    trial.env.close()
    return trial, others


def _check_unwrapped_results(env: Env) -> None:
    """Check the tuples that Gymnasium's wrappers receive, before they fail to unpack them.

    What a user's wrapper receives is not checked, since it may be an adapter for an older API.
    """

    def call_and_check(name: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return check_result(name, method(*args, **kwargs))

    for name in "reset", "step":
        layer = env
        while isinstance(layer, gymnasium.Wrapper):
            if getattr(type(layer), name).__module__.partition(".")[0] not in VERSIONED_PACKAGES:
                break
            layer = layer.env
            vars(layer)[name] = functools.partial(call_and_check, name, getattr(layer, name))


def _raise_api_violation(error: Exception | None) -> None:
    """Raise `error` if it violates the API. Any other error is left to fail the runs."""
    if isinstance(error, ApiViolationError):
        raise error
    if isinstance(error, TypeError) and ".reset() got an unexpected keyword" in str(error):
        raise ApiViolationError(f"reset() must accept the keywords seed and options: {error}")


def _select_rng_names(dependencies: Dependencies, recorder: AccessRecorder) -> tuple[str, ...]:
    """Select the generators that the task imports anywhere, since it may use them rarely."""
    imported = dependencies.imported_packages
    installed = {path.stem for path in dependencies.installed_paths}
    uses_random = (
        recorder.used_python_rng
        or installed & imported - RANDOM_FREE_PACKAGES
        or imported & {"random", "statistics", "importlib"}
    )
    uses_torch = "torch" in imported or "torch" in sys.modules
    return ("random",) * bool(uses_random) + ("torch",) * uses_torch


def _has_unseeded_torch_draws() -> bool:
    """Return whether the task drew from torch in the call that imported it, before any seeding."""
    if not (torch := sys.modules.get("torch")):
        return False
    unused = torch.Generator().manual_seed(torch.initial_seed())
    return not torch.equal(unused.get_state(), torch.get_rng_state())


def main(directory: str) -> None:
    """Probe the task in `directory`/request, and write the outcome to `directory`/result."""
    request: PortableTask = pickle.loads(Path(directory, "request").read_bytes())
    recorder = AccessRecorder({re.split("[.:]", call.name)[0] for call in parse_task(request.task)})
    result_path = Path(directory, "result")
    try:
        with recorder.record(), wrap_user_errors():
            task = request.load()
        for result in run_trials(task, recorder):
            result_path.write_bytes(cloudpickle.dumps(result))
    except InputError as error:
        result_path.write_bytes(pickle.dumps(error))
