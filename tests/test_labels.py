"""Automatic method names."""

import pytest

from pgbench.runs.labels import make_labels


def label_methods(*methods):
    """Return the labels of one run for each `(algorithm, settings)` pair in `methods`."""
    shared = {"task": "X", "seed": 0, "budget": {"unit": "steps", "amount": 1}, "ended": ""}
    return make_labels(
        [
            shared | {"algorithm": algorithm, "settings": settings, "identity": str(index)}
            for index, (algorithm, settings) in enumerate(methods)
        ]
    )


def test_labels_name_only_the_settings_that_differ():
    assert label_methods(
        ("ppo", {"gamma": 0.5, "epochs": 3}), ("ppo", {"gamma": 0.5, "epochs": 4})
    ) == ["ppo epochs=3", "ppo epochs=4"]
    assert label_methods(("ppo", {"gamma": 0.5, "epochs": 3}), ("trpo", {"gamma": 0.5})) == [
        "ppo epochs=3",
        "trpo",
    ]
    assert label_methods(("ppo", {"gamma": 0.5})) == ["ppo gamma=0.5"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10**-3.5, 10**-2.5], ["0.000316", "0.00316"]),
        ([0.12341, 0.12344], ["0.12341", "0.12344"]),
        ([0.5, 0.9999], ["0.5", "0.9999"]),
        ([12345, 20000], ["12345", "20000"]),
    ],
)
def test_values_have_three_digits_unless_that_is_ambiguous(values, expected):
    labels = label_methods(*(("ppo", {"width": value}) for value in values))
    assert labels == [f"ppo width={text}" for text in expected]
