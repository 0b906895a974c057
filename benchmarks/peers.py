"""Time one peer library on one task: peers.py PEER TASK STEPS [SETTINGS].

It runs in the peer's virtual environment, and prints the microseconds per step as JSON, in total
and inside the simulator. Start-up, compilation and the first update are excluded.
"""

import ctypes
import json
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np

PPO_PAPER_SETTINGS = {
    "horizon": 2048,
    "epochs": 10,
    "minibatch": 64,
    "hidden": [64, 64],
    "actors": 1,
}
type Iteration = Callable[[], int]
"""Runs one training iteration, and returns its number of environment steps."""


class SimulatorTimer:
    seconds = 0.0

    @classmethod
    def install(cls, task: str) -> None:
        """Time `mj_step` if `task` is a MuJoCo task, and otherwise `env.step`."""
        env = gymnasium.make(task).unwrapped
        is_mujoco = hasattr(env, "frame_skip")
        owner, name = (sys.modules["mujoco"], "mj_step") if is_mujoco else (type(env), "step")
        original_step = getattr(owner, name)

        def time_step(*arguments: Any, **keywords: Any) -> Any:
            start_time = perf_counter()
            result = original_step(*arguments, **keywords)
            cls.seconds += perf_counter() - start_time
            return result

        setattr(owner, name, time_step)


def make_mujoco_iteration(task: str, settings: dict[str, Any]) -> Iteration:
    """Return a loop of `mj_step` calls that replays an untrained policy's episodes."""
    import mujoco

    from pgbench.environments.mujoco_timers import disable_mujoco_timers

    env, generator = gymnasium.make(task), np.random.default_rng(0)
    unwrapped: Any = env.unwrapped
    space, model, data = unwrapped.action_space, unwrapped.model, unwrapped.data
    actions = generator.standard_normal((4096, *space.shape)).clip(space.low, space.high)
    state_spec = mujoco.mjtState.mjSTATE_INTEGRATION

    if not settings.get("has_timers", True):
        disable_mujoco_timers()

    def get_state() -> Any:
        values = np.empty(mujoco.mj_stateSize(model, state_spec))
        mujoco.mj_getState(model, data, values, state_spec)
        return values

    env.reset(seed=0)
    initial_states = {0: get_state()}
    for step, action in enumerate(actions, 1):
        if any(env.step(action)[2:4]):
            env.reset()
            initial_states[step] = get_state()

    def run_iteration() -> int:
        for step, action in enumerate(actions):
            if step in initial_states:
                mujoco.mj_setState(model, data, initial_states[step], state_spec)
            data.ctrl = action
            mujoco.mj_step(model, data, unwrapped.frame_skip)
        return len(actions)

    return run_iteration


def make_sb3_iteration(task: str, settings: dict[str, Any], use_trpo: bool = False) -> Iteration:
    import torch
    from sb3_contrib import TRPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    algorithm_options = (
        {"n_critic_updates": settings["epochs"], "cg_max_steps": settings["cg_iterations"]}
        if use_trpo
        else {"n_epochs": settings["epochs"]}
    )
    policy_options = {"net_arch": settings["hidden"]}
    if "network" in settings:
        network_class = pkgutil.resolve_name(settings["network"])
        policy_options = {
            "net_arch": [],
            "features_extractor_class": network_class,
            "share_features_extractor": False,
        }
    model = (TRPO if use_trpo else PPO)(
        "MlpPolicy",
        make_vec_env(lambda: gymnasium.make(task), settings["actors"], seed=0),
        n_steps=settings["horizon"],
        batch_size=settings["minibatch"],
        policy_kwargs=policy_options,
        device="cpu",
        seed=0,
        **algorithm_options,
    )
    batch_size = settings["horizon"] * settings["actors"]

    def run_iteration() -> int:
        model.learn(batch_size, reset_num_timesteps=False)
        return batch_size

    return run_iteration


def make_rltools_iteration(task: str, settings: dict[str, Any]) -> Iteration:
    # RLtools looks for libpython where Python was built, which need not be where it is installed.
    libpython = next(Path(sys.base_prefix).glob("lib/**/libpython3.*.so"))
    os.environ["LIBRARY_PATH"] = str(libpython.parent)
    ctypes.CDLL(libpython)
    from rltools import PPO

    def make_env() -> gymnasium.Env[Any, Any]:
        env: Any = gymnasium.make(task, disable_env_checker=True)
        if env.action_space.high.max() != 1:  # RLtools requires actions in [-1, 1].
            env = gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
        env.reset(seed=0)
        return env

    state = PPO(
        make_env,
        interface_name=task.replace("-", "_"),
        enable_evaluation=False,
        TOTAL_STEP_LIMIT=10**7,
        N_ENVIRONMENTS=settings["actors"],
        ON_POLICY_RUNNER_STEPS_PER_ENV=settings["horizon"],
        N_EPOCHS=settings["epochs"],
        BATCH_SIZE=settings["minibatch"],
        ACTOR_ACTIVATION_FUNCTION="TANH",
        CRITIC_ACTIVATION_FUNCTION="TANH",
        ACTION_ENTROPY_COEFFICIENT=0,
        INITIAL_ACTION_STD=1,
        OPTIMIZER_ALPHA=3e-4,
    ).State(0)

    def run_iteration() -> int:
        state.step()
        return settings["horizon"] * settings["actors"]

    return run_iteration


def make_rejax_iteration(task: str, settings: dict[str, Any], seed_count: int = 12) -> Iteration:
    import jax
    from rejax import PPO

    algorithm = PPO.create(
        env=task,
        num_envs=settings["actors"],
        num_steps=settings["horizon"],
        num_epochs=settings["epochs"],
        num_minibatches=settings["horizon"] * settings["actors"] // settings["minibatch"],
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": settings["hidden"]},
        ent_coef=0.0,
    )
    states = jax.vmap(algorithm.init_state)(jax.random.split(jax.random.PRNGKey(0), seed_count))
    iterate = jax.jit(jax.vmap(algorithm.train_iteration))
    states = iterate(states)  # An updated state has other types, so the next call recompiles.

    def run_iteration() -> int:
        nonlocal states
        states = jax.block_until_ready(iterate(states))
        return seed_count * settings["horizon"] * settings["actors"]

    return run_iteration


ITERATION_FACTORIES: dict[str, Callable[..., Iteration]] = {
    "MuJoCo": make_mujoco_iteration,
    "Stable-Baselines3": make_sb3_iteration,
    "sb3-contrib": lambda task, settings: make_sb3_iteration(task, settings, use_trpo=True),
    "RLtools": make_rltools_iteration,
    "rejax": make_rejax_iteration,
}


def main(peer: str, task: str, min_step_count: str, settings_json: str = "{}") -> None:
    SimulatorTimer.install(task)
    run_iteration = ITERATION_FACTORIES[peer](task, PPO_PAPER_SETTINGS | json.loads(settings_json))
    run_iteration()
    step_count, start_time, SimulatorTimer.seconds = 0, perf_counter(), 0.0
    while step_count < int(min_step_count):
        step_count += run_iteration()
    total = SimulatorTimer.seconds if peer == "MuJoCo" else perf_counter() - start_time
    print(
        json.dumps(
            {
                "total": 1e6 * total / step_count,
                "simulator": 1e6 * SimulatorTimer.seconds / step_count,
            }
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
