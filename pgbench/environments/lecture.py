"""The lecture's three small tasks. In each, the best policy is stochastic."""

from collections import deque
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from pgbench.environments.spaces import Array

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class RockPaperScissors(gymnasium.Env[Any, Any]):
    """The opponent plays the best response to the last 20 moves. A win pays 1 and a loss −1."""

    ACTIONS = ("rock", "paper", "scissors")
    PAYOFF = ((0, -1, 1), (1, 0, -1), (-1, 1, 0))
    """The player's reward, indexed by the player's move and then the opponent's."""
    HISTORY_LENGTH = 20

    def __init__(self) -> None:
        self.observation_space, self.action_space = spaces.Discrete(1), spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.moves: deque[int] = deque(maxlen=self.HISTORY_LENGTH)
        return 0, {}

    def step(self, action: int) -> Step:
        rock, paper, scissors = map(self.moves.count, range(3))
        expected_payoffs = scissors - paper, rock - scissors, paper - rock
        best_moves = [move for move in range(3) if expected_payoffs[move] == max(expected_payoffs)]
        opponent_move = best_moves[int(self.np_random.random() * len(best_moves))]
        self.moves.append(int(action))
        return 0, float(self.PAYOFF[action][opponent_move]), False, False, {}


class TabularEnv(gymnasium.Env[Array, Any]):
    """A task with few states and deterministic transitions, so its values are computed exactly."""

    END = -1
    ACTIONS: ClassVar[tuple[str, ...]]
    INITIAL_STATES: ClassVar[tuple[int, ...]]
    """The initial states, which are equally likely."""
    TRANSITIONS: ClassVar[tuple[tuple[int, ...], ...]]
    """The next state, by state and action."""
    REWARDS: ClassVar[tuple[tuple[int, ...], ...]]
    OBSERVATIONS: ClassVar[tuple[tuple[int, ...], ...]]
    """The observation, by state."""

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.INITIAL_STATES[int(self.np_random.random() * len(self.INITIAL_STATES))]
        return self._get_observation(), {}

    def step(self, action: int) -> Step:
        reward, next_state = self.REWARDS[self.state][action], self.TRANSITIONS[self.state][action]
        if next_state != self.END:
            self.state = next_state
        return self._get_observation(), float(reward), next_state == self.END, False, {}

    def _get_observation(self) -> Array:
        return np.array(self.OBSERVATIONS[self.state], np.int8)


class ShortCorridor(TabularEnv):
    """Sutton and Barto's example 13.1. The middle state swaps left and right, and all look alike.

    The observation is 0, so a linear policy is just one preference per action, as in the book.
    """

    ACTIONS = ("left", "right")
    INITIAL_STATES = (0,)
    TRANSITIONS = ((0, 1), (2, 0), (1, TabularEnv.END))
    REWARDS = ((-1, -1),) * 3
    OBSERVATIONS = ((0,),) * 3

    def __init__(self) -> None:
        self.observation_space, self.action_space = spaces.MultiBinary(1), spaces.Discrete(2)


class DeadlyGrid(TabularEnv):
    """Five cells in a row, with death below the ends and the goal below the middle.

    The agent sees only which sides have walls, so the second and fourth cells look alike.
    """

    DEATH_REWARD = -60
    """It is lower than the return of an episode that reaches the time limit."""
    ACTIONS = ("north", "east", "south", "west")
    INITIAL_STATES = (0, 1, 2, 3, 4)
    TRANSITIONS = (
        (0, 1, TabularEnv.END, 0),
        (1, 2, 1, 0),
        (2, 3, TabularEnv.END, 1),
        (3, 4, 3, 2),
        (4, 4, TabularEnv.END, 3),
    )
    REWARDS = ((-1, -1, DEATH_REWARD, -1), *((-1, -1, -1, -1),) * 3, (-1, -1, DEATH_REWARD, -1))
    OBSERVATIONS = ((1, 0, 0, 1), (1, 0, 1, 0), (1, 0, 0, 0), (1, 0, 1, 0), (1, 1, 0, 0))

    def __init__(self) -> None:
        self.observation_space, self.action_space = spaces.MultiBinary(4), spaces.Discrete(4)


for env_class, time_limit in ((RockPaperScissors, 100), (ShortCorridor, 1000), (DeadlyGrid, 50)):
    name = env_class.__name__
    gymnasium.register(f"pgbench/{name}-v0", f"{__name__}:{name}", max_episode_steps=time_limit)
