"""The base classes of the array forms of Gymnasium's v5 MuJoCo tasks."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from pgbench.environments.array_env import ArrayEnv
from pgbench.environments.base import SIMULATOR_TIMER, Env
from pgbench.environments.instability import detect_instability
from pgbench.environments.mujoco_contacts import compile_with_contact_pairs
from pgbench.environments.spaces import ActionHandling, Array

MIN_OBSERVATION, MAX_OBSERVATION = np.array(-10, np.float32), np.array(10, np.float32)
COMMON_ARGUMENTS = frozenset(
    {"xml_file", "frame_skip", "default_camera_config", "max_episode_steps"}
)
LOCOMOTION_ARGUMENTS = COMMON_ARGUMENTS | {
    "ctrl_cost_weight",
    "reset_noise_scale",
    "exclude_current_positions_from_observation",
}
HEALTH_ARGUMENTS = frozenset({"healthy_reward", "healthy_z_range", "terminate_when_unhealthy"})
STATEFUL_FLAGS = mujoco.mjtEnableBit.mjENBL_SLEEP.value | mujoco.mjtEnableBit.mjENBL_IPC.value
"""These model options keep state outside `Batch.state`, where a checkpoint would miss it."""


def clip_observations(values: Array) -> Array:
    """Clip velocities or forces as Gymnasium does, at half the cost of `np.clip`."""
    return np.minimum(np.maximum(values, MIN_OBSERVATION), MAX_OBSERVATION)


class MujocoArrayEnv(ArrayEnv):
    excluded_position_count = 0
    """The number of leading elements of `qpos` that an observation excludes by default."""
    is_persistent = False
    """Whether each instance keeps its own `MjData`, which `Batch.get_data` can then copy."""
    uses_contact_pairs = True
    """Whether Gymnasium's own model is simulated with explicit contact pairs."""

    @classmethod
    def supports(cls, env: Env) -> bool:
        mujoco_env: Any = env.unwrapped
        has_hidden_state = mujoco_env.model.nplugin or (
            mujoco_env.model.opt.enableflags & STATEFUL_FLAGS
        )
        return mujoco_env.frame_skip >= 1 and not has_hidden_state

    def __init__(self, env: Env, env_count: int, handling: ActionHandling) -> None:
        super().__init__(env, env_count, handling)
        arguments = env.spec.kwargs if env.spec else {}
        model = self.reference_env.model
        if self.uses_contact_pairs and "xml_file" not in arguments:
            xml_path, options = self.reference_env.fullpath, model.opt
            model = compile_with_contact_pairs(xml_path, options.timestep, options.integrator)
        self.model = model
        self.batch = Batch(model, env_count, nthread=1, persistent=self.is_persistent)
        self.states = self.batch.state
        self.qpos, self.qvel, self.ctrl = map(self.batch.bind, ("qpos", "qvel", "ctrl"))
        # A state is the time, the positions, the velocities and then the solver's warm start.
        self.qpos_qvel = self.states[:, 1 : 1 + model.nq + model.nv]
        if not getattr(self.reference_env, "_exclude_current_positions_from_observation", True):
            self.excluded_position_count = 0
        self.observed_state = self.qpos_qvel[:, self.excluded_position_count :]
        self.default_state = self.states[0].copy()
        self.stepped_indices: Array | None = None
        self.has_default_reset = {"xml_file", "reset_noise_scale"}.isdisjoint(arguments)
        """Whether a reset may assume Gymnasium's own model and small initial velocities."""
        self.bind_fields()

    def bind_fields(self) -> None:
        """Bind the fields and read the constants that this task needs."""

    def simulate(self, actions: Array) -> None:
        self.ctrl[...] = actions
        start_time = perf_counter()
        try:
            self.batch.step(self.stepped_indices, self.reference_env.frame_skip)
        except SimulationError as error:  # The other simulations have completed the step.
            for env_index in error.ids.tolist():
                message = f"MuJoCo raised an error: {self.batch.error(env_index)}"
                self.errors.setdefault(env_index, RuntimeError(message))
                # Its episode ends with this step.
                self.truncation_steps[env_index] = self.step_count + 1
        SIMULATOR_TIMER.seconds += perf_counter() - start_time

    def write_observations(self, *blocks: Array) -> None:
        np.concatenate(blocks, axis=1, out=self.observations)

    def sample_initial_state(self, env_index: int) -> Array:
        """Reset Gymnasium's own simulation with the instance's generator, and copy its state."""
        env = self.reference_env
        env.np_random = self.generators[env_index]
        observation, _ = env.reset()
        mujoco.mj_getState(
            env.model, env.data, self.states[env_index], mujoco.mjtState.mjSTATE_INTEGRATION
        )
        return observation

    def deactivate(self, env_indices: Sequence[int]) -> None:
        super().deactivate(env_indices)
        self.stepped_indices = np.array(self.active_indices, np.int32)

    def pause(self, env_indices: Sequence[int]) -> None:
        super().pause(env_indices)
        self.stepped_indices = np.array(self.active_indices, np.int32)

    def resume(self) -> None:
        super().resume()
        self.stepped_indices = None

    def get_error(self, env_index: int) -> Exception | None:
        return self.errors.get(env_index) or detect_instability(self.batch.warning[env_index, :, 1])


class UniformResetEnv(MujocoArrayEnv):
    """A task whose reset is reimplemented too, because untrained policies fall in a few steps."""

    def sample_initial_state(self, env_index: int) -> Array:
        if not self.has_default_reset:
            return super().sample_initial_state(env_index)
        scale, qpos_qvel = self.reference_env._reset_noise_scale, self.qpos_qvel[env_index]
        self.states[env_index] = self.default_state
        qpos_qvel += self.generators[env_index].uniform(-scale, scale, len(qpos_qvel))
        return self.observed_state[env_index]
