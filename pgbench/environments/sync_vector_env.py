"""A vector environment that steps one Gymnasium environment per index in this process."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from pgbench.environments.api_checks import ObservationEncoder, check_result, convert_scalar
from pgbench.environments.base import (
    SIMULATOR_TIMER,
    Env,
    EnvState,
    EpisodeEnd,
    NotRestorableError,
    PerInstanceVectorEnv,
)
from pgbench.environments.global_rngs import GlobalRngWrapper
from pgbench.environments.instability import detect_env_instability
from pgbench.environments.spaces import ActionHandling, Array, EnvSpaces
from pgbench.utils.user_code import USER_ERRORS, convert_exit, format_user_error


class SyncVectorEnv(PerInstanceVectorEnv):
    """Each instance is constructed by `make_env(seed)` when its seed becomes known.

    An error in an instance ends its episode and is reported by `get_error`, so that the other
    instances continue. A state is restored by replaying its episode's actions.
    """

    def __init__(
        self,
        make_env: Callable[[int], Env],
        env_spaces: EnvSpaces,
        env_count: int,
        handling: ActionHandling,
    ) -> None:
        super().__init__(env_spaces, env_count, handling)
        self.make_env = make_env
        self.encoder = ObservationEncoder(env_spaces.observation_space)
        self.envs: dict[int, Env] = {}
        self.seeds = [0] * env_count
        self.episode_indices = [0] * env_count
        self.episode_origins: dict[int, EnvState] = {}
        """The seed of each episode's `reset`, or the state of `np_random` before it."""
        self.episode_actions: dict[int, list[Array]] = {}
        self.episode_returns = np.zeros(env_count)

    def seed(self, env_index: int, seed: int) -> None:
        self._replace_env(env_index, seed)  # A used instance may keep state across episodes.
        self._begin_episode(env_index, {"seed": seed, "generator": None}, 0)

    def reset(self, env_index: int) -> None:
        generator = self.envs[env_index].np_random  # Older environments store a RandomState here.
        state = generator.bit_generator.state if type(generator) is np.random.Generator else None
        origin = {"seed": None, "generator": state}
        self._begin_episode(env_index, origin, self.episode_indices[env_index] + 1)

    def step(self, actions: Array) -> tuple[Array, list[EpisodeEnd]]:
        rewards, episode_ends = np.zeros(len(actions)), []
        env_actions, recorded_actions = self.convert_actions(actions), actions.copy()
        for env_index in self.active_indices:
            self.episode_actions[env_index].append(recorded_actions[env_index])
            terminated = truncated = True
            if env_index not in self.errors:
                try:
                    rewards[env_index], terminated, truncated = self._step_env(
                        env_index, env_actions[env_index]
                    )
                except USER_ERRORS as error:
                    self.errors[env_index] = convert_exit(error)
            if terminated or truncated:
                episode_ends.append(EpisodeEnd(env_index, terminated))
        self.episode_returns += rewards
        return rewards, episode_ends

    def get_error(self, env_index: int) -> Exception | None:
        if env_index in self.errors or env_index not in self.envs:
            return self.errors.get(env_index)
        return detect_env_instability(self.envs[env_index])

    def get_state(self, env_index: int) -> EnvState:
        actions = np.array(self.episode_actions[env_index], np.float32)
        return {
            "instance_seed": self.seeds[env_index],
            "episode_index": self.episode_indices[env_index],
            "origin": self.episode_origins[env_index],
            "history": actions.reshape(-1, self.space_spec.action_size),
            "earned": float(self.episode_returns[env_index]),
            "observation": self.observations[env_index].copy(),
        }

    def set_state(self, env_index: int, state: EnvState) -> None:
        if all(source is None for source in state["origin"].values()):
            raise NotRestorableError("its environment's np_random is not a NumPy Generator")
        # Checkpoints of release 0.9.0 have neither `instance_seed` nor `episode_index`.
        seed = state.get("instance_seed", self.seeds[env_index])
        if env_index not in self.envs or seed != self.seeds[env_index]:
            self._replace_env(env_index, seed)
        self._begin_episode(env_index, state["origin"], state.get("episode_index", 0))
        self.episode_actions[env_index] = list(state["history"])
        try:
            if env_index in self.errors:
                raise self.errors[env_index]
            for action in self.convert_actions(state["history"]):
                self.episode_returns[env_index] += self._step_env(env_index, action)[0]
        except USER_ERRORS as error:
            cause = format_user_error(error)
            raise NotRestorableError(f"replaying its episode raised {cause}") from error
        if not np.array_equal(self.observations[env_index], state["observation"]):
            raise NotRestorableError("replaying its episode gave another observation")
        if self.episode_returns[env_index] != state["earned"]:
            raise NotRestorableError("replaying its episode gave other rewards")

    def close_instance(self, env_index: int) -> None:
        try:
            if env_index in self.envs:
                self.envs.pop(env_index).close()
        except USER_ERRORS as error:
            self.errors.setdefault(env_index, convert_exit(error))

    def _replace_env(self, env_index: int, seed: int) -> None:
        self.close_instance(env_index)
        self.errors.pop(env_index, None)
        self.seeds[env_index] = seed
        try:
            self.envs[env_index] = self.make_env(seed)
        except USER_ERRORS as error:
            self.errors[env_index] = convert_exit(error)

    def _begin_episode(self, env_index: int, origin: EnvState, episode_index: int) -> None:
        self.episode_origins[env_index], self.episode_indices[env_index] = origin, episode_index
        self.episode_actions[env_index], self.episode_returns[env_index] = [], 0
        if env_index in self.errors:
            return
        env = self.envs[env_index]
        if isinstance(env, GlobalRngWrapper):
            env.episode_index = episode_index - 1  # Its `reset` increments the index.
        try:
            if origin["generator"]:
                env.np_random.bit_generator.state = origin["generator"]
            observation, _ = check_result("reset", env.reset(seed=origin["seed"]))
            self.observations[env_index] = self.encoder.encode(observation)
        except USER_ERRORS as error:
            self.errors[env_index] = convert_exit(error)

    def _step_env(self, env_index: int, action: Array) -> tuple[float, bool, bool]:
        """Step one instance and store its observation. Return its reward and its two flags."""
        start_time = perf_counter()
        result = self.envs[env_index].step(action)
        SIMULATOR_TIMER.seconds += perf_counter() - start_time
        observation, reward, terminated, truncated, _ = check_result("step", result)
        self.observations[env_index] = self.encoder.encode(observation)
        return (
            convert_scalar("reward", reward),
            terminated is not None and bool(convert_scalar("terminated", terminated)),
            truncated is not None and bool(convert_scalar("truncated", truncated)),
        )
