"""Environments with the faults and the harmless irregularities that users' environments have."""

import os
import random
import signal
import sys

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

SIMULATOR = {"position": 0.0}


class Walk(gymnasium.Env):
    """A correct task with episodes of 10 steps, whose reward is the action."""

    observation_space, action_space = Box(0, 10, (2,)), Discrete(2)
    total_steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode_steps = 0
        return self.get_observation(), {}

    def step(self, action):
        self.episode_steps += 1
        self.total_steps += 1
        reward = self.compute_reward(action)
        return self.get_observation(), reward, self.episode_steps == 10, False, {}

    def get_observation(self):
        return np.float32([self.episode_steps, 1])

    def compute_reward(self, action):
        return float(action)


class SharedSimulator(Walk):
    def reset(self, *, seed=None, options=None):
        SIMULATOR["position"] = self.position = 0.0
        return super().reset(seed=seed)

    def compute_reward(self, action):
        SIMULATOR["position"] += action
        reward, self.position = SIMULATOR["position"] - self.position, SIMULATOR["position"]
        return reward


class SingleInstance(Walk):
    is_open = False

    def __init__(self):
        if SingleInstance.is_open:
            raise RuntimeError("only one instance per process")
        SingleInstance.is_open = True

    def close(self):
        SingleInstance.is_open = False


class SharedCurriculum(Walk):
    """Counts the steps of all instances, which changes the reward only after the probe."""

    shared_steps = 0

    def compute_reward(self, action):
        SharedCurriculum.shared_steps += 1
        return float(action) + (SharedCurriculum.shared_steps > 150)


class GlobalDraws(Walk):
    """Draws from every global generator, in the constructor and in steps that the probe misses."""

    def __init__(self):
        self.offset = np.random.rand() + random.random() + np.random.default_rng().random()

    def reset(self, *, seed=None, options=None):
        random.seed(seed)
        return super().reset(seed=seed)

    def compute_reward(self, action):
        if self.episode_steps < 9 or not action:
            return self.offset
        return np.random.randn() + random.random() + np.random.default_rng().random()


class SystemEntropy(Walk):
    def __init__(self, probability):
        self.probability = probability

    def compute_reward(self, action):
        return float(int.from_bytes(os.urandom(4)) < self.probability * 2**32)


class ResetWithoutInfo(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class ResetWithoutSeed(Walk):
    def reset(self):
        return super().reset()


class StepWithFourValues(Walk):
    def step(self, action):
        return super().step(action)[:4]


class FloatsInByteSpace(Walk):
    observation_space = Box(0, 255, (2, 2, 1), np.uint8)

    def get_observation(self):
        return np.full((2, 2, 1), 0.9)


class ScalarObservation(Walk):
    def get_observation(self):
        return self.episode_steps


class NegativeIndex(Walk):
    observation_space = Dict(cell=Discrete(3))

    def get_observation(self):
        return {"cell": -1}


class Irregular(Walk):
    """Returns lists of float64 values outside the bounds, and rewards as arrays."""

    def get_observation(self):
        return [self.episode_steps + 0.1, -1e-3]

    def compute_reward(self, action):
        return np.array([[2.0]])


class FailsLate(Walk):
    """With an odd seed, executes `failure` in `method` at a point that the probe does not reach."""

    def __init__(self, method, failure):
        self.method, self.failure, self.will_fail = method, failure, False

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.will_fail = seed % 2
        self.fail_in("reset")
        return super().reset(seed=seed)

    def compute_reward(self, action):
        self.fail_in("step")
        return float(action)

    def close(self):
        self.fail_in("close")

    def fail_in(self, method):
        if method == self.method and self.will_fail and self.total_steps >= 50:
            if self.failure == "raise":
                raise FloatingPointError("divide by zero encountered")
            if self.failure == "crash":
                signal.raise_signal(signal.SIGKILL)
            sys.exit(0)


class IsolatedFailsLate(FailsLate, SingleInstance):
    def __init__(self, method, failure):
        FailsLate.__init__(self, method, failure)
        SingleInstance.__init__(self)


class ExitsInConstructor(Walk):
    def __init__(self):
        sys.exit(0)
