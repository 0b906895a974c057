"""`initial_policy`: what a run takes from a stored run, and which sources it refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import pgbench
from helpers import collect_first_rollout, interrupt_training, make_run, train_runs
from pgbench.errors import InputError
from pgbench.experiments.schema import parse_experiment
from pgbench.runs.compatibility import check_compatibility
from pgbench.runs.labels import make_labels

TASK = "InvertedPendulum-v5"
OLD_RUN = Path(__file__).parent / "format_1/runs/CartPole-v1/ppo/seed0-97f1d83c95d63983"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    runs = (make_run(task=TASK, seed=seed, learning_rate=0.01) for seed in (0, 1))
    return train_runs(tmp_path_factory.mktemp("sources"), *runs)


def get_initial_weights(run):
    learner, _ = collect_first_rollout(run)
    return {name: w.numpy() for name, w in learner.network.unflatten(learner.weights).items()}


@pytest.mark.parametrize(
    ("algorithm", "overrides", "has_source_critic"),
    [
        ("ppo", {}, True),
        ("trpo", {}, True),
        ("reinforce", {}, False),
        ("ppo", {"scale_rewards": False}, False),
        ("ppo", {"shared_network": True}, False),
    ],
)
def test_run_starts_with_the_policy_and_a_matching_critic(
    algorithm, overrides, has_source_critic, sources
):
    fresh = get_initial_weights(make_run(algorithm, TASK, seed=7, **overrides))
    run = make_run(algorithm, TASK, seed=7, initial_policy=str(sources[0].path), **overrides)
    for name, weights in get_initial_weights(run).items():
        is_copied = has_source_critic or not name.startswith("critic.")
        np.testing.assert_array_equal(weights, (sources[0].weights if is_copied else fresh)[name])


def test_observation_statistics_continue_from_the_source(sources):
    source = sources[0].weights
    run = make_run(task=TASK, initial_policy=str(sources[0].path))
    learner, rollout = collect_first_rollout(run)
    learner.update(rollout, 1)
    observations = rollout.observations[:, 0].astype(float)
    mean, std = source["observation.mean"], source["observation.std"]
    expected_mean = (128 * mean + observations.sum(0)) / (128 + 64)
    expected_square = (128 * (std**2 + mean**2) + (observations**2).sum(0)) / (128 + 64)
    scaling = learner.observation_normalizer.scaling
    np.testing.assert_allclose(scaling.mean, expected_mean, atol=1e-6)
    np.testing.assert_allclose(scaling.std, np.sqrt(expected_square - expected_mean**2), rtol=1e-5)


def test_frozen_statistics_stay_those_of_the_source_across_a_checkpoint(
    sources, tmp_path, monkeypatch
):
    overrides = {"initial_policy": str(sources[0].path), "freeze_observation_statistics": True}
    run = make_run(task=TASK, steps=256, **overrides)
    (uninterrupted,) = train_runs(tmp_path / "uninterrupted", run)
    interrupt_training([run], tmp_path, monkeypatch)
    (resumed,) = train_runs(tmp_path, run)
    resumed.assert_identical(uninterrupted)
    for name in ("observation.mean", "observation.std", "observation.limit"):
        np.testing.assert_array_equal(resumed.weights[name], sources[0].weights[name])


def test_run_of_an_earlier_release_is_a_source(tmp_path):
    hidden = json.loads((OLD_RUN / "manifest.json").read_text())["settings"]["hidden"]
    run = make_run(seed=3, hidden=hidden, initial_policy=str(OLD_RUN), evaluation_interval=1000)
    check_compatibility("ppo", run.task, run.settings)
    stored_weights = safetensors.numpy.load_file(OLD_RUN / "policy.safetensors")
    for name, weights in get_initial_weights(run).items():
        np.testing.assert_array_equal(weights, stored_weights[name])
    train_runs(tmp_path, run)
    first_evaluation = pgbench.load_evaluations(tmp_path).query("step == 0")
    expected = pgbench.evaluate(OLD_RUN, deterministic=True, seed=3)
    assert first_evaluation["episode_return"].tolist() == expected["episode_return"].tolist()


def test_identity_and_labels_follow_the_content_of_the_source(sources, tmp_path):
    path, manifests = tmp_path / "source", []
    for seed, source in [(0, sources[0]), (1, sources[1]), (0, sources[1]), (0, sources[0])]:
        shutil.copytree(source.path, path, dirs_exist_ok=True)
        run = make_run(task=TASK, seed=seed, steps=64, initial_policy=str(path))
        manifests.append(train_runs(tmp_path, run)[0].manifest)
    assert manifests[0]["identity"] == manifests[3]["identity"] != manifests[2]["identity"]
    assert len(set(make_labels(manifests[:2]))) == 2


def test_random_policy_of_normalized_scores_is_untrained(sources):
    method = {"algorithm": "ppo", "settings": {"initial_policy": str(sources[0].path)}}
    document = {"tasks": TASK, "seeds": 0, "steps": 1, "normalised_scores": True}
    tuned, plain = (parse_experiment(document | {"methods": [m]}) for m in (method, "ppo"))
    assert tuned.measurements[0].key == plain.measurements[0].key


@pytest.mark.parametrize(
    ("task", "overrides", "message"),
    [
        ("CartPole-v1", {}, "continuous actions of size 1, but CartPole-v1 has .* 2 discrete"),
        ("Pendulum-v1", {}, r"shape \(4,\) .* but Pendulum-v1 has observations of shape \(3,\)"),
        (TASK, {"min_observation_std": 0.1}, "but this run has min_observation_std=0.1"),
        (TASK, {"hidden": [32]}, r"has hidden=\[64, 64\], but this run has hidden=\[32\]"),
        (TASK, {"activation": "relu"}, "has activation=tanh"),
        (TASK, {"normalise_observations": False}, "has normalise_observations=True"),
        (TASK, {"rescale_actions": False}, "has rescale_actions=True"),
    ],
)
def test_mismatch_is_refused(task, overrides, message, sources):
    run = make_run(task=task, initial_policy=str(sources[0].path), **overrides)
    with pytest.raises(InputError, match=f"^initial_policy: .*{message}"):
        check_compatibility("ppo", task, run.settings)


def test_source_must_be_one_finished_and_undamaged_run(sources, tmp_path):
    def assert_refused(path, message):
        with pytest.raises(InputError, match=message):
            check_compatibility("ppo", TASK, make_run(initial_policy=str(path)).settings)

    assert_refused(tmp_path / "missing", "is not the directory of a finished run")
    assert_refused(sources[0].path.parent, "name one, such as .*/ppo/seed[01]-")
    path = shutil.copytree(sources[0].path, tmp_path / "copy")
    (path / "policy.safetensors").write_bytes(b"damaged")
    assert_refused(path, "policy.safetensors is missing or damaged")
    for fields, message in [
        ({"status": "diverged"}, "status diverged"),
        ({"imported": {}}, "no p"),
    ]:
        (path / "manifest.json").write_text(json.dumps(sources[0].manifest | fields))
        assert_refused(path, message)
