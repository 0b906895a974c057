"""Known answers for PPO's optional settings, and for loss and optimizer plug-ins."""

import copy
import functools

import numpy as np
import pytest
import torch
from torch import tensor

from helpers import StoredRun, collect_first_rollout, interrupt_training, make_run, train_runs
from pgbench import InputError, load_policy
from pgbench.algorithms import ppo_options
from pgbench.algorithms.ppo import update_ppo
from pgbench.compilation import compiler
from pgbench.compilation.errors import NOTICE_MARKER_VARIABLE
from pgbench.core.agent import Agent
from pgbench.core.optimizers import compute_gradient
from pgbench.experiments.sweeps import expand_grid, merge_applicable_settings
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import RunSpec

TASK = "InvertedPendulum-v5"


def make_first_batch(**overrides):
    """Return the agent, the first batch and the settings of a PPO run."""
    run = make_run(task=TASK, **overrides)
    learner, rollout = collect_first_rollout(run)
    return learner.agent, learner.build_batch(rollout)[0], run.settings


def compute_updated_weights(**overrides):
    agent, batch, settings = make_first_batch(**overrides)
    update_ppo(agent, batch, settings)
    return agent.weights


def test_minibatch_advantages_use_the_sample_standard_deviation():
    assert ppo_options.normalize_minibatch_advantages(tensor([1.0, 3, 5])).tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("value", "expected_loss", "expected_gradient"),
    [(1.25, 3.0625, -3.5), (2, 2.25, 0), (0, 9, -6), (6, 9, 6)],
    ids=["within the range", "past it, toward the target", "away from it", "far past the target"],
)
def test_clipped_value_loss(value, expected_loss, expected_gradient):
    def compute_loss(values):
        return ppo_options.compute_clipped_value_loss(values, tensor(1), tensor(3), tensor(0.5))

    values = tensor([float(value)])
    assert compute_loss(values) == expected_loss
    assert compute_gradient(compute_loss, values) == expected_gradient


@pytest.mark.parametrize("max_norm", [0.01, 1e6])
def test_gradient_clipping_shortens_only_a_longer_gradient(max_norm):
    agent, batch, settings = make_first_batch(
        optimizer="torch.optim:SGD",
        learning_rate=1,
        epochs=1,
        minibatch=64,
        max_gradient_norm=max_norm,
    )
    loss, initial_weights = agent.make_actor_critic_loss(settings), agent.weights.clone()
    gradient = compute_gradient(lambda weights: loss(weights, batch), initial_weights)
    assert gradient.norm() > 0.1
    update_ppo(agent, batch, settings)
    expected = gradient / gradient.norm() * min(max_norm, gradient.norm())
    torch.testing.assert_close(initial_weights - agent.weights, expected, atol=1e-6, rtol=1e-4)


def test_early_stopping_ends_after_the_first_epoch_over_the_limit():
    agent, batch, _ = make_first_batch()
    weights = [compute_updated_weights(epochs=epochs) for epochs in (1, 2, 3)]
    kls = [batch.compare(agent.network(w, batch.observations)[0]).kl.item() for w in weights]
    assert kls == sorted(set(kls))
    for limit, expected in zip([kls[0] / 2, np.mean(kls[:2]), 1], weights, strict=True):
        assert torch.equal(compute_updated_weights(epochs=3, early_stop_kl=limit), expected)


def test_advantages_are_recomputed_from_the_current_critic():
    run = make_run(task=TASK, recompute_advantages=True, standardise_advantages=False, gae_lambda=0)
    learner, rollout = collect_first_rollout(run)
    agent, (batch, _) = learner.agent, learner.build_batch(rollout)
    reward_statistics = copy.deepcopy(learner.reward_scaler.statistics)
    epochs = ppo_options.iterate_epochs(agent, batch, run.settings)
    assert next(epochs) is batch
    agent.critic_weights.zero_()[-1] = 2  # V(s) = 2 in every state.
    (second,) = epochs

    rewards = rollout.rewards / reward_statistics.get_std(0)
    targets = (rewards + 0.99 * 2 * ~rollout.terminated).ravel()
    np.testing.assert_allclose(second.value_targets, targets, atol=1e-6)
    np.testing.assert_allclose(second.advantages, targets - 2, atol=1e-6)
    assert second.old is batch.old
    assert learner.reward_scaler.statistics.count == reward_statistics.count


def test_recomputing_changes_the_update_from_the_second_epoch_on():
    for epochs in (1, 2):
        weights = [compute_updated_weights(epochs=epochs, recompute_advantages=x) for x in (0, 1)]
        assert torch.equal(*weights) == (epochs == 1)


def test_recomputing_refuses_a_reordered_batch(tmp_path):
    run = make_run(step_rule="user_variants:update_reversed_batch", recompute_advantages=True)
    assert "original order" in train_runs(tmp_path, run)[0].manifest["cause"]


@pytest.mark.parametrize("algorithm", ["ppo", "trpo", "a2c"])
def test_the_critic_has_its_own_widths(algorithm, tmp_path):
    (stored,) = train_runs(tmp_path, make_run(algorithm, hidden=[5], critic_hidden=[7, 3]))
    assert {name: w.shape for name, w in stored.weights.items() if name.endswith("weight")} == {
        "body.1.weight": (5, 4),
        "head.output.weight": (2, 5),
        "critic.0.1.weight": (7, 4),
        "critic.0.3.weight": (3, 7),
        "critic.1.weight": (1, 3),
    }
    assert load_policy(stored.path).act(np.zeros(4)) in (0, 1)


def test_a_list_of_critic_widths_is_one_value():
    assert expand_grid("ppo", {}, {"critic_hidden": [8, 8]}) == [{}]
    assert len(expand_grid("ppo", {}, {"critic_hidden": [None, [8, 8]]})) == 2


def test_observations_are_clipped_to_their_range():
    _, batch, _ = make_first_batch(observation_clip_range=0.5)
    assert (batch.observations.min(), batch.observations.max()) == (-0.5, 0.5)


@pytest.mark.parametrize(
    ("builtin", "name", "weight_decay"), [("adam", "Adam", 0), ("adamw", "AdamW", 5)]
)
def test_builtin_optimizers_match_torch(builtin, name, weight_decay):
    shared = {"learn_log_std": False, "initial_log_std": -1, "learning_rate": 3e-3}
    shared |= {"weight_decay": weight_decay} if weight_decay else {}
    actual = compute_updated_weights(optimizer=builtin, **shared)
    reference = compute_updated_weights(optimizer=f"torch.optim:{name}", eps=1e-5, **shared)
    torch.testing.assert_close(actual, reference, atol=2e-5, rtol=0)
    assert make_first_batch()[0].network.unflatten(actual)["head.log_std"] == -1


def test_a_torch_optimizer_follows_the_learning_rate_schedule():
    agent, batch, settings = make_first_batch(optimizer="torch.optim:SGD", learning_rate=0.02)
    agent.remaining = 0.5
    update_ppo(agent, batch, settings)
    expected = compute_updated_weights(optimizer="torch.optim:SGD", learning_rate=0.01)
    assert torch.equal(agent.weights, expected)


def test_a_torch_optimizer_resumes_and_its_policy_loads(tmp_path, monkeypatch):
    run = make_run(steps=256, optimizer="torch.optim:NAdam", betas=[0.8, 0.9], weight_decay=0.1)
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    train_runs(tmp_path / "resumed", run)
    resumed = StoredRun(tmp_path / "resumed", run)
    resumed.assert_identical(*train_runs(tmp_path / "uninterrupted", run))
    assert RunSpec.from_key(resumed.manifest) == run
    assert load_policy(resumed.path).act(np.zeros(4)) in (0, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "torch.optim:SGD", "momentum": -1}, "Invalid momentum"),
        ({"optimizer": "torch.optim:LBFGS"}, "closure"),
        ({"optimizer": "user_variants:return_loss_vector", "minibatch": 16}, "subclass of torch"),
        ({"loss": "user_variants:return_loss_vector"}, "a tensor of one number"),
    ],
)
def test_an_invalid_plugin_fails_only_its_run(settings, message, tmp_path):
    invalid, valid = train_runs(tmp_path, make_run(**settings), make_run())
    assert message in invalid.manifest["cause"]
    assert valid.manifest["status"] == "finished"


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        ({"optimizer": "torch.optim:SGD"}, "the step of the optimizer torch.optim:SGD"),
        ({"step_rule": "user_plugins:log_kl"}, "a step rule"),
    ],
)
def test_uncompiled_code_is_reported_once_per_pipeline(
    plugin, expected, capsys, monkeypatch, tmp_path
):
    monkeypatch.setenv(NOTICE_MARKER_VARIABLE, str(tmp_path / "marker"))
    learner, rollout = collect_first_rollout(make_run(**plugin))
    monkeypatch.setattr(Agent, "compile", lambda _, *arguments: functools.partial(*arguments))
    for is_compiled, expected_count in [(False, 0), (True, 1), (True, 0)]:
        compiler.print_fallback_reason.cache_clear()  # As in a new job.
        learner.agent.is_compiled = is_compiled
        learner.update(rollout, 1)
        assert capsys.readouterr().err.count(f"more slowly: {expected}") == expected_count


def test_a_batch_that_no_kernel_can_read_is_reported(capsys):
    compiler.print_fallback_reason.cache_clear()
    add = compiler.compile_function(torch.add, 1, enabled=True)
    assert [add(torch.arange(4)[::2]).tolist() for _ in range(2)] == [[1, 3]] * 2
    assert capsys.readouterr().err.count("not contiguous") == 1


@pytest.mark.parametrize(
    ("algorithm", "builtin", "loss"),
    [
        ("ppo", {"value_clip_range": 0.05}, "compute_ppo_loss"),
        ("ppo-adaptive-kl", {}, "compute_penalized_loss"),
        ("ppo-cleanrl", {}, "compute_repeated_prediction_loss"),
    ],
)
def test_a_loss_plugin_reproduces_the_builtin_loss(algorithm, builtin, loss, tmp_path):
    expected, actual = train_runs(
        tmp_path,
        make_run(algorithm, TASK, **builtin),
        make_run(algorithm, TASK, loss=f"user_variants:{loss}"),
    )
    actual.assert_identical(expected)


def test_a_step_rule_keeps_its_own_setting_of_a_builtin_name(tmp_path):
    (stored,) = train_runs(tmp_path, make_run(step_rule="user_variants:update_with_own_decay"))
    assert stored.manifest["settings"]["weight_decay"] == 0.5
    assert load_policy(stored.path).act(np.zeros(4)) in (0, 1)


def test_shared_settings_skip_the_algorithms_that_lack_them():
    shared = {"optimizer": "adamw", "distribution": "beta"}
    assert merge_applicable_settings("trpo", shared, {}) == {"distribution": "beta"}
    assert merge_applicable_settings("cem", shared, {}) == {}
    assert expand_grid("trpo", {"optimizer": ["adam", "adamw"]}, {}) == [{}]


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        ("ppo", {"optimizer": "sgd"}, "adam, adamw or a class as module:Name, not 'sgd'"),
        ("ppo", {"optimizer": "torch.optim:Sgd"}, "the nearest is 'SGD'"),
        ("ppo", {"optimizer": "torch.optim:SGD", "lr": 1}, "calls it 'learning_rate'"),
        ("ppo", {"optimizer": "torch.optim:SGD", "adam_epsilon": 1}, "would have no effect"),
        ("ppo", {"weight_decay": 0.1}, "set optimizer to adamw"),
        ("ppo", {"target_kl": 0.01}, "calls it 'early_stop_kl'"),
        ("ppo", {"max_gradient_norm": 0}, "greater than 0"),
        ("ppo", {"critic_hidden": [8], "shared_network": True}, "would have no effect"),
        ("ppo", {"critic_hidden": [8192] * 3}, "the critic has 134,"),
        ("ppo-sb3", {"minibatch": 1}, "at least 2"),
        ("trpo", {"loss": "user_variants:compute_ppo_loss"}, "cannot take"),
        ("ppo", {"loss": "user_plugins:return_vector"}, r"should take \(step, minibatch"),
    ],
)
def test_invalid_options_are_refused_before_training(algorithm, settings, message):
    with pytest.raises(InputError, match=message):
        check_compatibility(algorithm, TASK, resolve_settings(algorithm, settings))
