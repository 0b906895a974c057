"""Print the time that physics takes with explicit contact pairs, relative to Gymnasium's model."""

import statistics
import time

import mujoco
import numpy as np
from mujoco.batch import Batch

from pgbench.environments import tasks
from pgbench.environments.mujoco_base import MujocoArrayEnv
from pgbench.environments.mujoco_timers import disable_mujoco_timers
from pgbench.environments.spaces import ActionHandling

ROUND_COUNT, ENV_COUNT, STEP_COUNT = 9, 12, 100


def time_physics(model: mujoco.MjModel, frame_skip: int) -> float:
    """Return the seconds that a fixed sequence of random controls takes to simulate."""
    batch = Batch(model, ENV_COUNT, nthread=1)
    controls = batch.bind("ctrl")
    actions = np.random.default_rng(0).uniform(-1, 1, (STEP_COUNT, *controls.shape))
    start_time = time.perf_counter()
    for action in actions:
        controls[...] = action
        batch.step(None, frame_skip)
    return time.perf_counter() - start_time


def main() -> None:
    disable_mujoco_timers()
    for task in tasks.ARRAY_ENVS:
        envs = tasks.make_vector_env(task, 1, ActionHandling(rescale=False, clip=True))
        if isinstance(envs, MujocoArrayEnv) and envs.uses_contact_pairs:
            env = envs.reference_env
            ratios = (
                time_physics(envs.model, env.frame_skip) / time_physics(env.model, env.frame_skip)
                for _ in range(ROUND_COUNT)
            )
            print(f"{task}: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
