"""A model with explicit contact pairs simulates exactly as Gymnasium's model does."""

import mujoco
import numpy as np
import pytest

from pgbench.environments import tasks
from pgbench.environments.spaces import ActionHandling

PAIR_COUNTS = {
    "Ant-v5": 13,
    "HalfCheetah-v5": 8,
    "Hopper-v5": 7,
    "InvertedDoublePendulum-v5": 0,
    "InvertedPendulum-v5": 0,
    "Pusher-v5": 7,
    "Reacher-v5": 0,
    "Swimmer-v5": 0,
    "Walker2d-v5": 7,
    "pgbench/TrpoHopper-v0": 7,
    "pgbench/TrpoWalker-v0": 7,
}


def get_models(task):
    """Return Gymnasium's model of `task`, and the model that pgbench simulates."""
    envs = tasks.make_vector_env(task, 1, ActionHandling(False, True))
    return envs.reference_env.model, envs.model


def test_every_task_with_contact_pairs_is_compared():
    assert PAIR_COUNTS.keys() == {
        task
        for task, array_env in tasks.ARRAY_ENVS.items()
        if getattr(array_env, "uses_contact_pairs", False)
    }


def sample_pose(task, model, generator):
    """Return joint positions in which bodies often touch the floor and each other."""
    qpos = model.qpos0.copy()
    for joint in map(model.joint, range(model.njnt)):
        if joint.type == mujoco.mjtJoint.mjJNT_HINGE:
            qpos[joint.qposadr] = generator.uniform(-3, 3)
        elif joint.type == mujoco.mjtJoint.mjJNT_FREE:
            qpos[2], qpos[3:7] = generator.uniform(0.1, 0.5), generator.standard_normal(4)
        elif joint.name == "rootz":
            qpos[joint.qposadr] -= generator.uniform(0.3, 1.2)
    if task == "Pusher-v5":  # Lower the arm, and move the object next to its tip.
        data = mujoco.MjData(model)
        qpos[1:6] = generator.uniform([0.3, 0, -0.4, 0, -0.4], [0.6, 0.3, -0.1, 0.3, -0.1])
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        offset = data.body("tips_arm").xpos - data.body("object").xpos
        qpos[7:9] = offset[[1, 0]] + generator.uniform(-0.15, 0.15, 2)
    return qpos


@pytest.mark.parametrize("task", PAIR_COUNTS)
def test_the_physics_is_bit_identical(task):
    original, model = get_models(task)
    assert model.npair == PAIR_COUNTS[task] and not model.geom_contype.any()
    expected, actual = mujoco.MjData(original), mujoco.MjData(model)
    generator, touching_pairs = np.random.default_rng(0), set()
    for _ in range(200):
        qpos = sample_pose(task, original, generator)
        controls = generator.uniform(*original.actuator_ctrlrange.T)
        for each_model, data in (original, expected), (model, actual):
            mujoco.mj_resetData(each_model, data)
            data.qpos, data.ctrl = qpos, controls
        for _ in range(10):
            mujoco.mj_step(original, expected)
            mujoco.mj_step(model, actual)
            touching_pairs |= {*map(frozenset, expected.contact.geom.tolist())}
        assert actual.qpos.tobytes() == expected.qpos.tobytes()
        assert actual.qvel.tobytes() == expected.qvel.tobytes()
    assert len(touching_pairs) == model.npair, touching_pairs


def test_a_users_model_is_simulated_unchanged():
    xml_path = tasks.make_env("Hopper-v5").unwrapped.fullpath
    original, model = get_models(f"Hopper-v5(xml_file={xml_path!r})")
    assert model is original
