import inspect
import re

import numpy as np
import pytest

import user_plugins
from helpers import StoredRun, interrupt_training, make_run, train_runs
from pgbench import InputError, load_policy
from pgbench.algorithms.registry import ALGORITHMS
from pgbench.compilation import compiler
from pgbench.environments.tasks import inspect_task, normalize_task_name
from pgbench.measurements import Measurement
from pgbench.runs.packing import make_packs
from pgbench.runs.settings import resolve_settings
from pgbench.runs.spec import RunSpec
from pgbench.runs.summary import format_outcome, summarize_run
from pgbench.utils import machine

requires_compiler = pytest.mark.skipif(not machine.get_compiler_version(), reason="no C++ compiler")


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=requires_compiler)])
def test_ppo_reimplemented_with_plugins_is_bit_identical(compile, tmp_path, capsys):
    plugins = {
        "objective": "user_plugins:compute_clipped_objective",
        "advantage": "user_plugins:estimate_gae",
    }
    shared_arguments = {"task": "InvertedPendulum-v5", "compile": compile, "epsilon": 0.1}
    runs = make_run(**shared_arguments), make_run(**shared_arguments, **plugins)
    assert len(make_packs(runs, cores=1)) == 1
    builtin, reimplemented = train_runs(tmp_path, *runs)
    reimplemented.assert_identical(builtin)
    assert reimplemented.path != builtin.path
    assert "uncompiled" not in capsys.readouterr().err


def test_objective_parameters_become_settings(tmp_path):
    runs = [
        make_run(objective="user_plugins:scale_surrogate", **settings)
        for settings in ({"strength": 0}, {"negate": True, "power": 2}, {"strength": -1})
    ]
    unchanged, negated, negative = train_runs(tmp_path, *runs)
    assert (unchanged.updates["kl"] < 1e-9).all()
    negated.assert_identical(negative)
    assert RunSpec.from_key(negated.manifest) == runs[1]


@pytest.mark.parametrize(
    ("algorithm", "settings", "message"),
    [
        (
            "ppo",
            {"objective": "user_plugins:scale_surrogate", "strenght": 2},
            "the nearest is 'strength'",
        ),
        (
            "ppo",
            {"objective": "user_plugins:scale_surrogate", "strength": "big"},
            "expected a number",
        ),
        (
            "ppo",
            {"objective": "user_plugins:scale_surrogate", "epsilon": 0.3},
            "would have no effect",
        ),
        ("ppo", {"network": "user_plugins:SmallCnn", "hidden": [8]}, "would have no effect"),
        ("ppo", {"objective": "user_plugins:scale_surogate"}, "the nearest is 'scale_surrogate'"),
        ("ppo", {"objective": "user_plugins.py:scale_surrogate"}, "write module:Name"),
        ("ppo", {"objective": "nowhere:f"}, "No module named 'nowhere'"),
        (
            "ppo",
            {"step_rule": "user_plugins:read_unknown_attribute"},
            r"should take \(agent, batch",
        ),
        (
            "ppo-noclip",
            {"objective": "user_plugins:compute_clipped_objective"},
            "epsilon: this key is required",
        ),
        ("ppo-adaptive-kl", {"objective": "user_plugins:scale_surrogate"}, "adapts beta"),
        ("ppo", {"step_rule": "user_plugins:rebind_weights", "epochs": 3}, "would have no effect"),
        ("ppo", {"advantage": "user_plugins:redefine_epsilon"}, "but 0.2 in the rest of ppo"),
        ("cem", {"network": "user_plugins:SmallCnn"}, "cannot take"),
    ],
)
def test_invalid_plugins_are_rejected_before_training(algorithm, settings, message):
    with pytest.raises(InputError, match=message):
        resolve_settings(algorithm, settings)


@pytest.mark.parametrize(
    ("plugin_kind", "name", "line_offset", "message"),
    [
        ("objective", "read_unknown_attribute", 1, "no attribute 'ratios'"),
        ("objective", "return_vector", 0, "a tensor of one number"),
        ("objective", "return_constant", 0, "has no gradient"),
        ("advantage", "omit_value_targets", 0, "advantages and value targets"),
        ("step_rule", "rebind_weights", 0, "in place"),
    ],
)
def test_plugin_error_reports_its_line_and_fails_only_its_run(
    plugin_kind, name, line_offset, message, tmp_path
):
    invalid, valid = train_runs(
        tmp_path, make_run(**{plugin_kind: f"user_plugins:{name}"}), make_run()
    )
    line_number = inspect.getsourcelines(getattr(user_plugins, name))[1] + line_offset
    assert (invalid.manifest["status"], valid.manifest["status"]) == ("failed", "finished")
    assert re.search(
        rf"user_plugins.py, line {line_number}\b.*{message}", invalid.manifest["cause"]
    )


def test_plugin_error_is_not_reported_as_a_compilation_fallback(tmp_path, capsys):
    compiler.print_fallback_reason.cache_clear()
    run = make_run(
        task="InvertedPendulum-v5", objective="user_plugins:read_unknown_attribute", compile=True
    )
    assert "no attribute 'ratios'" in train_runs(tmp_path, run)[0].manifest["cause"]
    assert "uncompiled" not in capsys.readouterr().err


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=requires_compiler)])
def test_stochastic_plugin_is_reproducible_in_any_pack(compile, tmp_path):
    shared_arguments = {
        "task": "InvertedPendulum-v5",
        "objective": "user_plugins:scale_randomly",
        "compile": compile,
    }
    runs = [make_run(seed=seed, **shared_arguments) for seed in (0, 1)]
    train_runs(tmp_path / "pack", *runs)[1].assert_identical(
        train_runs(tmp_path / "single", runs[1])[0]
    )


def test_step_rule_plugin_learns_logs_and_resumes(tmp_path, monkeypatch):
    run = make_run(
        "reinforce",
        "user_plugins:ImageBandit",
        steps=640,
        step_rule="user_plugins:update_with_momentum",
    )
    (uninterrupted,) = train_runs(tmp_path / "uninterrupted", run)
    assert uninterrupted.episodes["episode_return"].tail(64).mean() > 0.9
    assert uninterrupted.updates["speed"].isna().tolist() == [True] + [False] * 9
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    train_runs(tmp_path / "resumed", run)
    StoredRun(tmp_path / "resumed", run).assert_identical(uninterrupted)


@pytest.mark.parametrize("algorithm", ["ppo", "trpo"])
def test_cnn_plugin_learns_from_images_and_reloads(algorithm, tmp_path):
    settings = {"network": "user_plugins:SmallCnn", "channels": 3, "learning_rate": 0.01}
    (stored,) = train_runs(
        tmp_path, make_run(algorithm, "user_plugins:ImageBandit", steps=1280, **settings)
    )
    assert stored.episodes["episode_return"].head(64).mean() < 0.7
    assert stored.episodes["episode_return"].tail(64).mean() > 0.9
    assert stored.weights["body.0.layers.0.weight"].shape == (3, 3, 3, 3)
    scores = load_policy(stored.path).evaluate(20, deterministic=True)
    assert scores["episode_return"].mean() == 1


def test_buffers_and_frozen_weights_are_constant_and_differ_between_seeds(tmp_path):
    def train_weights(seed, steps):
        run = make_run(seed=seed, steps=steps, network="user_plugins:RandomFeatures")
        return train_runs(tmp_path, run)[0].weights

    early_weights, late_weights, other_seed_weights = (
        train_weights(0, 64),
        train_weights(0, 192),
        train_weights(1, 64),
    )
    for name in ("projection", "frozen.weight"):
        np.testing.assert_array_equal(
            early_weights[f"body.0.{name}"], late_weights[f"body.0.{name}"]
        )
        assert (early_weights[f"body.0.{name}"] != other_seed_weights[f"body.0.{name}"]).all()
    (tied_name,) = (
        name for name in early_weights if re.fullmatch(r"body.0.(first|second).weight", name)
    )
    assert (early_weights[tied_name] != late_weights[tied_name]).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("DropoutNetwork", "only on its weights and one observation"),
        ("BatchNormNetwork", "only on its weights and one observation"),
        ("WrongInputSize", r"user_plugins.py, line \d+: addmm: mat1 and mat2"),
        ("SqueezedOutput", "a row for each observation"),
        ("UnregisteredTensor", "all seeds would have to share"),
        ("double_rewards", "subclass of torch.nn.Module"),
    ],
)
def test_invalid_network_is_rejected(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_runs(tmp_path, make_run(network=f"user_plugins:{name}"))


def test_task_applies_arguments_and_wrappers_in_order(tmp_path):
    raw_task = (
        "user_plugins:ImageBandit(reward_scale=0,note='a|b, c')"
        " |user_plugins:RewardBonus(amount=3)| user_plugins:double_rewards"
    )
    task = normalize_task_name(raw_task)
    assert task == (
        "user_plugins:ImageBandit(note='a|b, c', reward_scale=0)"
        " | user_plugins:RewardBonus(amount=3) | user_plugins:double_rewards"
    )
    assert set(train_runs(tmp_path, make_run(task=task))[0].episodes["episode_return"]) == {6}

    time_limited_task = normalize_task_name(
        "CartPole(max_episode_steps=3, sutton_barto_reward=false) | TimeAwareObservation"
    )
    (stored,) = train_runs(tmp_path, make_run(task=time_limited_task))
    assert set(stored.episodes["episode_length"]) == {3}
    assert stored.weights["observation.mean"].shape == (5,)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("Pendulum-v1(5)", "write it as"),
        ("Pendulum-v1(g=__import__('os'))", "write it as"),
        ("Pendulum-v1(gravity=5)", "unexpected keyword argument 'gravity'"),
        ("Pendulum-v1 | TimeAwareObs", "the nearest is 'TimeAwareObservation'"),
        ("subprocess:run(args='touch sprung', shell=True)", "nor a function of your own"),
        ("Pendulum-v1 | builtins:print", "nor a function of your own"),
    ],
)
def test_invalid_task_error_names_the_cause(task, message):
    with pytest.raises(InputError, match=message):
        normalize_task_name(task)


def test_user_class_is_distinct_from_the_gymnasium_task_of_the_same_name():
    assert inspect_task("user_plugins:CartPole")[1].is_image
    assert normalize_task_name("user_plugins:CartPole") == "user_plugins:CartPole"


@pytest.mark.parametrize(
    "algorithm",
    sorted(ALGORITHMS.keys() - {"trpo-vine", "all-actions", "ppo-adaptive-kl", "cem", "cma"}),
)
def test_every_step_rule_passes_settings_to_the_objective(algorithm, tmp_path):
    runs = [
        make_run(algorithm, steps=64, objective="user_plugins:scale_surrogate", strength=strength)
        for strength in (0, 1)
    ]
    unchanged_bias, updated_bias = (
        stored.weights["head.output.bias"] for stored in train_runs(tmp_path, *runs)
    )
    assert not unchanged_bias.any()
    assert updated_bias.any()


def test_plugin_metrics_do_not_overwrite_builtin_metrics(tmp_path):
    (stored,) = train_runs(tmp_path, make_run(steps=64, step_rule="user_plugins:log_kl"))
    assert stored.updates[["kl", "own_kl"]].to_numpy().tolist() == [[0, 123]]


def test_loading_a_policy_into_an_edited_network_raises(tmp_path, monkeypatch):
    train_runs(tmp_path, make_run(network="user_plugins:RandomFeatures"))
    load_policy(tmp_path)
    monkeypatch.setattr(user_plugins.RandomFeatures, "forward", lambda self, x: x @ self.projection)
    with pytest.raises(InputError, match="has been edited"):
        load_policy(tmp_path)


def test_checkpoint_restores_any_agent_buffer(tmp_path, monkeypatch):
    run = make_run("reinforce", steps=256, step_rule="user_plugins:update_unusual_buffers")
    interrupt_training([run], tmp_path / "resumed", monkeypatch)
    (resumed,) = train_runs(tmp_path / "resumed", run)
    assert resumed.manifest["status"] == "finished"
    resumed.assert_identical(*train_runs(tmp_path / "uninterrupted", run))


def test_outcome_reports_an_unchanged_policy(tmp_path):
    unchanged, changed = train_runs(tmp_path, make_run(step_rule="user_plugins:log_kl"), make_run())
    assert "no update changed the policy" in format_outcome(summarize_run(unchanged.path))
    assert changed.manifest["cause"] is None


def test_system_exit_in_a_plugin_fails_only_its_run(tmp_path):
    stored = train_runs(tmp_path, make_run(step_rule="user_plugins:call_exit"), make_run())
    assert [run.manifest["status"] for run in stored] == ["failed", "finished"]


@pytest.mark.parametrize("kind", ["first_update", "grid_world"])
def test_measurement_with_a_stochastic_plugin_is_reproducible(kind):
    run = make_run(
        task="pgbench/DeadlyGrid-v0", objective="user_plugins:add_noise", learning_rate=0.1
    )
    assert Measurement(kind, [run], 2).compute_rows() == Measurement(kind, [run], 2).compute_rows()
