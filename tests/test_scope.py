"""The version, and the refusal of recurrent policies and GPUs."""

import sys
import tomllib
from pathlib import Path

import pytest
from torch import nn

import pgbench
from helpers import make_run
from pgbench.cli import main
from pgbench.errors import InputError
from pgbench.experiments.schema import parse_experiment
from pgbench.runs.compatibility import check_compatibility

RECURRENT, GPU = "recurrent policies are not supported", "GPUs are not supported"


class GruBody(nn.Module):
    def __init__(self, observation_shape):
        super().__init__()
        self.layers = nn.Sequential(nn.GRUCell(observation_shape[0], 8))

    def forward(self, observations):
        return self.layers(observations)


def run_main(monkeypatch, *arguments):
    """Return the argument of the SystemExit with which the command ends."""
    monkeypatch.setattr(sys, "argv", ["pgbench", *arguments])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(main.process, "configure_process", lambda: None)
    with pytest.raises(SystemExit) as exit_info:
        main.main()
    return exit_info.value.code


def test_version_is_that_of_the_project(monkeypatch, capsys):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert pgbench.__version__ == project["version"]
    assert run_main(monkeypatch, "--version") == 0
    assert capsys.readouterr().out == f"pgbench {project['version']}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recurrent-ppo CartPole-v1", RECURRENT),
        ("RecurrentPPO CartPole-v1", RECURRENT),
        ("ppo-lstm CartPole-v1", RECURRENT),
        ("ppo CartPole-v1 --set policy=MlpLstmPolicy", RECURRENT),
        ("ppo CartPole-v1 --set lstm=true", RECURRENT),
        ("ppo CartPole-v1 --set recurrent=true", RECURRENT),
        ("ppo CartPole-v1 --set network=lstm", RECURRENT),
        ("ppo CartPole-v1 --set device=cuda", GPU),
        ("ppo CartPole-v1 --set use_gpu=true", GPU),
        ("ppo CartPole-v1 --device cuda:0", GPU),
        ("ppo CartPole-v1 --set policy=MlpPolicy", "unknown ppo setting 'policy'"),
        ("ppo CartPole-v1 --set num_jumps=3", "unknown ppo setting 'num_jumps'"),
    ],
)
def test_command_refuses_by_name(arguments, message, monkeypatch):
    assert message in run_main(monkeypatch, "train", *arguments.split(), "--dry-run")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"device": "cuda"}, GPU),
        ({"settings": {"device": "cuda"}}, GPU),
        ({"methods": [{"algorithm": "ppo", "policy": "MlpLstmPolicy"}]}, RECURRENT),
        ({"methods": ["ppo_lstm"]}, RECURRENT),
    ],
)
def test_experiment_refuses_by_name(keys, message):
    document = {"tasks": "CartPole-v1", "seeds": 0, "steps": 1, "methods": ["ppo"]}
    with pytest.raises(InputError, match=message):
        parse_experiment(document | keys).check_consistency()


@pytest.mark.parametrize(
    ("network", "layer"), [("test_scope:GruBody", "GRUCell"), ("torch.nn:LSTM", "LSTM")]
)
def test_network_with_a_recurrent_layer_is_refused(network, layer):
    with pytest.raises(InputError, match=f"the layer {layer}: {RECURRENT}"):
        check_compatibility("ppo", "CartPole-v1", make_run(network=network).settings)
