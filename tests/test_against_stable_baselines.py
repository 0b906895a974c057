"""Compare PPO's advantages, losses and updated weights with those of Stable-Baselines3."""

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from helpers import collect_first_rollout, make_run
from pgbench.algorithms.ppo import update_ppo
from pgbench.core.diagnostics import compute_diagnostics

SB3_LAYER_NAMES = {
    "body.1": "mlp_extractor.policy_net.0",
    "body.3": "mlp_extractor.policy_net.2",
    "head.output": "action_net",
    "critic.0.1": "mlp_extractor.value_net.0",
    "critic.0.3": "mlp_extractor.value_net.2",
    "critic.1": "value_net",
}


def convert_to_sb3_state_dict(agent):
    """Return the weights of `agent` under the parameter names of Stable-Baselines3."""
    parameters = agent.network.unflatten(agent.weights)
    split_names = {name: name.rpartition(".") for name in parameters}
    return {
        f"{SB3_LAYER_NAMES[layer]}.{parameter_name}"
        if layer in SB3_LAYER_NAMES
        else parameter_name: parameters[name].clone()
        for name, (layer, _, parameter_name) in split_names.items()
    }


@pytest.mark.parametrize("task", ["CartPole-v1", "Hopper-v5"])
def test_ppo_matches_stable_baselines3(task):
    run = make_run(
        task=task,
        horizon=128,
        minibatch=128,
        epochs=8,
        learning_rate=3e-3,
        value_coefficient=0.5,
        entropy_coefficient=0.01,
        scale_rewards=False,
        standardise_advantages=False,
    )
    learner, rollout = collect_first_rollout(run)
    batch, _ = learner.build_batch(rollout)
    sb3_model = PPO(
        "MlpPolicy",
        task,
        n_steps=128,
        batch_size=128,
        n_epochs=8,
        learning_rate=3e-3,
        vf_coef=0.5,
        ent_coef=0.01,
        normalize_advantage=False,
        max_grad_norm=1e9,
        device="cpu",
        seed=0,
    )
    sb3_model.set_logger(Logger(None, []))
    sb3_model.policy.load_state_dict(convert_to_sb3_state_dict(learner.agent))

    with torch.no_grad():
        actions = batch.actions.squeeze(-1).long() if task == "CartPole-v1" else batch.actions
        values, log_probs, _ = sb3_model.policy.evaluate_actions(batch.observations, actions)
        last_values = sb3_model.policy.predict_values(
            learner.observation_normalizer.scaling(
                torch.from_numpy(rollout.final_observations[-1:])
            )
        )
    for t in range(128):
        episode_starts = rollout.ended[t - 1] if t else np.ones(1)
        sb3_model.rollout_buffer.add(
            batch.observations[t].numpy(),
            rollout.actions[t],
            rollout.rewards[t],
            episode_starts,
            values[t],
            log_probs[t],
        )
    sb3_model.rollout_buffer.compute_returns_and_advantage(last_values, rollout.ended[-1])
    assert rollout.terminated.any()
    np.testing.assert_allclose(
        batch.advantages, sb3_model.rollout_buffer.advantages.ravel(), atol=1e-4
    )

    sb3_model.train()
    update_ppo(learner.agent, batch, run.settings)
    torch.testing.assert_close(
        convert_to_sb3_state_dict(learner.agent),
        dict(sb3_model.policy.state_dict()),
        atol=2e-5,
        rtol=0,
    )

    # Stable-Baselines3 logs losses before each step, so one more epoch evaluates these weights.
    sb3_model.n_epochs = 1
    sb3_model.train()
    actual, reference = (
        compute_diagnostics(learner.agent, batch, batch.value_targets),
        sb3_model.logger.name_to_value,
    )
    assert actual["clip_fraction"] == reference["train/clip_fraction"] > 0
    assert actual["policy_loss"] == pytest.approx(reference["train/policy_gradient_loss"], rel=1e-4)
    assert actual["value_loss"] == pytest.approx(reference["train/value_loss"], rel=1e-4)
    assert actual["entropy"] == pytest.approx(-reference["train/entropy_loss"], rel=1e-4)
