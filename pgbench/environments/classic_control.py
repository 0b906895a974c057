"""The equations of motion of Gymnasium's CartPole, Pendulum and Acrobot, over arrays.

Each is written once for the array module `xp`, which is NumPy, or torch when it is compiled.
"""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import torch

from pgbench.environments.array_env import ArrayEnv
from pgbench.environments.base import Env
from pgbench.environments.spaces import ActionHandling, Array
lazy from pgbench.compilation.compiler import bind_tensors

ROW_MULTIPLE = 16
"""Rows are padded to this, so that every instance takes the same path through vectorized code."""


class Transition(NamedTuple):
    """Each field, or each of its elements, has one value per instance."""

    state: Sequence[Array]
    observation: Sequence[Array]
    reward: Array | float
    terminated: Array | bool


def apply_transition(xp: Any, task: type[ClassicControlEnv], buffers: Sequence[Array]) -> None:
    """Read the states and actions in `buffers`, and overwrite all but the actions."""
    states, actions, observations, rewards, terminated = buffers
    variables = [states[:, index] for index in range(task.state_size)]
    transition = task.compute_transition(xp, variables, actions)
    observations[:] = xp.stack(transition.observation, 1)
    rewards[:], terminated[:] = transition.reward, transition.terminated
    states[:] = xp.stack(transition.state, 1)


class ClassicControlEnv(ArrayEnv):
    state_size = 4

    def __init__(self, env: Env, env_count: int, handling: ActionHandling) -> None:
        super().__init__(env, env_count, handling)
        row_count = env_count + -env_count % ROW_MULTIPLE
        self.buffers = (
            np.zeros((row_count, self.state_size)),
            np.zeros(row_count, np.float32),
            np.zeros((row_count, *self.space_spec.observation_shape), np.float32),
            np.zeros(row_count),
            np.zeros(row_count, bool),
        )
        self.states, self.actions, self.observations, self.rewards, self.terminated = (
            buffer[:env_count] for buffer in self.buffers
        )
        self.advance: Any = functools.partial(apply_transition, np, type(self), self.buffers)

    @classmethod
    @abstractmethod
    def compute_transition(cls, xp: Any, state: Sequence[Array], action: Array) -> Transition:
        """Return the result of one step, given an array per state variable."""

    def compile(self) -> None:
        tensors = tuple(map(torch.from_numpy, self.buffers))
        self.advance = bind_tensors(apply_transition, torch, type(self), tensors)

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.actions[:] = actions.ravel()
        self.advance()
        return self.rewards, self.terminated

    def sample_initial_state(self, env_index: int) -> Array:
        self.reference_env.np_random = self.generators[env_index]
        observation, _ = self.reference_env.reset()
        self.states[env_index] = self.reference_env.state
        return observation


def wrap_angles(angles: Array) -> Array:
    """Map `angles` to the interval [-π, π)."""
    return (angles + math.pi) % (2 * math.pi) - math.pi


class CartPole(ClassicControlEnv):
    GRAVITY, POLE_MASS, TOTAL_MASS, HALF_LENGTH = 9.8, 0.1, 1.1, 0.5
    FORCE, TIME_STEP, MAX_POSITION, MAX_ANGLE = 10.0, 0.02, 2.4, 12 * 2 * math.pi / 360

    def sample_initial_state(self, env_index: int) -> Array:
        self.states[env_index] = self.generators[env_index].uniform(-0.05, 0.05, 4)
        return self.states[env_index]

    @classmethod
    def compute_transition(cls, xp: Any, state: Sequence[Array], action: Array) -> Transition:
        _, velocity, angle, angular_velocity = state
        sin, cos, moment = xp.sin(angle), xp.cos(angle), cls.POLE_MASS * cls.HALF_LENGTH
        force = cls.FORCE * (2 * action - 1)
        force_per_mass = (force + moment * angular_velocity**2 * sin) / cls.TOTAL_MASS
        inertia = cls.HALF_LENGTH * (4 / 3 - cls.POLE_MASS / cls.TOTAL_MASS * cos**2)
        angular_acceleration = (cls.GRAVITY * sin - cos * force_per_mass) / inertia
        acceleration = force_per_mass - moment / cls.TOTAL_MASS * angular_acceleration * cos
        derivatives = velocity, acceleration, angular_velocity, angular_acceleration
        state = integrate(state, derivatives, cls.TIME_STEP)
        terminated = (abs(state[0]) > cls.MAX_POSITION) | (abs(state[2]) > cls.MAX_ANGLE)
        return Transition(state, state, 1.0, terminated)


class Pendulum(ClassicControlEnv):
    """The mass and the length are 1."""

    GRAVITY, TIME_STEP, MAX_TORQUE, MAX_SPEED = 10.0, 0.05, 2.0, 8.0
    state_size = 2

    @classmethod
    def compute_transition(cls, xp: Any, state: Sequence[Array], action: Array) -> Transition:
        angle, velocity = state
        torque = action.clip(-cls.MAX_TORQUE, cls.MAX_TORQUE)
        cost = wrap_angles(angle) ** 2 + 0.1 * velocity**2 + 0.001 * torque**2
        acceleration = 3 * cls.GRAVITY / 2 * xp.sin(angle) + 3 * torque
        velocity = (velocity + acceleration * cls.TIME_STEP).clip(-cls.MAX_SPEED, cls.MAX_SPEED)
        angle = angle + velocity * cls.TIME_STEP
        return Transition((angle, velocity), (xp.cos(angle), xp.sin(angle), velocity), -cost, False)


class Acrobot(ClassicControlEnv):
    """Both links have mass, length and moment of inertia 1, and their centers of mass at ½."""

    GRAVITY, TIME_STEP, MAX_SPEED_1, MAX_SPEED_2 = 9.8, 0.2, 4 * math.pi, 9 * math.pi

    @classmethod
    def compute_transition(cls, xp: Any, state: Sequence[Array], action: Array) -> Transition:
        """Take a fourth-order Runge-Kutta step."""
        torque, dt = action - 1, cls.TIME_STEP
        k1 = cls.compute_derivatives(xp, state, torque)
        k2 = cls.compute_derivatives(xp, integrate(state, k1, dt / 2), torque)
        k3 = cls.compute_derivatives(xp, integrate(state, k2, dt / 2), torque)
        k4 = cls.compute_derivatives(xp, integrate(state, k3, dt), torque)
        slopes = [a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)]
        angle1, angle2, velocity1, velocity2 = integrate(state, slopes, dt / 6)
        angle1, angle2 = wrap_angles(angle1), wrap_angles(angle2)
        velocities = (
            velocity1.clip(-cls.MAX_SPEED_1, cls.MAX_SPEED_1),
            velocity2.clip(-cls.MAX_SPEED_2, cls.MAX_SPEED_2),
        )
        observation = xp.cos(angle1), xp.sin(angle1), xp.cos(angle2), xp.sin(angle2), *velocities
        terminated = observation[0] + xp.cos(angle1 + angle2) < -1
        return Transition(
            (angle1, angle2, *velocities), observation, terminated * 1 - 1, terminated
        )

    @classmethod
    def compute_derivatives(cls, xp: Any, state: Sequence[Array], torque: Array) -> Sequence[Array]:
        """Return the time derivative of (θ₁, θ₂, θ₁′, θ₂′), from Sutton and Barto (1998)."""
        angle1, angle2, velocity1, velocity2 = state
        half_cos, half_sin = 0.5 * xp.cos(angle2), 0.5 * xp.sin(angle2)
        d2 = 1.25 + half_cos
        d1 = d2 + half_cos + 2.25
        phi2 = 0.5 * cls.GRAVITY * xp.sin(angle1 + angle2)
        gravity_torque = 1.5 * cls.GRAVITY * xp.sin(angle1)
        phi1 = gravity_torque + phi2 - half_sin * velocity2 * (velocity2 + velocity1 + velocity1)
        inertia_ratio = d2 / d1
        net_torque = torque + inertia_ratio * phi1 - half_sin * velocity1 * velocity1 - phi2
        acceleration2 = net_torque / (1.25 - inertia_ratio * d2)
        return velocity1, velocity2, -(inertia_ratio * acceleration2 + phi1 / d1), acceleration2


def integrate(state: Sequence[Array], derivatives: Sequence[Array], dt: float) -> list[Array]:
    """Return `state` after an Euler step of length `dt`."""
    return [value + dt * derivative for value, derivative in zip(state, derivatives, strict=True)]
