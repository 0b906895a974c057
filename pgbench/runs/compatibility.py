"""Whether an algorithm and its settings are compatible with a task, checked before training."""

import itertools
import math

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.core.settings import BUILTIN_COMPONENTS, Settings
from pgbench.environments.task_names import parse_task
from pgbench.environments.tasks import inspect_task
from pgbench.errors import InputError
from pgbench.plugins.signatures import POLICY_KINDS, get_distribution_name, get_plugins
from pgbench.runs.initial_policy import check_source_policy, get_source_directory
lazy from pgbench.core.networks import build_network
lazy from pgbench.plugins.network import get_policy_architecture

MAX_POPULATION_WEIGHT_COUNT = 100_000_000
MAX_BATCH_ACTIVATIONS = 2_000_000_000


def check_compatibility(algorithm_name: str, task: str, settings: Settings) -> None:
    """Raise an InputError that names the cause if the run cannot be trained."""
    algorithm, space_spec = ALGORITHMS[algorithm_name], inspect_task(task)[1]
    values = {name: getattr(settings, name) for name in algorithm.settings_class.model_fields}
    if algorithm.critic == "action_value" and len(space_spec.category_counts) != 1:
        raise InputError(f"{algorithm_name} sums over Discrete actions, which {task} does not have")

    action_count = len(values.get("initial_probabilities", ()))
    if action_count and space_spec.category_counts != (action_count,):
        raise InputError(
            f"initial_probabilities: {task} does not have {action_count} Discrete actions"
        )

    output_count = space_spec.action_size * max(space_spec.category_counts, default=1)
    input_count = math.prod(space_spec.observation_shape)
    limit = min(
        algorithm.max_weight_count, MAX_POPULATION_WEIGHT_COUNT // values.get("population", 1)
    )
    networks = {"hidden": ("policy", (input_count, *settings.hidden, output_count))}
    if critic_hidden := values.get("critic_hidden"):
        networks["critic_hidden"] = "critic", (input_count, *critic_hidden, 1)
    for setting, (name, widths) in networks.items():
        weight_count = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))
        if weight_count > limit:
            raise InputError(
                f"{setting}: the {name} has {weight_count:,} weights on {task}; "
                f"the limit is {limit:,}"
            )
        activation_count = settings.rollout_size * sum(widths)
        if activation_count > MAX_BATCH_ACTIVATIONS:
            raise InputError(
                f"horizon: a batch passes {activation_count:,} values through the {name} "
                f"on {task}; the limit is {MAX_BATCH_ACTIVATIONS:,}"
            )

    wrapper_names = [call.name.rpartition(":")[2] for call in parse_task(task)[1:]]
    if settings.evaluation_interval and "NormalizeObservation" in wrapper_names:
        raise InputError(
            "evaluation_interval: new environments lack NormalizeObservation's statistics; "
            "remove that wrapper, since pgbench normalizes observations itself"
        )

    if source_directory := get_source_directory(settings):
        check_source_policy(source_directory, task, settings)

    distribution = get_distribution_name(settings)
    if space_spec.category_counts and distribution in BUILTIN_COMPONENTS["distribution"][1:]:
        raise InputError(f"distribution: {distribution} is for Box actions, which {task} lacks")
    if dict(get_plugins(settings)).keys() & POLICY_KINDS:
        build_network(get_policy_architecture(space_spec, settings))  # Validates the plug-in.
