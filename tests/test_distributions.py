"""The built-in distributions against SciPy and torch, and distribution plug-ins."""

import functools

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch import distributions, tensor

import user_variants
from helpers import collect_first_rollout, make_run, train_runs
from pgbench import InputError, load_policy
from pgbench.algorithms import ppo_options
from pgbench.compilation.compiler import map_tensors
from pgbench.compilation.tracing import Trace
from pgbench.core.batch import ObjectiveInput
from pgbench.core.bounded_distributions import Beta, TanhGaussian
from pgbench.core.distributions import Gaussian, add_default_methods
from pgbench.core.optimizers import Adam, AdamW, ClippedOptimizer, take_minibatch_step
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.packing import make_packs
from pgbench.runs.settings import resolve_settings
from pgbench.training.policy import Policy, select_actions

TASK = "InvertedPendulum-v5"
BUILTIN_NAMES = ["state-dependent-gaussian", "tanh-gaussian", "beta"]
NORMAL_HEAD = "user_variants:NormalHead"
assert_close = functools.partial(torch.testing.assert_close, atol=1e-4, rtol=1e-4)


def test_beta_matches_torch():
    torch.manual_seed(0)
    first, second = (Beta(*(1 + (4 * torch.randn(2, 50, 3)).abs())) for _ in range(2))
    references = [distributions.Beta(*distribution) for distribution in (first, second)]
    x = references[0].sample()
    assert_close(first.log_prob(2 * x - 1), (references[0].log_prob(x) - np.log(2)).sum(-1))
    assert_close(first.entropy(), (references[0].entropy() + np.log(2)).sum(-1))
    assert_close(first.kl(second), distributions.kl_divergence(*references).sum(-1))


@pytest.mark.parametrize("alpha", [1.0, 1.7, 20.0, 1000.0])
@pytest.mark.parametrize("beta", [1.0, 3.0, 1000.0])
def test_a_beta_sample_is_the_quantile_of_its_noise(alpha, beta):
    noise = torch.linspace(-6, 6, 1201).unsqueeze(1)
    actions = Beta(tensor([[alpha]]), tensor([[beta]])).sample(noise).double()
    actual = stats.beta.cdf((actions + 1) / 2, alpha, beta)
    np.testing.assert_allclose(actual, stats.norm.cdf(noise), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("mean", "std"), [(0.0, 1.0), (0.8, 0.3), (-1.0, 0.7)])
def test_tanh_gaussian_matches_torch_and_numerical_integration(mean, std):
    actual = TanhGaussian(tensor([[mean]]), tensor([[std]]).log())
    other = TanhGaussian(tensor([[0.3]]), tensor([[0.1]]))
    assert_close(actual.sample(tensor([[0.5]])), tensor([[mean + 0.5 * std]]).tanh())
    actions = torch.linspace(-7, 7, 2001).tanh().unsqueeze(1)
    reference = distributions.TransformedDistribution(
        distributions.Normal(mean, std), distributions.TanhTransform()
    )
    log_probs = actual.log_prob(actions)
    assert_close(log_probs[500:-500], reference.log_prob(actions[500:-500, 0]))

    def compute_expectation(values):
        return integrate.trapezoid(log_probs.exp() * values, actions[:, 0])

    assert actual.entropy().item() == pytest.approx(compute_expectation(-log_probs), abs=1e-3)
    expected_kl = compute_expectation(log_probs - other.log_prob(actions))
    assert actual.kl(other).item() == pytest.approx(expected_kl, abs=1e-3)


@pytest.mark.parametrize("distribution_class", [Beta, TanhGaussian])
def test_an_action_on_the_boundary_has_a_finite_density(distribution_class):
    assert distribution_class(*torch.ones(2, 1, 2)).log_prob(tensor([[-1.0, 1]])).isfinite()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("state-dependent-gaussian", [[0, -2], [1, 0], [3, 2]]),  # log σ is clipped at 2.
        ("beta", 1 + np.log1p(np.exp([[0, 0], [1, 2], [3, 6]]))),
    ],
)
def test_both_parameters_depend_on_the_state(name, expected):
    run = make_run(task=TASK, hidden=[], distribution=name, initial_log_std=-2)
    agent = collect_first_rollout(run)[0].agent
    agent.network.unflatten(agent.weights)["head.output.weight"].copy_(tensor([[0.25], [0.5]]))
    distribution, _ = agent.predict(tensor([[0.0], [1], [3]]).expand(3, 4))
    np.testing.assert_allclose(distribution.parameters, expected, rtol=1e-6)


@pytest.mark.parametrize("algorithm", ["ppo", "trpo"])
@pytest.mark.parametrize("name", [*BUILTIN_NAMES, NORMAL_HEAD])
def test_a_stored_policy_acts_as_the_trained_one(algorithm, name, tmp_path):
    run = make_run(algorithm, TASK, steps=64, distribution=name)
    learner, rollout = collect_first_rollout(run)
    metrics = learner.update(rollout, 1)
    assert 0 < metrics["kl"] <= 0.01
    assert metrics["policy_loss"] < 0
    observations = rollout.observations[:5, 0]
    distribution, _ = learner.agent.predict(learner.make_inputs(observations))
    expected = (3 * distribution.sample(torch.zeros(5, 1))).clamp(-3, 3)  # The bounds are ±3.

    policy = load_policy(train_runs(tmp_path, run)[0].path)
    actual = [policy.act(observation, deterministic=True) for observation in observations]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert policy.evaluate(1)["episode_length"].item() > 1


@pytest.mark.parametrize("name", BUILTIN_NAMES)
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("trpo-vine", {}),
        ("a2c-trust-region", {"actors": 1}),
        ("reinforce", {"episodes_per_update": 3}),
    ],
)
def test_other_algorithms_accept_each_distribution(algorithm, settings, name):
    run = make_run(algorithm, TASK, distribution=name, **settings)
    learner, rollout = collect_first_rollout(run)
    initial_weights = learner.weights.clone()
    assert abs(learner.update(rollout, 1)["kl"]) < 0.1
    assert (learner.weights != initial_weights).any()


@pytest.mark.parametrize("algorithm", ["ppo", "trpo", "a2c-trust-region"])
def test_a_plugin_reproduces_the_builtin_gaussian(algorithm):
    builtin, rollout = collect_first_rollout(make_run(algorithm, TASK, actors=1))
    plugin, _ = collect_first_rollout(make_run(algorithm, TASK, actors=1, distribution=NORMAL_HEAD))
    initial_weights = plugin.weights.copy_(builtin.weights).clone()
    for learner in (builtin, plugin):
        learner.agent.generator = np.random.default_rng(0)
        learner.update(rollout, 1)
    assert_close(plugin.weights, builtin.weights, atol=1e-6)
    assert (plugin.weights - initial_weights).abs().max() > 1e-4


def test_a_plugin_head_starts_as_the_builtin_one_does():
    run = make_run(task=TASK, distribution=NORMAL_HEAD, initial_log_std=-2, learn_log_std=False)
    learner, rollout = collect_first_rollout(run)
    parameters = learner.network.unflatten(learner.weights)
    assert parameters["head.output.weight"].norm() == pytest.approx(0.01)
    assert not parameters["head.output.bias"].any()
    learner.update(rollout, 1)
    assert parameters["head.log_std"] == -2


@pytest.mark.parametrize("algorithm", ["ppo", "trpo"])
def test_a_mask_is_not_normalized(algorithm, tmp_path):
    """Normalized, the entries that are always 1 and always 0 would both be 0."""
    settings = {"task": "user_variants:MaskedBandit", "steps": 192}
    (stored,) = train_runs(
        tmp_path, make_run(algorithm, distribution="user_variants:MaskedHead", **settings)
    )
    assert stored.weights["observation.mean"][0] == 1
    assert set(stored.episodes["episode_return"]) == {0, 2}
    assert (stored.updates["kl"] > 0).all()
    assert set(load_policy(stored.path).evaluate(30)["episode_return"]) == {0, 2}


def test_a_loss_plugin_predicts_through_a_distribution_plugin():
    loss = "user_variants:compute_repeated_prediction_loss"
    learner, rollout = collect_first_rollout(
        make_run(task=TASK, distribution=NORMAL_HEAD, loss=loss)
    )
    assert learner.update(rollout, 1)["kl"] > 0


def test_kl_is_estimated_without_a_closed_form():
    torch.manual_seed(0)
    old, new = (Gaussian(*torch.full((2, 100_000, 1), value)) for value in (0.0, 0.2))
    pair = (add_default_methods(user_variants.NormalWithoutKl(*x)) for x in (old, new))
    estimate = ObjectiveInput(*pair, torch.randn(100_000, 1), None).kl
    assert estimate == pytest.approx(old.kl(new)[0].item(), rel=0.05)


def test_only_a_trust_region_needs_a_closed_form_of_kl(tmp_path):
    settings = {"task": TASK, "distribution": NORMAL_HEAD, "has_kl": False}
    ppo, trpo = train_runs(tmp_path, make_run("ppo-kl", **settings), make_run("trpo", **settings))
    assert (ppo.manifest["status"], trpo.manifest["status"]) == ("finished", "failed")
    assert "NormalWithoutKl has no method kl" in trpo.manifest["cause"]


def test_runs_share_a_pack_only_with_the_same_distribution():
    settings = [{}, {"distribution": "beta"}, {"distribution": "tanh-gaussian"}]
    settings += [{"distribution": NORMAL_HEAD, "shift": shift} for shift in (0, 1)]
    runs = [make_run(task=TASK, seed=seed, **values) for values in settings for seed in (0, 1)]
    assert [len(pack) for pack in make_packs(runs, cores=1)] == [2] * 5


def test_a_distribution_plugin_is_evaluated_and_can_start_another_run(tmp_path):
    settings = {"task": TASK, "steps": 64, "distribution": NORMAL_HEAD, "evaluation_interval": 64}
    (source,) = train_runs(tmp_path, make_run(**settings))
    assert source.manifest["status"] == "finished"
    settings["initial_policy"] = str(source.path)
    learner, _ = collect_first_rollout(make_run(**settings))
    log_std = learner.network.unflatten(learner.weights)["head.log_std"]
    assert log_std.item() == source.weights["head.log_std"].item() != 0
    with pytest.raises(InputError, match=r"has shift=0\.0, but this run has shift=1"):
        check_compatibility("ppo", TASK, make_run(shift=1, **settings).settings)


def test_loading_a_policy_into_an_edited_distribution_raises(tmp_path, monkeypatch):
    train_runs(tmp_path, make_run(task=TASK, steps=64, distribution=NORMAL_HEAD))
    monkeypatch.setattr(
        user_variants.NormalHead, "forward", lambda self, x, _: Gaussian(*[self.output(x)] * 2)
    )
    with pytest.raises(InputError, match="has been edited"):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    ("algorithm", "task", "settings", "message"),
    [
        ("ppo", TASK, {"distribution": "normal"}, "tanh-gaussian, beta or a class as module:Name"),
        ("ppo", "CartPole-v1", {"distribution": "beta"}, "is for Box actions"),
        ("ppo-sb3", TASK, {"distribution": "beta"}, "needs rescale_actions"),
        ("ppo", TASK, {"distribution": "beta", "learn_log_std": False}, "no effect"),
        ("cem", TASK, {"distribution": "beta"}, "is a setting of"),
        ("trpo-vine", TASK, {"distribution": NORMAL_HEAD}, "cannot take"),
        ("ppo", TASK, {"distribution": "user_variants:UnexpandedHead"}, "a row per observation"),
        ("ppo", TASK, {"distribution": "user_variants:TorchDistributionHead"}, "a NamedTuple"),
        ("ppo", TASK, {"distribution": "user_variants:UnsummedHead"}, r"entropy .* \(3,\), not"),
        ("ppo", TASK, {"distribution": "user_variants:DropoutHead"}, "depend only on its weights"),
    ],
)
def test_an_invalid_distribution_is_refused_before_training(algorithm, task, settings, message):
    with pytest.raises(InputError, match=message):
        check_compatibility(algorithm, task, resolve_settings(algorithm, settings))


def trace_call(function, *arguments):
    """Trace `function` as compilation does, with the last argument as the batch."""
    fixed_tensors, batch_tensors = [], []
    map_tensors(fixed_tensors.append, arguments[:-1])
    map_tensors(batch_tensors.append, arguments[-1])

    def call_with_tensors(*tensors):
        iterator = iter(tensors)
        return function(*map_tensors(lambda _: next(iterator), arguments))

    input_specs = [(x.dtype, tuple(x.shape)) for x in fixed_tensors]
    input_specs += [(x.dtype, (None, *x.shape[1:])) for x in batch_tensors]
    return Trace(call_with_tensors, tuple(input_specs))


@pytest.mark.parametrize("name", [*BUILTIN_NAMES, NORMAL_HEAD])
def test_acting_and_a_minibatch_step_can_be_traced(name):
    run = make_run(
        task=TASK,
        hidden=[],
        distribution=name,
        loss="user_variants:compute_ppo_loss",
        normalize_minibatch_advantages=True,
    )
    learner, rollout = collect_first_rollout(run)
    agent, (batch, values) = learner.agent, learner.build_batch(rollout)
    adam = Adam.create(len(agent.weights), 1e-5)
    optimizer = ClippedOptimizer(AdamW(adam, agent.network.trainable_mask), tensor(0.5))
    loss = ppo_options.make_minibatch_loss(agent, run.settings)
    batch, indices = batch._replace(old_values=values), torch.arange(16)
    trace = trace_call(
        take_minibatch_step, loss, agent.weights, optimizer, tensor(0.1), indices, batch
    )
    assert trace.result_spec is None

    policy = Policy(agent.policy_weights, learner.observation_normalizer.scaling)

    def act(inputs):
        return torch.func.vmap(functools.partial(select_actions, agent.policy, policy))(*inputs)

    inputs = torch.randn(3, 1, 4), torch.randn(3, 1, 1)
    (output,) = trace_call(act, inputs).graph.graph.output_node().args[0]
    assert output.meta["val"].shape[1:] == (1, 1)
