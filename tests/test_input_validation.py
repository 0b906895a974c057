"""Parsing and validation of settings, seeds and experiment files."""

from pathlib import Path

import pytest

from pgbench.cli.parser import build_parser
from pgbench.cli.train import parse_requested_runs
from pgbench.errors import InputError
from pgbench.experiments.schema import read_experiment
from pgbench.runs.spec import RunSpec, parse_seeds

EXPERIMENTS_DIRECTORY = Path(__file__).parents[1] / "experiments"
VALID_EXPERIMENT = """\
tasks: [CartPole-v1]
seeds: [3]
steps: 1000000
settings: {learning_rate: 0.0003}
methods: [{algorithm: ppo}]
"""


def parse_command_runs(text):
    return [
        run for _, run in parse_requested_runs(build_parser().parse_args(["train", *text.split()]))
    ]


def parse_file_runs(tmp_path, text):
    (tmp_path / "experiment.yaml").write_bytes(text.encode())
    return [run for _, run in read_experiment(tmp_path / "experiment.yaml").runs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("3", [3]), ("0-4", [0, 1, 2, 3, 4]), ("0,2,7", [0, 2, 7]), ("5, 0-1", [5, 0, 1])],
)
def test_parse_seeds_accepts_ranges_and_lists(text, expected):
    assert parse_seeds(text) == expected


def test_the_command_line_and_a_file_describe_the_same_run(tmp_path):
    command_runs = parse_command_runs(
        "PPO CartPole-v1 --seeds 3 --steps 1e6 --set learning_rate=3e-4 hidden=64,64"
    )
    assert command_runs == parse_file_runs(tmp_path, VALID_EXPERIMENT)
    assert RunSpec.from_key(command_runs[0].key).identity == command_runs[0].identity


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pop CartPole-v1", "unknown algorithm 'pop'; the nearest is 'ppo'"),
        ("ppo Hoper-v5", "nearest is 'Hopper-v5'"),
        ("ppo CartPole-v1 --set epoch=5", "'epoch'; the nearest is 'epochs'"),
        (
            "trpo CartPole-v1 --set epsilon=0.1",
            "unknown trpo setting 'epsilon'; 'epsilon' is a setting of ppo, ppo-cleanrl, ppo-sb3$",
        ),
        ("ppo CartPole-v1 --set lr=0.001", "pgbench calls it 'learning_rate'"),
        ("ppo CartPole-v1 --set n_steps=128", "pgbench calls it 'horizon'"),
        (
            "trpo CartPole-v1 --set clip_range=0.1",
            "'epsilon' is a setting of ppo, ppo-cleanrl, ppo-sb3$",
        ),
        ("ppo CartPole-v1 --set network=user_plugins:DropoutNetwork", "only on its weights"),
        ("ppo CartPole-v1 --set gamma=1.5", "gamma: should be less than or equal to 1, not 1.5"),
        ("ppo CartPole-v1 --set gamma=.nan", "gamma: should be"),
        ("ppo CartPole-v1 --set epochs=true", "epochs: expected a number"),
        ("ppo CartPole-v1 --set epochs=2.5", "epochs: should be a valid integer"),
        ("ppo CartPole-v1 --set epochs", "write NAME=VALUE"),
        ("ppo CartPole-v1 --set epochs=1 --set epochs=2", "'epochs' is given twice"),
        ("ppo CartPole-v1 --set initialisation=ortho", "'unit-norm' or 'orthogonal', not 'ortho'"),
        ("ppo CartPole-v1 --set horizon=32", "minibatch 64 is larger than the batch of 32"),
        ("ppo CartPole-v1 --set horizon=1 minibatch=1", "a batch of 1"),
        ("all-actions Hopper-v5", "Discrete actions, which Hopper-v5 does not have"),
        (
            "cma Hopper-v5 --set hidden=64,64",
            "5,123 weights on Hopper-v5; the limit is 2,500",
        ),
        ("ppo CartPole-v1 --set hidden=8192,8192,8192", "the limit is 100,000,000"),
        ("ppo CartPole-v1 --set hidden=4096 horizon=1e6", "horizon: a batch passes"),
        ("ppo CartPole-v1 --steps 1e15", "steps: should be less than"),
        ("ppo CartPole-v1 --set learning_rate=1e39", "learning_rate: should be less than"),
        ("cma CartPole-v1 --set population=2", "population: should be greater"),
        (
            "cem CartPole-v1 --set gamma=0.9",
            "unknown cem setting 'gamma'; 'gamma' is a setting of reinforce",
        ),
        ("ppo CartPole-v1 --set initial_probabilities=0.5,0.2", "sum to 0.7"),
        ("ppo Acrobot-v1 --set initial_probabilities=0.5,0.5", "does not have 2 Discrete actions"),
        ("trpo-vine CartPole-v1 --set horizon=10", "branch_states 64 is larger"),
        ("ppo CartPole-v1 --steps 0", "steps: should be greater"),
        ("ppo CartPole-v1 --steps many", "steps: expected a number, not 'many'"),
        ("ppo CartPole-v1 --seeds 4-0", "'4-0' is not a seed"),
        ("ppo CartPole-v1 --seeds 0-2,1", "seed 1 is given twice"),
        ("ppo CartPole-v1 --seeds 0-999999999", "limit of 10,000 seeds"),
    ],
)
def test_invalid_command_error_names_the_cause(command, message):
    with pytest.raises(InputError, match=message):
        parse_command_runs(command)


@pytest.mark.parametrize(
    ("canonical", "variant"),
    [
        ("0.0003", "3e-4"),
        ("1000000", "1e6"),
        ("1000000", "1_000_000"),
        ("[{algorithm: ppo}]", "PPO"),
        ("[3]", "3"),
        ("[CartPole-v1]", "CartPole-v1"),
        ("tasks", "\ufefftasks"),
        ("\n", "\r\n\r\n"),
    ],
)
def test_equivalent_yaml_spellings_give_the_same_runs(canonical, variant, tmp_path):
    assert parse_file_runs(
        tmp_path, VALID_EXPERIMENT.replace(canonical, variant)
    ) == parse_file_runs(tmp_path, VALID_EXPERIMENT)


YAML_ALIAS_BOMB = "".join(
    f"k{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else '0'] * 9)}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("valid", "invalid", "message"),
    [
        ("seeds", "seed", "unknown key 'seed'; the nearest is 'seeds'"),
        ("learning_rate", "learningrate", "nearest is 'learning_rate'"),
        ("algorithm: ppo", "algorithm: trop", "methods.0.algorithm: .*nearest is 'trpo'"),
        ("ppo}", "ppo, settings: {epsilon: -1}}", "method 'ppo epsilon=-1': epsilon: should be"),
        ("ppo}", "ppo}, ppo", "method 'ppo' is given twice"),
        ("CartPole-v1", "CartPole-v9", "nearest is 'CartPole-v1'"),
        ("steps: 1000000\n", "", "exactly one of steps"),
        ("seeds: [3]\n", "", "seeds: this key is required"),
        ("seeds: [3]\n", "seeds: 3\nseeds: 4\n", 'line 3: found duplicate key "seeds"'),
        ("[3]", "[3", "line 3"),
        ("tasks", YAML_ALIAS_BOMB + "tasks", "limit of 100,000 values"),
        (VALID_EXPERIMENT, "", "expected keys"),
    ],
)
def test_invalid_file_error_names_the_file_and_the_cause(valid, invalid, message, tmp_path):
    with pytest.raises(InputError, match=rf"experiment\.yaml: .*{message}"):
        parse_file_runs(tmp_path, VALID_EXPERIMENT.replace(valid, invalid))


def test_ppo_objectives_experiment_matches_table_1_of_the_paper():
    experiment = read_experiment(EXPERIMENTS_DIRECTORY / "ppo_objectives.yaml")
    assert (len(experiment.methods), len(experiment.tasks)) == (11, 7)
    assert len({run.identity for _, run in experiment.runs}) == 11 * 7 * 5
    for _, run in experiment.runs:
        assert not (run.settings.clip_actions or run.settings.bootstrap_time_limits)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("of: pop, above: 1, measure: return", "unknown method 'pop'; the nearest is 'ppo'"),
        ("of: ppo, above: 1, below: 2", "exactly one of above, below and similar"),
        ("of: ppo, similar: 1, measure: return", "similar requires within"),
        ("of: ppo, above: 1", "needs normalised_scores: true"),
        ("of: ppo, above: 1, measure: retrun", "the nearest is 'return'"),
        ("of: ppo, above: 1, measure: return, tasks: Hopper-v5", "unknown task 'Hopper-v5'"),
        ("of: ppo, above: 1, measure: return, on_tasks: 2", "but the task count is 1"),
        ("of: ppo, above: 1, measure: return, at: 2e6", "past the budget"),
        ("of: ppo, above: 1, measure: forward speed", "have a forward speed"),
    ],
)
def test_invalid_claim_error_names_the_cause(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        parse_file_runs(
            tmp_path, VALID_EXPERIMENT + f"claims: [{{says: It, source: Paper, {keys}}}]"
        )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("curve", "the nearest is 'curves'"),
        ("grid_world", "DeadlyGrid"),
        ("vine_variance", "trpo-vine"),
    ],
)
def test_unknown_or_inapplicable_figure_is_rejected(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        parse_file_runs(tmp_path, VALID_EXPERIMENT + f"show: {name}")
