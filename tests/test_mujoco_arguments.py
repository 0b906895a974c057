"""The array implementations of the MuJoCo tasks, with keyword arguments."""

import inspect
from pathlib import Path

import mujoco
import numpy as np
import pytest

from gymnasium_comparison import compare_with_gymnasium, sample_actions
from helpers import interrupt_training, make_run, train_runs
from pgbench.environments import tasks
from pgbench.environments.base import NotRestorableError
from pgbench.environments.factory import make_env
from pgbench.environments.spaces import ActionHandling
from pgbench.environments.sync_vector_env import SyncVectorEnv
from pgbench.environments.task_names import Call

HANDLING = ActionHandling(False, True)
MUJOCO_TASKS = [task for task in tasks.ARRAY_ENVS if task.endswith("-v5")]
HEALTHY_Z_RANGES = {
    "Ant-v5": (0.5, 0.9),
    "Hopper-v5": (1.15, 1.3),
    "Humanoid-v5": (1.3, 1.5),
    "Walker2d-v5": (1.15, 1.3),
}
ARGUMENT_VALUES = {
    "frame_skip": 3,
    "default_camera_config": {"distance": 2.0},
    "main_body": "front_left_leg",
    "healthy_angle_range": (-0.1, 0.05),
    "healthy_state_range": (-4.0, 5.0),
    "contact_force_range": (0.5, 3.0),
    "contact_cost_range": (0.01, 0.02),
    "impact_cost_range": (0.01, 0.02),
}


def list_constructor_parameters(task):
    parameters = inspect.signature(type(make_env(task).unwrapped)).parameters
    return {name: parameters[name].default for name in parameters if name != "kwargs"}


def write_model(task, directory, edit_spec):
    """Write the task's model as `edit_spec` changes it, and return the file's path."""
    spec = mujoco.MjSpec.from_file(make_env(task).unwrapped.fullpath)
    edit_spec(spec)
    spec.compile()
    (path := Path(directory, "model.xml")).write_text(spec.to_xml())
    return str(path)


def change_physics(spec):
    """Change the time step and the initial position, and give an actuator a state."""
    spec.option.timestep *= 0.75
    next(joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_HINGE).ref += 0.05
    spec.actuators[-1].dyntype = mujoco.mjtDyn.mjDYN_FILTER
    spec.actuators[-1].dynprm[0] = 0.05


def get_other_value(task, name, default, directory):
    if name == "xml_file":
        return write_model(task, directory, change_physics)
    if name == "healthy_z_range":
        return HEALTHY_Z_RANGES[task]
    if name in ARGUMENT_VALUES:
        return ARGUMENT_VALUES[name]
    return not default if isinstance(default, bool) else 3 * default


@pytest.mark.filterwarnings("ignore:compiler attribute 'settotalmass'")
@pytest.mark.parametrize("task", MUJOCO_TASKS)
def test_each_constructor_argument_follows_gymnasium(task, tmp_path):
    parameters = list_constructor_parameters(task)
    assert tasks.ARRAY_ENVS[task].known_arguments == {*parameters, "max_episode_steps"}
    values = {
        name: get_other_value(task, name, default, tmp_path) for name, default in parameters.items()
    }
    for keywords in [*({name: value} for name, value in values.items()), values]:
        assert compare_with_gymnasium(str(Call(task, keywords | {"max_episode_steps": 28})), 32)


@pytest.mark.parametrize(
    ("task", "expected_flags"),
    [
        ("Hopper-v5(terminate_when_unhealthy=False, max_episode_steps=70)", {False}),
        ("Hopper-v5(healthy_state_range=(-100, 0.001), healthy_angle_range=(-9, 9))", {True}),
        ("Hopper-v5(reset_noise_scale=12)", {True}),
        ("Humanoid-v5(terminate_when_unhealthy=False, max_episode_steps=70)", {False}),
        ("Ant-v5(main_body=2, healthy_z_range=(0.5, 0.9))", {True}),
        ("InvertedDoublePendulum-v5(reset_noise_scale=8)", {True}),
        ("Reacher-v5(max_episode_steps=-1)", set()),
    ],
)
def test_episodes_end_as_the_arguments_specify(task, expected_flags):
    assert compare_with_gymnasium(task, 75) == expected_flags


def test_other_arguments_wrappers_and_stateful_models_use_gymnasium(tmp_path):
    def enable_sleep(spec):
        spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP.value

    sleeping_model = write_model("Pusher-v5", tmp_path, enable_sleep)
    assert tasks.find_array_env("Hopper-v5(ctrl_cost_weight=0.01)") is tasks.ARRAY_ENVS["Hopper-v5"]
    for task in (
        "Hopper-v5(ctrl_cost_weight=0.01, width=64)",
        "Hopper-v5 | TimeAwareObservation",
        "Pendulum-v1(g=5)",
        f"Pusher-v5(xml_file={sleeping_model!r})",
    ):
        assert tasks.find_array_env(task) is None


@pytest.mark.parametrize("step_count", [0, 7])
@pytest.mark.parametrize("task", ["Ant-v5", "Humanoid-v5", "HumanoidStandup-v5", "Pusher-v5"])
def test_a_restored_state_continues_bit_for_bit(task, step_count):
    original, restored = (tasks.make_vector_env(task, count, HANDLING) for count in (1, 3))
    generator = np.random.default_rng(0)
    original.seed(0, 5)
    for _ in range(step_count):
        original.step(sample_actions(task, original, generator))
    for env_index in range(3):
        restored.set_state(env_index, original.get_state(0))
    for _ in range(5):
        actions = sample_actions(task, original, generator)
        assert original.step(actions)[0][0] == restored.step(actions.repeat(3, axis=0))[0][2]
        np.testing.assert_array_equal(original.observations[0], restored.observations[2])


@pytest.mark.parametrize("task", ["Ant-v5", "Humanoid-v5"])
def test_a_resumed_run_matches_an_uninterrupted_one(task, tmp_path, monkeypatch, capsys):
    run = make_run(task=task, steps=192, horizon=48)
    (expected,) = train_runs(tmp_path / "uninterrupted", run)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    train_runs(tmp_path / "resumed", run)[0].assert_identical(expected)
    assert "starts again" not in capsys.readouterr().err


def test_a_state_of_the_gymnasium_path_is_not_restorable():
    task = "Pusher-v5"
    sync_env = SyncVectorEnv(lambda seed: make_env(task), tasks.get_env_spaces(task), 1, HANDLING)
    sync_env.seed(0, 0)
    with pytest.raises(NotRestorableError, match="predates"):
        tasks.make_vector_env(task, 1, HANDLING).set_state(0, sync_env.get_state(0))
