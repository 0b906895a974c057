"""The four tasks of the TRPO paper's Figure 4, with actions in ±1. docs/choices.md has the sources.

The cart-pole and the swimmer are defined as array environments, and their Gymnasium environments
wrap one instance of those. The paper's hopper and walker models are lost, so their stand-ins are
Gymnasium's bodies under the paper's rules.
"""

import math
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.mujoco.mujoco_env import MujocoEnv
from gymnasium.envs.mujoco.walker2d_v5 import Walker2dEnv

from pgbench.environments.array_env import ArrayEnv
from pgbench.environments.base import Env
from pgbench.environments.mujoco_base import MujocoArrayEnv
from pgbench.environments.spaces import ActionHandling, Array


class CartPole(ArrayEnv):
    """A cart-pole with a continuous force and friction. The state is (x, x′, θ, θ′)."""

    MAX_FORCE, TIME_STEP, GRAVITY = 10.0, 0.05, 10.0
    POLE_MASS, TOTAL_MASS = 0.1, 1.1
    CART_FRICTION, POLE_FRICTION = 5e-4, 2e-6
    MAX_POSITION, MAX_ANGLE = 2.4, 0.2
    OBSERVATION_SCALE = np.array([MAX_POSITION, 4, MAX_ANGLE, 4])

    def __init__(self, env: Env, env_count: int, handling: ActionHandling) -> None:
        super().__init__(env, env_count, handling)
        self.variables = np.zeros((4, env_count))
        self.states = self.variables.T

    def sample_initial_state(self, env_index: int) -> Array:
        self.states[env_index] = self.generators[env_index].uniform(-0.05, 0.05, 4)
        return self.states[env_index] / self.OBSERVATION_SCALE

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        """Take a semi-implicit Euler step. A step that starts out of bounds ends with reward 0."""
        x, velocity, angle, angular_velocity = self.variables
        terminated = (np.abs(x) > self.MAX_POSITION) | (np.abs(angle) > self.MAX_ANGLE)
        force = self.MAX_FORCE * actions[:, 0].astype(float).clip(-1, 1)
        sin, cos, mass = np.sin(angle), np.cos(angle), self.POLE_MASS
        rewards = (10 - (1 - cos) - 1e-5 * force**2) * ~terminated

        net_force = (
            force + mass * angular_velocity**2 * sin - self.CART_FRICTION * np.sign(velocity)
        )
        angular_acceleration = (
            self.GRAVITY * sin
            - cos * net_force / self.TOTAL_MASS
            + self.POLE_FRICTION * angular_velocity / mass
        ) / (4 / 3 - mass * cos**2 / self.TOTAL_MASS)
        acceleration = (net_force + mass * angular_acceleration * cos) / self.TOTAL_MASS
        velocity += self.TIME_STEP * acceleration
        angular_velocity += self.TIME_STEP * angular_acceleration
        x += self.TIME_STEP * velocity
        angle += self.TIME_STEP * angular_velocity
        self.observations[:] = self.states / self.OBSERVATION_SCALE
        return rewards, terminated


class Swimmer(MujocoArrayEnv):
    """Three links with linear drag. The observation is the state without the x position."""

    MAX_TORQUE, CONTROL_COST, RESET_NOISE = 50.0, 1e-8, 0.2
    excluded_position_count = 1
    uses_contact_pairs = False  # It has no contacts.

    def bind_fields(self) -> None:
        self.ctrl = self.ctrl[:, :2]  # The other actuators apply the drag.

    def sample_initial_state(self, env_index: int) -> Array:
        self.states[env_index] = self.default_state
        noise = self.generators[env_index].uniform(-self.RESET_NOISE, self.RESET_NOISE, 10)
        self.qpos_qvel[env_index] += noise
        self.qpos[env_index, 2] += math.pi
        return self.observed_state[env_index]

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        """The reward is the nose's velocity before the step, minus the unclipped torques' cost."""
        torques = self.MAX_TORQUE * actions.astype(float)
        rewards = self.qvel[:, 0] - self.CONTROL_COST * np.vecdot(torques, torques)
        self.simulate(torques)
        self.observations[:] = self.observed_state
        return rewards, self.not_terminated


class SingleInstanceEnv(gymnasium.Env[Array, Array]):
    """One instance of `array_env_class`, with Gymnasium's interface."""

    array_env_class: ClassVar[type[ArrayEnv]]

    def __init__(self, observation_size: int, action_size: int) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, (observation_size,))
        self.action_space = spaces.Box(-1, 1, (action_size,))
        self.array_env = self.array_env_class(self, 1, ActionHandling(rescale=False, clip=False))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, Any]:
        super().reset(seed=seed)
        self.array_env.generators[0] = self.np_random
        self.array_env.reset(0)
        return self.array_env.observations[0].copy(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        rewards, terminated = self.array_env.step_dynamics(np.reshape(action, (1, -1)))
        if error := self.array_env.get_error(0):
            raise error
        observation = self.array_env.observations[0].copy()
        return observation, float(rewards[0]), bool(terminated[0]), False, {}


class TrpoCartPole(SingleInstanceEnv):
    array_env_class = CartPole

    def __init__(self) -> None:
        super().__init__(observation_size=4, action_size=1)


class TrpoSwimmer(SingleInstanceEnv):
    array_env_class = Swimmer
    frame_skip = 1

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("trpo_swimmer.xml")))
        super().__init__(observation_size=9, action_size=2)


HEALTHY_RANGES: dict[str, Any] = {"healthy_z_range": (0.8, 2.0), "healthy_angle_range": (-1.0, 1.0)}


def use_euler_steps(env: MujocoEnv) -> None:
    """Integrate the stand-in with Euler steps of 0.005 s."""
    env.model.opt.timestep = 0.005
    env.model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    env.metadata["render_fps"] = round(1 / env.dt)


class TrpoHopper(HopperEnv):
    """A control step lasts 0.02 s."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("healthy_state_range", (-math.inf, math.inf))
        super().__init__(frame_skip=4, **HEALTHY_RANGES | options)
        use_euler_steps(self)


class TrpoWalker(Walker2dEnv):
    """A control step lasts 0.01 s."""

    def __init__(self, **options: Any) -> None:
        super().__init__(frame_skip=2, **HEALTHY_RANGES | options)
        use_euler_steps(self)


TIME_LIMITS = {"TrpoCartPole": 1000, "TrpoSwimmer": 500, "TrpoHopper": 1000, "TrpoWalker": 1000}
for name, time_limit in TIME_LIMITS.items():
    gymnasium.register(f"pgbench/{name}-v0", f"{__name__}:{name}", max_episode_steps=time_limit)
