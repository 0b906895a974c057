"""The MuJoCo tasks that move in a plane: HalfCheetah, Swimmer, Walker2d and Hopper."""

import numpy as np

from pgbench.environments.mujoco_base import (
    HEALTH_ARGUMENTS,
    LOCOMOTION_ARGUMENTS,
    MujocoArrayEnv,
    UniformResetEnv,
    clip_observations,
)
from pgbench.environments.spaces import Array


class PlanarEnv(MujocoArrayEnv):
    known_arguments = LOCOMOTION_ARGUMENTS | {"forward_reward_weight"}
    excluded_position_count = 1

    def bind_fields(self) -> None:
        env, self.x = self.reference_env, self.qpos[:, 0]
        # NumPy multiplies by an array without dimensions faster than by a Python float.
        self.reward_per_meter = np.array(env._forward_reward_weight / env.dt)
        self.control_cost_weight = np.array(env._ctrl_cost_weight, np.float32)

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        """Step the simulations. The reward is the forward velocity minus the control cost."""
        previous_x = self.x.copy()
        self.simulate(actions)
        self.observations[...] = self.observed_state
        forward_reward = (self.x - previous_x) * self.reward_per_meter
        control_cost = self.control_cost_weight * np.vecdot(actions, actions)
        return forward_reward - control_cost, self.not_terminated


class HalfCheetah(PlanarEnv):
    pass


class Swimmer(PlanarEnv):
    excluded_position_count = 2


class Walker2d(PlanarEnv, UniformResetEnv):
    known_arguments = PlanarEnv.known_arguments | HEALTH_ARGUMENTS | {"healthy_angle_range"}

    def bind_fields(self) -> None:
        super().bind_fields()
        ranges = np.transpose(self.get_healthy_ranges())
        self.low, self.high = ranges[:, None].repeat(len(self.states), 1)  # Avoids broadcasting.
        self.health_variables = self.qpos_qvel[:, 1 : 1 + ranges.shape[1]]
        self.healthy_reward = np.array(self.reference_env._healthy_reward, float)
        self.velocities = self.observations[:, -self.reference_env.model.nv :]

    def get_healthy_ranges(self) -> list[tuple[float, float]]:
        """Return the open intervals for the height, the torso's angle and any later variables."""
        return [self.reference_env._healthy_z_range, self.reference_env._healthy_angle_range]

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        env = self.reference_env
        rewards, _ = super().step_dynamics(actions)
        self.velocities[...] = clip_observations(self.velocities)
        in_range = (self.low < self.health_variables) & (self.health_variables < self.high)
        healthy = np.logical_and.reduce(in_range, axis=1)
        terminated = ~healthy if env._terminate_when_unhealthy else self.not_terminated
        return rewards + self.healthy_reward * healthy, terminated


class Hopper(Walker2d):
    known_arguments = Walker2d.known_arguments | {"healthy_state_range"}

    def get_healthy_ranges(self) -> list[tuple[float, float]]:
        """`healthy_state_range` applies to the angle and to every later variable."""
        z_range, (min_angle, max_angle) = super().get_healthy_ranges()
        low, high = self.reference_env._healthy_state_range
        angle_range = max(min_angle, low), min(max_angle, high)
        return [z_range, angle_range] + [(low, high)] * (self.qpos_qvel.shape[1] - 3)
