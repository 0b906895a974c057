"""Print Stable-Baselines3's final return, with the settings of one of the published methods.

python benchmarks/peer_returns.py {ppo,a2c,single-path,single-path-locomotion} TASK SEED

Unlike pgbench, it initializes weights orthogonally, normalizes PPO's advantages per minibatch, and
updates its observation statistics at every step, with no minimum standard deviation.
Single path needs sb3-contrib, whose Fisher products use the whole batch.
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecNormalize

from pgbench.algorithms.a2c import RMSPROP_DECAY, RMSPROP_EPSILON
from pgbench.experiments.schema import load_builtin_experiment
from pgbench.runs.score_window import MAX_DEFAULT_EPISODES

MAX_EPISODE_STEPS = 1000


class NoBootstrap(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Reports truncation as termination, so that no value is bootstrapped at a time limit."""

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated or truncated, False, info


class NoBootstrapOrClipping(NoBootstrap):
    """Also widens the action space, so that actions are not clipped, as in the PPO paper's code."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.action_space = gymnasium.spaces.Box(-1e6, 1e6, env.action_space.shape)


def build_ppo(task: str, settings: dict[str, Any], seed: int) -> BaseAlgorithm:
    env = make_vec_env(task, wrapper_class=NoBootstrapOrClipping)
    return PPO(
        env=VecNormalize(env, norm_reward=False, clip_obs=5),
        batch_size=settings["minibatch"],
        n_epochs=settings["epochs"],
        clip_range=settings["epsilon"],
        max_grad_norm=np.inf,
        **make_shared_options(settings, seed),
    )


def build_a2c(task: str, settings: dict[str, Any], seed: int) -> BaseAlgorithm:
    env = make_vec_env(task, settings["actors"])
    rmsprop = {"alpha": RMSPROP_DECAY, "eps": RMSPROP_EPSILON}
    return A2C(
        env=VecNormalize(env, clip_obs=5, gamma=settings["gamma"]),
        max_grad_norm=settings["max_gradient_norm"],
        **make_shared_options(
            settings, seed, optimizer_class=RMSpropTFLike, optimizer_kwargs=rmsprop
        ),
    )


def build_single_path_trpo(task: str, settings: dict[str, Any], seed: int) -> BaseAlgorithm:
    from sb3_contrib import TRPO

    env = make_vec_env(task, settings["horizon"] // MAX_EPISODE_STEPS, wrapper_class=NoBootstrap)
    model = TRPO(
        "MlpPolicy",
        VecNormalize(env, norm_reward=False, clip_obs=5),
        policy_kwargs={"net_arch": list(settings["hidden"])},
        n_steps=MAX_EPISODE_STEPS,
        batch_size=MAX_EPISODE_STEPS,
        gamma=settings["gamma"],
        gae_lambda=1,
        n_critic_updates=0,
        normalize_advantage=False,
        target_kl=settings["max_kl"],
        cg_max_steps=settings["cg_iterations"],
        cg_damping=settings["cg_damping"],
        stats_window_size=MAX_DEFAULT_EPISODES,
        device="cpu",
        seed=seed,
    )
    # With V = 0 and λ = 1, its advantages are the raw discounted returns.
    torch.nn.init.zeros_(model.policy.value_net.weight)
    return model


def make_shared_options(
    settings: dict[str, Any], seed: int, **policy_kwargs: Any
) -> dict[str, Any]:
    return {
        "policy": "MlpPolicy",
        "policy_kwargs": {"net_arch": list(settings["hidden"]), **policy_kwargs},
        "learning_rate": lambda progress_remaining: (
            settings["learning_rate"] * max(progress_remaining, 0)
        ),
        "n_steps": settings["horizon"],
        "gamma": settings["gamma"],
        "gae_lambda": settings["gae_lambda"],
        "vf_coef": settings["value_coefficient"],
        "stats_window_size": MAX_DEFAULT_EPISODES,
        "device": "cpu",
        "seed": seed,
    }


METHODS = {
    "ppo": (build_ppo, "ppo_objectives_annealed", "Clipping, ε = 0.2"),
    "a2c": (build_a2c, "ppo_comparison_annealed", "A2C"),
    "single-path": (build_single_path_trpo, "trpo_gymnasium_swimmer", "Single path"),
    "single-path-locomotion": (build_single_path_trpo, "trpo_gymnasium_locomotion", "Single path"),
}
"""Each method's model builder, and the experiment and label that have its settings."""


def measure_final_return(algorithm: str, task: str, seed: int) -> float:
    build_model, experiment, label = METHODS[algorithm]
    run = dict(load_builtin_experiment(experiment).runs)[label]
    step_count = run.budget.amount * (run.settings.horizon if run.budget.unit == "updates" else 1)
    model = build_model(task, run.settings.model_dump(), seed).learn(step_count)
    return float(np.mean([episode["r"] for episode in model.ep_info_buffer or ()]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"{measure_final_return(sys.argv[1], sys.argv[2], int(sys.argv[3])):.1f}")
