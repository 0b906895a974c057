"""Sweeps and baselines in experiment files."""

import pytest

from helpers import make_results
from pgbench import InputError
from pgbench.experiments.schema import load_builtin_experiment, read_experiment
from pgbench.reporting import sweep

HEADER = "tasks: CartPole-v1\nseeds: 0\nsteps: 100\n"


@pytest.fixture
def parse_experiment(tmp_path):
    def parse_text(text):
        (tmp_path / "mine.yaml").write_text(text)
        return read_experiment(tmp_path / "mine.yaml")

    return parse_text


def test_lists_make_a_grid_for_the_methods_that_have_the_setting(parse_experiment):
    experiment = parse_experiment(
        HEADER + "settings: {epsilon: [0.1, 0.3], hidden: [8, 8]}\n"
        "methods: [trpo, {algorithm: ppo, label: P, settings: {hidden: [[], [4]]}}]"
    )
    assert [(label, run.settings.hidden) for label, run in experiment.runs] == [
        ("trpo", (8, 8)),
        ("P, epsilon=0.1, hidden=[]", ()),
        ("P, epsilon=0.1, hidden=[4]", (4,)),
        ("P, epsilon=0.3, hidden=[]", ()),
        ("P, epsilon=0.3, hidden=[4]", (4,)),
    ]
    assert experiment.output_names[0] == "sweep"


def test_plugins_and_their_settings_are_swept(parse_experiment):
    experiment = parse_experiment(
        HEADER + "settings: {objective: [null, 'user_plugins:scale_surrogate'],"
        " strength: [1, 2], widths: [3, 4]}\n"
        "methods: ppo"
    )
    assert [label for label, _ in experiment.runs] == [
        "ppo objective=None",
        "ppo objective=user_plugins:scale_surrogate, strength=1",
        "ppo objective=user_plugins:scale_surrogate, strength=2",
    ]
    assert experiment.runs[0][1] == parse_experiment(HEADER + "methods: ppo").runs[0][1]
    assert experiment.runs[2][1].settings.widths == (3, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("epsilon: []", "epsilon: the list of values is empty"),
        ("epsilon: [0.1, 1e-1]", "given twice"),
        ("epsilon: [0.1, -1]", "method 'ppo epsilon=-1': epsilon: should be greater than 0"),
        (f"epochs: {[*range(1, 101)]}, minibatch: {[*range(1, 101)]}", "limit of 1,000 points"),
    ],
)
def test_an_invalid_sweep_is_rejected_with_its_cause(settings, message, parse_experiment):
    with pytest.raises(InputError, match=message):
        parse_experiment(f"{HEADER}methods: ppo\nsettings: {{{settings}}}")


def test_baselines_keep_their_settings_and_supply_tasks_seeds_and_budget(parse_experiment):
    experiment = parse_experiment(
        "baselines: {experiment: ppo_comparison, methods: PPO}\n"
        "settings: {gamma: 0.5}\nmethods: ppo"
    )
    baseline_runs = [
        pair for pair in load_builtin_experiment("ppo_comparison").runs if pair[0] == "PPO"
    ]
    assert experiment.runs[:35] == baseline_runs
    assert {run.settings.gamma for _, run in experiment.runs[35:]} == {0.5}
    with pytest.raises(InputError, match="baselines: unknown experiment 'algorithm'"):
        parse_experiment("baselines: algorithm\nmethods: ppo")


def test_yaml_may_split_a_task_at_its_commas(parse_experiment):
    text = "tasks: [CartPole-v1(max_episode_steps=5, sutton_barto_reward=true), Acrobot-v1]\n"
    assert parse_experiment(text + "seeds: 0\nsteps: 9\nmethods: ppo").tasks == [
        "CartPole-v1(max_episode_steps=5, sutton_barto_reward=True)",
        "Acrobot-v1",
    ]


def test_the_sweep_figure_slices_through_the_best_point():
    grid = {(2, "x"): 1, (1, "x"): 2, (2, "y"): 9, (1, "y"): 4}
    results = make_results({(str(point), "X"): [mean, mean] for point, mean in grid.items()})
    results.methods["family"] = "ppo"
    results.methods["swept"] = [{"a": a, "b": b} for a, b in grid]
    for panel, expected in zip(sweep.build_figure(results).axes, ([4, 9], [1, 9]), strict=True):
        assert [bar.lines[0].get_ydata()[0] for bar in panel.containers] == expected


def test_automatic_labels_name_the_settings_that_differ_unless_a_claim_cites_them(parse_experiment):
    text = HEADER + "methods: [{algorithm: ppo, settings: {gamma: 0.5, epsilon: [0.31623, 0.1]}}]\n"
    assert [point.label for point in parse_experiment(text).points] == [
        "ppo epsilon=0.316",
        "ppo epsilon=0.1",
    ]
    for label in ("ppo epsilon=0.316", "ppo gamma=0.5, epsilon=0.31623"):
        claims = f"claims: [{{says: a, source: b, of: '{label}', measure: return, above: 1}}]"
        assert parse_experiment(text + claims).points[0].label == label


def test_an_automatic_label_keeps_a_setting_that_differs_from_a_baseline(parse_experiment):
    experiment = parse_experiment(
        "baselines: {experiment: classic_control, methods: ppo}\n"
        "methods: [{algorithm: ppo, settings: {gamma: 0.5, epochs: [2, 3]}}]"
    )
    assert experiment.points[1].label == "ppo gamma=0.5, epochs=2"
