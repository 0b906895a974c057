"""The MuJoCo tasks with a fixed base: the two pendulums on a rail, Reacher and Pusher."""

import math

import mujoco
import numpy as np

from pgbench.environments.mujoco_base import (
    COMMON_ARGUMENTS,
    MujocoArrayEnv,
    UniformResetEnv,
    clip_observations,
)
from pgbench.environments.spaces import Array


class InvertedPendulum(UniformResetEnv):
    known_arguments = COMMON_ARGUMENTS | {"reset_noise_scale"}

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        self.observations[:] = self.observed_state
        upright = np.abs(self.qpos[:, 1]) <= 0.2
        return upright, ~upright


class InvertedDoublePendulum(MujocoArrayEnv):
    known_arguments = COMMON_ARGUMENTS | {"reset_noise_scale", "healthy_reward"}
    VELOCITY_COSTS = np.array([1e-3, 5e-3])

    def bind_fields(self) -> None:
        self.tip = self.batch.bind("site_xpos")[:, 0]
        self.cart_force = self.batch.bind("qfrc_constraint")[:, :1]
        self.position, self.angles = self.qpos[:, :1], self.qpos[:, 1:]
        self.x, self.height = self.tip[:, 0], self.tip[:, 2]
        self.angular_velocities = self.qvel[:, 1:3]

    def sample_initial_state(self, env_index: int) -> Array:
        if not self.has_default_reset:
            return super().sample_initial_state(env_index)
        scale, generator = self.reference_env._reset_noise_scale, self.generators[env_index]
        x, *angles = generator.uniform(-scale, scale, 3).tolist()
        velocities = (generator.standard_normal(3) * scale).tolist()
        self.states[env_index] = self.default_state
        self.qpos_qvel[env_index] = x, *angles, *velocities
        # Initial velocities are too small to clip, and the constraint force is 0.
        return np.array((x, *map(math.sin, angles), *map(math.cos, angles), *velocities, 0))

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        angles, x, height = self.angles, self.x, self.height
        clipped = clip_observations(np.concatenate((self.qvel, self.cart_force), axis=1))
        self.write_observations(self.position, np.sin(angles), np.cos(angles), clipped)
        upright, height_error = height > 1, height - 2
        distance_cost = 0.01 * x * x + height_error * height_error
        velocity_cost = np.vecdot(np.square(self.angular_velocities), self.VELOCITY_COSTS)
        healthy_reward = self.reference_env._healthy_reward * upright
        return healthy_reward - distance_cost - velocity_cost, ~upright


class ArmEnv(MujocoArrayEnv):
    """An arm's episodes are short, so a reset omits the dynamics, which no observation reads."""

    known_arguments = COMMON_ARGUMENTS | {"reward_dist_weight", "reward_control_weight"}

    def bind_fields(self) -> None:
        self.reference_env.set_state = self._set_reference_state

    def _set_reference_state(self, qpos: Array, qvel: Array) -> None:
        self.reference_env.data.qpos, self.reference_env.data.qvel = qpos, qvel
        mujoco.mj_kinematics(self.reference_env.model, self.reference_env.data)

    def sample_initial_state(self, env_index: int) -> Array:
        env = self.reference_env  # Its simulation is never stepped, so it needs no clearing.
        env.np_random = self.generators[env_index]
        observation = env.reset_model()
        self.states[env_index] = self.default_state
        self.qpos[env_index], self.qvel[env_index] = env.data.qpos, env.data.qvel
        return observation

    def compute_rewards(self, goal_displacement: Array, actions: Array) -> Array:
        """Return minus the weighted distance from the goal, minus the control cost."""
        env = self.reference_env
        distance_reward = -env._reward_dist_weight * compute_norms(goal_displacement)
        return distance_reward - env._reward_control_weight * np.vecdot(actions, actions)


class Reacher(ArmEnv):
    def bind_fields(self) -> None:
        super().bind_fields()
        self.fingertip = self.batch.body("fingertip").xpos
        self.target = self.batch.body("target").xpos
        self.angles, self.goal = self.qpos[:, :2], self.qpos[:, 2:]
        self.velocities = self.qvel[:, :2]

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        angles, displacement = self.angles, self.fingertip - self.target
        self.write_observations(
            np.cos(angles), np.sin(angles), self.goal, self.velocities, displacement[:, :2]
        )
        return self.compute_rewards(displacement, actions), self.not_terminated


class Pusher(ArmEnv):
    known_arguments = ArmEnv.known_arguments | {"reward_near_weight"}
    ARM_JOINT_COUNT = 7

    def bind_fields(self) -> None:
        super().bind_fields()
        self.fingertip, self.object, self.goal = (
            self.batch.body(name).xpos for name in ("tips_arm", "object", "goal")
        )
        self.angles = self.qpos[:, : self.ARM_JOINT_COUNT]
        self.velocities = self.qvel[:, : self.ARM_JOINT_COUNT]

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        self.write_observations(
            self.angles, self.velocities, self.fingertip, self.object, self.goal
        )
        rewards = self.compute_rewards(self.object - self.goal, actions)
        rewards -= self.reference_env._reward_near_weight * compute_norms(
            self.object - self.fingertip
        )
        return rewards, self.not_terminated


def compute_norms(vectors: Array) -> Array:
    """Return the Euclidean norm of each row of `vectors`."""
    return np.sqrt(np.vecdot(vectors, vectors))
