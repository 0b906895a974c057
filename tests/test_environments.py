"""The built-in vector environments, and the supported spaces."""

import itertools

import mujoco
import numpy as np
import pytest
from gymnasium.spaces import Box
from mujoco.batch import Batch, SimulationError

import toy_tasks
from gymnasium_comparison import compare_with_gymnasium
from helpers import collect_first_rollout, make_run, requires_compiler, train_runs
from pgbench.environments import tasks
from pgbench.environments.factory import make_env
from pgbench.environments.mujoco_timers import disable_mujoco_timers
from pgbench.environments.spaces import ActionHandling, make_action_converter, make_space_spec
from pgbench.errors import InputError

TERMINATING_TASKS = {
    "Ant",
    "Humanoid",
    "Hopper",
    "Walker2d",
    "InvertedPendulum",
    "InvertedDoublePendulum",
    "CartPole",
    "Acrobot",
    "pgbench/TrpoCartPole",
    "pgbench/TrpoHopper",
    "pgbench/TrpoWalker",
}


@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize("task", tasks.ARRAY_ENVS)
def test_array_tasks_follow_gymnasium_step_by_step(task, clip):
    if task.startswith(("Ant", "Humanoid")):  # These are ten times slower than the others.
        termination_flags = compare_with_gymnasium(f"{task}(max_episode_steps=100)", 150, clip)
    else:
        termination_flags = compare_with_gymnasium(task, 1010, clip)
    assert (task.split("-")[0] in TERMINATING_TASKS) in termination_flags


@requires_compiler
@pytest.mark.parametrize("task", ["CartPole-v1", "Pendulum-v1", "Acrobot-v1"])
def test_compiled_dynamics_follow_gymnasium_and_are_equal_in_any_pack(task):
    assert compare_with_gymnasium(task, 510, clip=False, is_compiled=True)
    final_states = []
    for env_count in (1, 21):
        vector_env = tasks.make_vector_env(task, env_count, ActionHandling(False, False))
        vector_env.compile()
        for env_index in range(env_count):
            vector_env.seed(env_index, 0)
        for step in range(100):
            vector_env.step(np.full((env_count, 1), step % 2, np.float32))
        final_states += vector_env.states.tolist()
    assert final_states == [final_states[0]] * 22


@pytest.mark.parametrize("task", ["Hopper-v5", "Ant-v5", "Ant-v5(width=64)"])
def test_an_unstable_simulation_is_detected(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vector_env = tasks.make_vector_env(task, 2, ActionHandling(False, False))
    actions = np.zeros((2, vector_env.space_spec.action_size), np.float32)
    actions[1] = np.nan
    for env_index in range(2):
        vector_env.seed(env_index, env_index)
    vector_env.step(actions)
    assert vector_env.get_error(0) is None
    assert "unstable" in str(vector_env.get_error(1))
    assert not list(tmp_path.iterdir())


def test_disabling_mujocos_timers_leaves_the_physics_unchanged():
    def simulate():
        model = make_env("Hopper-v5").unwrapped.model
        mujoco.mj_step(model, data := mujoco.MjData(model), 200)
        return data.qpos.tolist(), data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration

    mujoco.set_mjcb_time(None)  # Restores the default timer.
    expected, duration = simulate()
    assert duration > 0
    disable_mujoco_timers()
    assert simulate() == (expected, 0)


def test_a_mujoco_error_fails_only_its_own_run(tmp_path, monkeypatch):
    runs = [make_run(task="Reacher-v5", seed=seed) for seed in range(2)]
    (expected,) = train_runs(tmp_path / "alone", runs[0])
    original_step, call_counter = Batch.step, itertools.count(1)

    def step_and_raise(batch, *arguments):
        original_step(batch, *arguments)
        if next(call_counter) == 70:
            raise SimulationError(np.array([1]), "out of memory")

    monkeypatch.setattr(Batch, "step", step_and_raise)
    monkeypatch.setattr(Batch, "error", lambda batch, env_index: "out of memory")
    healthy, failed = train_runs(tmp_path / "pack", *runs)
    healthy.assert_identical(expected)
    assert (failed.manifest["status"], failed.manifest["spent"]["steps"]) == ("failed", 70)
    assert "MuJoCo raised an error: out of memory" in failed.manifest["cause"]


def test_resets_add_no_false_transition():
    _, rollout = collect_first_rollout(make_run(task=toy_tasks.SHORT_CARTPOLE, horizon=30))
    assert rollout.rewards.ravel().tolist() == [1] * 30
    assert rollout.ended.ravel().tolist() == [False, False, True] * 10
    assert not rollout.terminated.any()
    # Episodes start with speeds under 0.05, and three pushes cannot cancel out.
    assert (np.abs(rollout.observations[::3, 0, 1]) <= 0.05).all()
    assert (np.abs(rollout.final_observations[:, 1]) > 0.1).all()


def test_adjacent_seeds_share_no_environment():
    first_observations = [
        collect_first_rollout(make_run(seed=seed, actors=4))[1].observations[0] for seed in (0, 1)
    ]
    assert len(np.unique(np.concatenate(first_observations), axis=0)) == 8


def test_the_sample_is_stored_and_every_first_ratio_is_one():
    learner, rollout = collect_first_rollout(
        make_run(task=toy_tasks.OFFSET_OBSERVATIONS)
    )  # The task asserts that actions are clipped.
    batch, _ = learner.build_batch(rollout)
    assert batch.actions.abs().max() > 1
    policy, _ = learner.agent.network(learner.agent.weights, batch.observations)
    np.testing.assert_allclose(batch.compare(policy).ratio, 1, atol=1e-6)


@pytest.mark.parametrize("task", toy_tasks.BANDITS)
def test_every_kind_of_action_is_learned(task, tmp_path):
    (run,) = train_runs(tmp_path, make_run(task=task, steps=640, hidden=[], learning_rate=0.1))
    returns = run.episodes["episode_return"]
    assert run.manifest["status"] == "finished"
    assert returns.tail(64).mean() > 0.2 * returns.head(64).mean()


@pytest.mark.parametrize("task", toy_tasks.OBSERVATION_SPACE_TASKS)
def test_every_kind_of_observation_trains(task, tmp_path):
    (run,) = train_runs(tmp_path, make_run(task=task, steps=64))
    assert run.manifest["status"] == "finished"
    assert run.updates["kl"].item() > 0


def test_actions_are_rescaled_to_any_bounds():
    space = Box(np.float32([10, -np.inf, 7, -3e38, 2]), np.float32([20, np.inf, np.inf, 3e38, 2]))
    convert = make_action_converter(space, ActionHandling(rescale=True, clip=True))
    actions = np.float32([[0] * 5, [0.5] * 5, [-3] * 5])
    expected = [[15, 0, 7, 0, 2], [17.5, 0.5, 7.5, 0.5, 2], [10, -3, 7, -3, 2]]
    assert convert(actions).tolist() == expected


def test_a_board_of_small_integers_is_not_an_image():
    assert not make_space_spec(Box(0, 2, (3, 3), np.uint8), Box(0, 1)).is_image


def test_a_legacy_environment_trains_and_is_closed(tmp_path):
    (run,) = train_runs(tmp_path, make_run(task=toy_tasks.LEGACY))
    assert run.episodes["episode_return"].tolist() == [10] * 25
    assert toy_tasks.LegacyEnv.open_count == 0


def test_images_keep_their_shape_and_are_only_scaled():
    learner, rollout = collect_first_rollout(make_run(task=toy_tasks.OBSERVATION_SPACE_TASKS[5]))
    batch, _ = learner.build_batch(rollout)
    np.testing.assert_allclose(batch.observations, rollout.observations[:, 0] / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (toy_tasks.TUPLE_ACTIONS, "action space is Tuple"),
        (toy_tasks.SEQUENCES, "Sequence.* cannot be flattened"),
        ("ALE/Pong-v5", "package ale-py; .*'ale_py:ALE/Pong-v5'$"),
        ("BreakoutNoFrameskip-v4", "package ale-py"),
        ("MiniGrid-Empty-5x5-v0", "package minigrid"),
        ("FetchReach-v4", "package gymnasium-robotics"),
        ("LunarLander-v3", r"Box2D is not installed.*gymnasium\[box2d\]"),
        ("LunarLander-v2", "nearest is 'LunarLander-v3'"),
        ("Chess-v0", "unknown name 'Chess-v0'; install the package"),
        ("other/Ant-v5", "unknown name 'other/Ant-v5'; install the package"),
        ("hoper-v5", "nearest is 'Hopper-v5'"),
        ("no_such_module:Task-v0", "No module named 'no_such_module'"),
    ],
)
def test_unsupported_and_unknown_tasks_are_refused_with_the_cause(task, message):
    with pytest.raises(InputError, match=message):
        tasks.inspect_task(task)
