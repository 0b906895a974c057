"""The MuJoCo tasks whose body moves freely in space: Ant, Humanoid and HumanoidStandup."""

from abc import abstractmethod
from time import perf_counter
from typing import Any

import mujoco
import numpy as np

from pgbench.environments.base import SIMULATOR_TIMER, EnvState
from pgbench.environments.mujoco_base import HEALTH_ARGUMENTS, LOCOMOTION_ARGUMENTS, MujocoArrayEnv
from pgbench.environments.spaces import Array

FIRST_OBSERVED_ROWS = {"cinert": 1, "cvel": 1, "qfrc_actuator": 6, "cfrc_ext": 1}
"""A humanoid's optional observations, in order. They omit the world body and the free joint."""


class SpatialEnv(MujocoArrayEnv):
    """A task that reads `cfrc_ext`, the contact forces, which `mj_step` does not compute."""

    excluded_position_count = 2
    is_persistent = True

    def bind_fields(self) -> None:
        self.scratch_data = mujoco.MjData(self.model)
        self.cfrc_ext = np.zeros((len(self.states), *self.scratch_data.cfrc_ext.shape))
        self.height = self.qpos[:, 2]

    def simulate(self, actions: Array) -> None:
        # A force sensor would also compute `cfrc_ext`, but at another Runge-Kutta stage.
        super().simulate(actions)
        start_time = perf_counter()
        for env_index in self.active_indices:
            self.batch.get_data(env_index, self.scratch_data)
            mujoco.mj_rnePostConstraint(self.model, self.scratch_data)
            self.cfrc_ext[env_index] = self.scratch_data.cfrc_ext
        SIMULATOR_TIMER.seconds += perf_counter() - start_time


class WalkingEnv(SpatialEnv):
    """A task that rewards the forward velocity of a point, and staying healthy.

    MuJoCo derives that point's position before the last substep, so `states` does not determine
    it. `previous_x` keeps it for the next step, and is part of an instance's saved state.
    """

    known_arguments = LOCOMOTION_ARGUMENTS.union(
        HEALTH_ARGUMENTS, {"forward_reward_weight", "contact_cost_weight"}
    )

    @abstractmethod
    def compute_x(self, data: Any) -> Array:
        """Return the point's x coordinate in `data`, which is an `MjData` or a `Batch`."""

    def bind_fields(self) -> None:
        super().bind_fields()
        self.previous_x = np.zeros(len(self.states))
        self.compute_x(self.batch)  # A batch fills only the fields that are bound before a step.

    def sample_initial_state(self, env_index: int) -> Array:
        observation = super().sample_initial_state(env_index)
        self.previous_x[env_index] = self.compute_x(self.reference_env.data)
        return observation

    def compute_step_result(self, costs: Array, healthy: Array) -> tuple[Array, Array]:
        """Advance `previous_x`. Return the rewards, less `costs`, and the termination flags."""
        env, x = self.reference_env, self.compute_x(self.batch)
        forward_reward = env._forward_reward_weight * (x - self.previous_x) / env.dt
        self.previous_x[:] = x
        terminated = ~healthy if env._terminate_when_unhealthy else self.not_terminated
        return forward_reward + env._healthy_reward * healthy - costs, terminated

    def get_state(self, env_index: int) -> EnvState:
        return super().get_state(env_index) | {"previous_x": float(self.previous_x[env_index])}

    def set_state(self, env_index: int, state: EnvState) -> None:
        super().set_state(env_index, state)
        self.previous_x[env_index] = state["previous_x"]


class Ant(WalkingEnv):
    known_arguments = WalkingEnv.known_arguments | {
        "main_body",
        "contact_force_range",
        "include_cfrc_ext_in_observation",
    }

    def bind_fields(self) -> None:
        self.main_body_id = self.reference_env.model.body(self.reference_env._main_body).id
        super().bind_fields()

    def compute_x(self, data: Any) -> Array:
        return data.xpos[..., self.main_body_id, 0]

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        env = self.reference_env
        forces = self.cfrc_ext.clip(*env._contact_force_range)
        observed_forces = [flatten(forces[:, 1:])] if env._include_cfrc_ext_in_observation else []
        self.write_observations(self.observed_state, *observed_forces)
        costs = env._ctrl_cost_weight * sum_squares(actions)
        costs = costs + env._contact_cost_weight * sum_squares(forces)
        min_height, max_height = env._healthy_z_range
        healthy = (min_height <= self.height) & (self.height <= max_height)
        return self.compute_step_result(costs, healthy & np.isfinite(self.qpos_qvel).all(axis=1))


class HumanoidEnv(SpatialEnv):
    """The observations and the costs that both humanoid tasks share."""

    known_arguments = LOCOMOTION_ARGUMENTS | {
        f"include_{name}_in_observation" for name in FIRST_OBSERVED_ROWS
    }
    uses_contact_pairs = False  # With them, this model's results round differently.

    def bind_fields(self) -> None:
        super().bind_fields()
        self.observed_fields = [
            (self.cfrc_ext if name == "cfrc_ext" else self.batch.bind(name))[:, first_row:]
            for name, first_row in FIRST_OBSERVED_ROWS.items()
            if getattr(self.reference_env, f"_include_{name}_in_observation")
        ]

    def simulate(self, actions: Array) -> None:
        super().simulate(actions)
        self.write_observations(self.observed_state, *map(flatten, self.observed_fields))

    def compute_costs(self, contact_weight: float, contact_range: tuple[float, float]) -> Array:
        """Return the control cost plus the contact cost, which is clipped to `contact_range`."""
        contact_cost = (contact_weight * sum_squares(self.cfrc_ext)).clip(*contact_range)
        return self.reference_env._ctrl_cost_weight * sum_squares(self.ctrl) + contact_cost


class Humanoid(HumanoidEnv, WalkingEnv):
    known_arguments = HumanoidEnv.known_arguments.union(
        WalkingEnv.known_arguments, {"contact_cost_range"}
    )

    def compute_x(self, data: Any) -> Array:
        """Return the x coordinate of the center of mass."""
        masses = self.reference_env.model.body_mass
        return np.vecdot(data.xipos[..., 0], masses) / masses.sum()

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        env = self.reference_env
        costs = self.compute_costs(env._contact_cost_weight, env._contact_cost_range)
        min_height, max_height = env._healthy_z_range
        return self.compute_step_result(
            costs, (min_height < self.height) & (self.height < max_height)
        )


class HumanoidStandup(HumanoidEnv):
    known_arguments = HumanoidEnv.known_arguments | {
        "uph_cost_weight",  # Gymnasium accepts this argument, but its reward ignores the value.
        "impact_cost_weight",
        "impact_cost_range",
    }

    def step_dynamics(self, actions: Array) -> tuple[Array, Array]:
        self.simulate(actions)
        env = self.reference_env
        costs = self.compute_costs(env._impact_cost_weight, env._impact_cost_range)
        return self.height / env.model.opt.timestep - costs + 1, self.not_terminated


def flatten(values: Array) -> Array:
    """Return `values` with one flat row per instance."""
    return values.reshape(len(values), -1)


def sum_squares(values: Array) -> Array:
    """Return the sum of the squares of each instance's `values`."""
    rows = flatten(values)
    return np.vecdot(rows, rows)
