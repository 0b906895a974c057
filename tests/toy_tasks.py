"""Small environments with known optimal policies or known failures."""

import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv


class Constant(gymnasium.Env):
    """Returns a constant reward, and asserts that each action is in its space."""

    def __init__(self, observations=None, actions=None, reward=100.0, terminate_at=None):
        self.observation_space = observations or spaces.Box(-1, 1, (2,))
        self.action_space = actions or spaces.Discrete(2)
        self.reward, self.terminate_at = reward, terminate_at

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.episode_steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.episode_steps += 1
        terminated = self.episode_steps == self.terminate_at
        return self.observation_space.sample(), self.compute_reward(action), terminated, False, {}

    def compute_reward(self, action):
        return self.reward


class Bandit(Constant):
    """The reward is the negative distance from the action `best_action`."""

    def __init__(self, actions, best_action):
        super().__init__(actions=actions, terminate_at=1)
        self.best_action = np.array(best_action)

    def compute_reward(self, action):
        return -float(np.abs(action - self.best_action).sum())


class FailsOnOddSeed(Constant):
    """With an odd seed, calls `trigger_failure` for the reward of the 23rd step."""

    def __init__(self, trigger_failure):
        super().__init__()
        self.trigger_failure, self.total_steps = trigger_failure, 0

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.will_fail = seed % 2
        return super().reset(seed=seed)

    def compute_reward(self, action):
        self.total_steps += 1
        return (
            self.trigger_failure() if self.will_fail and self.total_steps == 23 else float(action)
        )


class EpisodeCounter(Constant):
    """Observes its episode count, which replaying one episode cannot restore."""

    episode_count = 0

    def reset(self, *, seed=None, options=None):
        self.episode_count = 0 if seed is not None else self.episode_count + 1
        return np.full(2, self.episode_count, np.float32), super().reset(seed=seed)[1]

    def step(self, action):
        return np.full(2, self.episode_count, np.float32), float(action), False, False, {}


class LegacyEnv(Constant):
    """Uses a 32-bit seed and a RandomState, and returns rewards as arrays."""

    open_count = 0

    def __init__(self):
        super().__init__(reward=np.array([2.0]))
        LegacyEnv.open_count += 1

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.RandomState(seed)
        self.episode_steps = 0
        return np.zeros(2, np.float32), {}

    def close(self):
        LegacyEnv.open_count -= 1


class ConnectionLoss(Constant):
    """Raises ConnectionError after `steps_left` steps, counted over all instances."""

    steps_left = np.inf

    def compute_reward(self, action):
        ConnectionLoss.steps_left -= 1
        if ConnectionLoss.steps_left < 0:
            raise ConnectionError("lost")
        return float(action)


class RequiresFile(Constant):
    """Raises unless the working directory has a file named `required`."""

    def compute_reward(self, action):
        Path("required").stat()
        return float(action)


class WaitsForFile(Constant):
    """After 200 steps, waits until the working directory has a file named `continue`."""

    total_steps = 0

    def compute_reward(self, action):
        self.total_steps += 1
        while self.total_steps > 200 and not Path("continue").exists():
            time.sleep(0.05)
        return float(action)


def register_task(name, entry_point=Constant, time_limit=5, **arguments):
    gymnasium.register(f"{name}-v0", entry_point, max_episode_steps=time_limit, kwargs=arguments)
    return f"toy_tasks:{name}-v0"


CONSTANT = register_task("Constant")
OFFSET_OBSERVATIONS = register_task(
    "OffsetObservations", observations=spaces.Box(999, 1001, (3,)), actions=spaces.Box(-1, 1, (1,))
)
RAISES = register_task("Raises", FailsOnOddSeed, trigger_failure=lambda: 1 / 0)
RETURNS_NAN = register_task("ReturnsNan", FailsOnOddSeed, trigger_failure=lambda: np.nan)
LEGACY = register_task("Legacy", LegacyEnv)
CONNECTION_LOSS = register_task("ConnectionLoss", ConnectionLoss)
REQUIRES_FILE = register_task("RequiresFile", RequiresFile)
WAITS_FOR_FILE = register_task("WaitsForFile", WaitsForFile)
STATEFUL_WRAPPERS = [
    register_task(
        name, lambda name=name: getattr(gymnasium.wrappers, name)(CartPoleEnv()), time_limit=500
    )
    for name in ("NormalizeReward", "NormalizeObservation")
]
EPISODE_COUNTER = register_task("EpisodeCounter", EpisodeCounter)
TUPLE_ACTIONS = register_task("TupleActions", actions=spaces.Tuple([spaces.Discrete(2)] * 2))
SEQUENCES = register_task("Sequences", observations=spaces.Sequence(spaces.Discrete(2)))
SHORT_CARTPOLE = register_task(
    "ShortCartPole", "gymnasium.envs.classic_control:CartPoleEnv", time_limit=3
)

BANDITS = [
    register_task("OffsetDiscrete", Bandit, actions=spaces.Discrete(3, start=-5), best_action=-4),
    register_task(
        "MultiDiscrete",
        Bandit,
        actions=spaces.MultiDiscrete([[2, 4], [3, 1]], start=[[1, -2], [0, 7]]),
        best_action=[[2, 1], [0, 7]],
    ),
    register_task(
        "MultiBinary", Bandit, actions=spaces.MultiBinary([2, 2]), best_action=[[1, 0], [0, 1]]
    ),
    register_task(
        "Matrix", Bandit, actions=spaces.Box(-1, 0.5, (2, 1), np.float64), best_action=[[0.5], [-1]]
    ),
    register_task("OffsetBox", Bandit, actions=spaces.Box(1000, 3000, (1,)), best_action=[3000]),
    register_task("Scalar", Bandit, actions=spaces.Box(-1, 1, ()), best_action=1),
    register_task("IntegerBox", Bandit, actions=spaces.Box(-2, 2, (1,), np.int64), best_action=[2]),
]
OBSERVATION_SPACE_TASKS = [
    register_task(f"ObservationSpace{index}", observations=space)
    for index, space in enumerate(
        [
            spaces.Discrete(4, start=2),
            spaces.MultiDiscrete([2, 3]),
            spaces.MultiBinary([2, 2]),
            spaces.Box(0, 1, ()),
            spaces.Box(0, 1, (2, 3)),
            spaces.Box(0, 255, (4, 4, 3), np.uint8),
            spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.Tuple([spaces.Discrete(3)] * 2)),
        ]
    )
]
