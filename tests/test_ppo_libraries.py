"""`ppo-sb3` against Stable-Baselines3 itself, and `ppo-cleanrl` against CleanRL's formulas."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from torch import distributions

from helpers import collect_first_rollout
from pgbench.experiments.schema import load_builtin_experiment
from pgbench.reporting.results_page import load_external_returns
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import Budget, RunSpec
from test_against_stable_baselines import convert_to_sb3_state_dict

UPDATE_COUNT = 3


def start_run(algorithm, task, **overrides):
    """Return the learner and first rollout of a run with the algorithm's own defaults."""
    settings = resolve_settings(algorithm, overrides)
    return collect_first_rollout(RunSpec(algorithm, task, 0, Budget("updates", 1), settings))


@pytest.mark.parametrize(
    "task", ["CartPole-v1(max_episode_steps=15)", "Hopper-v5(max_episode_steps=15)"]
)
def test_ppo_sb3_has_the_weights_of_stable_baselines3(task, monkeypatch):
    """Only the batch size differs from either side's defaults."""
    learner, rollout = start_run("ppo-sb3", task, horizon=128)
    assert rollout.terminated.any() and (rollout.ended & ~rollout.terminated).any()
    model = PPO("MlpPolicy", task.partition("(")[0], n_steps=128, device="cpu", seed=0)
    model.set_logger(Logger(None, []))
    policy, buffer = model.policy, model.rollout_buffer
    initial_state = convert_to_sb3_state_dict(learner.agent)
    for name, expected in policy.state_dict().items():  # Orthogonal matrices differ by a rotation.
        measure = torch.linalg.svdvals if expected.dim() == 2 else torch.clone
        torch.testing.assert_close(measure(initial_state[name]), measure(expected))
    policy.load_state_dict(initial_state)
    monkeypatch.setattr(
        np.random, "permutation", copy.deepcopy(learner.agent.generator).permutation
    )

    observations, actions = (torch.from_numpy(array[:, 0]) for array in rollout[:2])
    for update in range(UPDATE_COUNT):
        with torch.no_grad():
            values, log_probs, _ = policy.evaluate_actions(observations, actions.squeeze(-1))
            final_values = policy.predict_values(torch.from_numpy(rollout.final_observations))
        rewards = rollout.rewards.copy()
        is_truncated = (rollout.ended & ~rollout.terminated)[rollout.final_steps]
        rewards[rollout.final_steps] += model.gamma * final_values.numpy().ravel() * is_truncated
        buffer.reset()
        starts = np.roll(rollout.ended, 1)
        for row in zip(
            observations.numpy(), rollout.actions, rewards, starts, values, log_probs, strict=True
        ):
            buffer.add(*row)
        buffer.compute_returns_and_advantage(final_values[-1], rollout.ended[-1])
        model.train()
        learner.update(rollout, 1 - update / UPDATE_COUNT)

    actual = convert_to_sb3_state_dict(learner.agent)
    torch.testing.assert_close(actual, dict(policy.state_dict()), atol=2e-5, rtol=0)
    assert (actual["action_net.weight"] - initial_state["action_net.weight"]).abs().max() > 5e-3


def update_as_cleanrl(module, optimizer, batch, rollout, generator, recipe):
    """Apply one update of CleanRL's PPO in plain torch. `batch` has scaled inputs and rewards."""
    inputs, last_inputs, rewards = batch
    actions = torch.from_numpy(rollout.actions).flatten(0, 1)
    continues = torch.from_numpy(~rollout.ended).float()

    def evaluate(rows):
        outputs = module.head.output(module.body(inputs[rows]))
        if hasattr(module.head, "log_std"):
            policy = distributions.Normal(outputs, module.head.log_std.exp())
        else:
            policy = distributions.Categorical(logits=outputs.unsqueeze(1))
        log_probs, entropies = policy.log_prob(actions[rows]), policy.entropy()
        return log_probs.sum(1), entropies.sum(1), module.critic(inputs[rows])

    with torch.no_grad():
        old_log_probs, _, old_values = evaluate(slice(None))
        values = torch.cat([old_values.view_as(rewards), module.critic(last_inputs)[None]])
    advantages = torch.zeros_like(values)
    for t in reversed(range(len(rewards))):
        bootstrap = 0.99 * continues[t] * (values[t + 1] + 0.95 * advantages[t + 1])
        advantages[t] = rewards[t] + bootstrap - values[t]
    advantages = advantages[:-1].flatten()
    targets, clipped_value_count = advantages + old_values, 0

    for _ in range(recipe["epochs"]):
        for rows in generator.permutation(len(inputs)).reshape(-1, recipe["minibatch"]):
            log_probs, entropies, values = evaluate(rows)
            ratios = (log_probs - old_log_probs[rows]).exp()
            std, mean = torch.std_mean(advantages[rows])
            scores = (advantages[rows] - mean) / (std + 1e-8)
            objective = torch.min(ratios * scores, ratios.clip(0.8, 1.2) * scores).mean()
            candidates = torch.stack(
                [values, values.clip(old_values[rows] - 0.2, old_values[rows] + 0.2)]
            )
            clipped_value_count += (candidates[0] != candidates[1]).sum()
            value_loss = 0.5 * (candidates - targets[rows]).square().amax(0).mean()
            optimizer.zero_grad()
            (0.5 * value_loss - objective - recipe["entropy"] * entropies.mean()).backward()
            torch.nn.utils.clip_grad_norm_(module.parameters(), 0.5)
            optimizer.step()
    return clipped_value_count


def read_discrete_settings():
    """Return the settings that docs/baselines.md gives for CleanRL's ppo.py."""
    page = (Path(__file__).parents[1] / "docs/baselines.md").read_text()
    return yaml.safe_load(re.findall(r"```yaml\n(.*?)```", page, re.S)[0])["methods"][0]["settings"]


@pytest.mark.parametrize("task", ["Hopper-v5", "CartPole-v1"])
def test_ppo_cleanrl_follows_cleanrls_formulas(task):
    if task == "Hopper-v5":
        overrides = {"horizon": 128}
        recipe = {"learning_rate": 3e-4, "epochs": 10, "minibatch": 64, "entropy": 0}
    else:
        overrides = read_discrete_settings()
        recipe = {"learning_rate": 2.5e-4, "epochs": 4, "minibatch": 128, "entropy": 0.01}
    learner, rollout = start_run("ppo-cleanrl", f"{task}(max_episode_steps=15)", **overrides)
    assert (rollout.ended & ~rollout.terminated).any()
    module, generator = copy.deepcopy((learner.network.module, learner.agent.generator))
    module.load_state_dict(learner.network.unflatten(learner.weights))
    optimizer = torch.optim.Adam(module.parameters(), eps=1e-5)

    # The statistics of one repeated rollout are constant, so it is scaled here only once.
    observations, rewards = rollout.observations.reshape(rollout.rewards.size, -1), rollout.rewards
    actor_count = rewards.shape[1]
    inputs = np.concatenate([observations, rollout.final_observations[-actor_count:]])
    if task == "Hopper-v5":
        inputs = ((inputs - observations.mean(0)) / observations.std(0)).clip(-10, 10)
        returns = [0]
        for reward, has_restarted in zip(
            rewards[:, 0], np.roll(rollout.ended, 1)[:, 0], strict=True
        ):
            returns.append(reward + 0.99 * returns[-1] * (not has_restarted))
        rewards = (rewards / np.std(returns[1:])).clip(-10, 10)
    batch = *torch.tensor(inputs).split(len(observations)), torch.tensor(rewards).float()

    clipped_value_count = 0
    for update in range(UPDATE_COUNT):
        remaining = 1 - update / UPDATE_COUNT
        optimizer.param_groups[0]["lr"] = remaining * recipe["learning_rate"]
        clipped_value_count += update_as_cleanrl(
            module, optimizer, batch, rollout, generator, recipe
        )
        learner.reward_scaler.last_returns[:] = 0
        learner.update(rollout, remaining)
    assert clipped_value_count > 0
    actual = learner.network.unflatten(learner.weights)
    torch.testing.assert_close(actual, dict(module.state_dict()), atol=2e-5, rtol=0)


def test_the_experiment_reuses_ppos_runs_and_quotes_the_published_returns():
    experiment = load_builtin_experiment("library_defaults")
    published_runs = {run for _, run in load_builtin_experiment("algorithms").runs}
    assert [label for label, run in experiment.runs if run in published_runs] == ["ppo"] * 15

    returns = load_external_returns().query("algorithm == 'PPO'")
    claims = [claim for claim in experiment.claims if claim.similar]
    assert len(claims) == 5
    for claim in claims:
        rows = returns[returns["source"] == claim.source.replace("'s", "")]
        tasks = [task.removesuffix("-v5") for task in claim.tasks or experiment.tasks]
        expected = rows.set_index("task").loc[tasks, "mean"].mean()
        assert claim.similar == pytest.approx(expected, abs=0.1)
        assert claim.within == round(expected / (2 if claim.tasks else 4))
