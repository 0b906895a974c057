"""A finished run's policy, for use with a Gymnasium environment."""

import functools
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from gymnasium import spaces

from pgbench.core.distributions import sample_noise
from pgbench.environments import tasks
from pgbench.environments.base import Env
from pgbench.environments.factory import make_seeded_env
from pgbench.environments.instability import detect_env_instability
from pgbench.environments.spaces import ActionHandling, make_action_converter
from pgbench.errors import InputError, prefix_errors
from pgbench.evaluation.video import record_video
from pgbench.plugins.hashing import hash_task
from pgbench.runs.loading import Directories, find_finished_runs, read_manifest
from pgbench.runs.settings import resolve_acting_settings
from pgbench.training.evaluations import make_evaluation_seeds
from pgbench.training.policy import load_stored_policy, select_actions
from pgbench.training.rollout_buffer import MAX_EPISODE_LENGTH
from pgbench.utils import user_code

MAX_EPISODES = 1_000_000


class TrainedPolicy:
    def __init__(self, run_directory: Path, seed: int = 0) -> None:
        """`seed` seeds the sampling of its actions."""
        self.run_directory, self.manifest = run_directory, read_manifest(run_directory)
        if "imported" in self.manifest:
            raise InputError(f"{run_directory} is an imported run, which has no policy")
        self.task: str = self.manifest["task"]
        self._space_spec = tasks.inspect_task(self.task)[1]
        if ":" in self.task and self.manifest.get("task_code") not in (
            None,
            hash_task(self.task),
        ):
            print(
                f"pgbench: the task's version has changed since {run_directory} ran",
                file=sys.stderr,
            )
        self._network, self._policy = load_stored_policy(run_directory, self._space_spec)
        self._generator, settings = np.random.default_rng(seed), self.manifest["settings"]
        self._is_stochastic = resolve_acting_settings(
            self.manifest["algorithm"], settings
        ).samples_actions
        self._observation_space, action_space = tasks.get_env_spaces(self.task)
        handling = ActionHandling(settings["rescale_actions"], settings["clip_actions"])
        self._convert_actions = make_action_converter(action_space, handling)

    def __repr__(self) -> str:
        return f"TrainedPolicy({str(self.run_directory)!r})"

    def make_env(self, **options: Any) -> Env:
        """Return an environment of its task, with the wrappers that it was trained with."""
        return tasks.make_env(self.task, **options)

    def act(self, observation: Any, deterministic: bool = False) -> Any:
        """Return the action for one observation, both in the environment's own format."""
        if not isinstance(self._observation_space, spaces.Box):
            observation = spaces.flatten(self._observation_space, observation)
        inputs, shape = (
            np.array(observation, np.float32, ndmin=1),
            self._space_spec.observation_shape,
        )
        if inputs.shape != shape:
            raise InputError(
                f"an observation of {self.task} has the shape {shape}, not {inputs.shape}"
            )
        noise = sample_noise(self._space_spec, (1,), self._generator)
        if deterministic or not self._is_stochastic:
            noise = np.zeros_like(noise)
        action = select_actions(
            self._network, self._policy, torch.tensor(inputs[None]), torch.tensor(noise)
        )
        return self._convert_actions(action.numpy())[0]

    def evaluate(
        self,
        episodes: int = 10,
        deterministic: bool = False,
        seed: int = 0,
        video: Path | None = None,
    ) -> pd.DataFrame:
        """Run whole episodes sequentially, so that short ones are not favored."""
        if not 1 <= episodes <= MAX_EPISODES:
            raise InputError(f"episodes must be between 1 and {MAX_EPISODES:,}, not {episodes}")
        if seed < 0:
            raise InputError(f"seed must be 0 or more, not {seed}")
        action_seed, episode_seeds = make_evaluation_seeds(seed, episodes)
        self._generator = np.random.default_rng(action_seed)
        make_env = functools.partial(make_seeded_env, self.task, episode_seeds[0])
        rows = []
        with prefix_errors(self.task), user_code.wrap_user_errors():
            if video:  # Only one instance is open at a time, which some simulators require.
                with record_video(make_env, video) as (env, add_frame):
                    rows.append(self._run_episode(env, episode_seeds[0], deterministic, add_frame))
            with closing(make_env()) as env:
                for episode_seed in episode_seeds[len(rows) :]:
                    rows.append(self._run_episode(env, episode_seed, deterministic))
        return pd.DataFrame(rows, columns=["episode_return", "episode_length"])

    def _run_episode(
        self, env: Env, seed: int, deterministic: bool, add_frame: Callable[[], None] = lambda: None
    ) -> tuple[float, int]:
        if env.has_wrapper_attr("obs_rms"):
            raise InputError(
                "NormalizeObservation's statistics are not saved, so its policy would see "
                "other inputs; train without it, since pgbench normalizes observations itself"
            )
        observation, episode_return = env.reset(seed=seed)[0], 0.0
        for length in range(1, MAX_EPISODE_LENGTH + 1):
            add_frame()
            observation, reward, *done_flags, _ = env.step(self.act(observation, deterministic))
            episode_return += np.asarray(reward).item()
            if instability := detect_env_instability(env):
                raise InputError(f"{instability} in step {length} of an episode")
            if any(done_flags):
                add_frame()
                return episode_return, length
        raise InputError(f"an episode ran for over {MAX_EPISODE_LENGTH:,} steps")


def find_runs_with_policies(directories: Directories) -> dict[Path, dict[str, Any]]:
    runs = {
        path: run for path, run in find_finished_runs(directories).items() if "imported" not in run
    }
    if not runs:
        raise InputError(f"the runs below {directories} are imported, and have no policy")
    return runs


def find_single_run(directories: Directories) -> Path:
    first_path, *other_paths = find_runs_with_policies(directories)
    if other_paths:
        raise InputError(
            f"{directories} holds {1 + len(other_paths)} runs; name one, such as {first_path}"
        )
    return first_path
