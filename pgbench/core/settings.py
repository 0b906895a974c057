"""Groups of settings that several algorithms share, with their defaults and ranges.

An algorithm's settings class combines these groups. A default comes from the first base class that
has the setting.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pgbench.utils.validation import (
    Float,
    Fraction,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    StrictModel,
    to_list,
)
lazy from pgbench.environments.spaces import ActionHandling

MAX_BATCH_SIZE = 10_000_000
TYPICAL_EPISODE_LENGTH = 500
EpisodeCount = Annotated[PositiveInt, Field(le=10_000)]
LayerWidths = Annotated[
    tuple[Annotated[PositiveInt, Field(le=8192)], ...],
    BeforeValidator(to_list),
    Field(max_length=32),
]
SampleCount = Annotated[PositiveInt, Field(le=MAX_BATCH_SIZE)]
EpochCount = Annotated[PositiveInt, Field(le=10_000)]
ActorCount = Annotated[PositiveInt, Field(le=1024)]
LogStd = Annotated[Float, Field(ge=-20, le=20)]
Activation = Literal["tanh", "softplus", "relu"]
Initialization = Literal["unit-norm", "orthogonal"]
BUILTIN_COMPONENTS = {
    "distribution": ("gaussian", "state-dependent-gaussian", "tanh-gaussian", "beta"),
    "optimizer": ("adam", "adamw"),
}
"""The settings that name either a built-in component or a plug-in, with the built-in names."""


def _check_component_name(kind: str, name: str) -> str:
    if name not in BUILTIN_COMPONENTS[kind] and ":" not in name:
        choices = ", ".join(BUILTIN_COMPONENTS[kind])
        raise ValueError(f"should be {choices} or a class as module:Name, not {name!r:.80}")
    return name


DistributionName = Annotated[str, AfterValidator(partial(_check_component_name, "distribution"))]
OptimizerName = Annotated[str, AfterValidator(partial(_check_component_name, "optimizer"))]


@dataclass(frozen=True)
class AddedLater:
    """Marks a setting that older runs lack, as in `Annotated[bool, AddedLater(True)]`.

    The setting stays out of a run's key while it has `earlier_value`, the value that gives the
    behavior of those runs, so adding it retrains nothing.
    """

    earlier_value: object


class BatchOptions(NamedTuple):
    """How a rollout's rewards and advantages are processed for an update."""

    scale_rewards: bool = False
    bootstrap_time_limits: bool = True
    normalize_advantages: bool = False
    apply_statistics_first: bool = False


class Settings(StrictModel):
    """The settings of every algorithm."""

    horizon: SampleCount = 2048
    """Steps per actor between updates."""
    hidden: LayerWidths = (64, 64)
    """Widths of the hidden layers. [] is a linear map."""
    activation: Annotated[Activation, AddedLater("tanh")] = "tanh"
    """The nonlinearity of the hidden layers."""
    initialisation: Initialization = "unit-norm"
    """Gaussian weights scaled to norm 1 per unit, or orthogonal weights with gain √2."""
    normalise_observations: bool = True
    """Standardize observations by running statistics, and clip them."""
    observation_clip_range: Annotated[PositiveFloat, AddedLater(5.0)] = 5.0
    """Standardized observations are clipped to ± this."""
    freeze_observation_statistics: Annotated[bool, AddedLater(False)] = False
    """Keep the statistics of the first batch for the whole run."""
    clip_frozen_observations: Annotated[bool, AddedLater(False)] = False
    """Clip standardized observations even if the statistics are frozen."""
    min_observation_std: PositiveFloat = 1e-4
    """The smallest standard deviation that an observation is divided by."""
    rescale_actions: bool = True
    """Map the policy's −1 and 1 to a Box action's bounds."""
    clip_actions: bool = True
    """Clip Box actions to their bounds for the task. The update always sees the sample."""
    learn_log_std: Annotated[bool, AddedLater(True)] = True
    """Train the Gaussian policy's log standard deviation. If false, it keeps its initial value."""
    compile: bool | None = None
    """Compile acting and updating. By default, on budgets of 5,000 steps or more."""
    evaluation_interval: Annotated[PositiveInt | None, AddedLater(None)] = None
    """Evaluate the deterministic policy every this many steps, and at the start and the end."""
    evaluation_episodes: Annotated[ActorCount, AddedLater(10)] = 10
    """Episodes per evaluation, in as many parallel environments."""

    @property
    def action_handling(self) -> ActionHandling:
        return ActionHandling(self.rescale_actions, self.clip_actions)

    @property
    def actor_count(self) -> int:
        """The number of environments that the run collects from."""
        return 1

    @property
    def fixed_batch_size(self) -> int | None:
        """The samples per update, or None if a batch continues until its last episode ends."""
        return None

    @property
    def parallel_episode_count(self) -> int | None:
        """The episodes per update, if they are collected in parallel in place of `horizon`."""
        return None

    @property
    def samples_actions(self) -> bool:
        """Whether the policy is stochastic."""
        return True

    @property
    def rollout_size(self) -> int:
        """An estimate of the steps in one rollout, for planning."""
        if self.parallel_episode_count:
            return self.parallel_episode_count * TYPICAL_EPISODE_LENGTH
        return self.horizon * self.actor_count

    @property
    def steps_per_update(self) -> int:
        """An estimate of the environment steps per update, for planning."""
        return self.rollout_size

    def to_key(self) -> dict[str, Any]:
        """Return the values that identify a run, as JSON."""
        values, earlier_values = self.model_dump(mode="json"), self._get_earlier_values()
        return {
            name: value
            for name, value in values.items()
            if name not in earlier_values or value != earlier_values[name]
        }

    @classmethod
    def expand_key(cls, key: Mapping[str, Any]) -> dict[str, Any]:
        """Restore the values that `to_key` leaves out."""
        return cls._get_earlier_values() | dict(key)

    @classmethod
    def _get_earlier_values(cls) -> dict[str, object]:
        return {
            name: marker.earlier_value
            for name, field in cls.model_fields.items()
            for marker in field.metadata
            if isinstance(marker, AddedLater)
        }


class EpisodeSettings(Settings):
    """Batches of whole episodes."""

    episodes_per_update: Annotated[EpisodeCount | None, AddedLater(None)] = None
    """Collect this many episodes per update, in parallel environments, in place of `horizon`."""

    @property
    def parallel_episode_count(self) -> int | None:
        return self.episodes_per_update


class PolicyGradientSettings(Settings):
    """A stochastic policy, trained by gradients."""

    gamma: Fraction = 0.99
    """The discount factor γ."""
    distribution: Annotated[DistributionName, AddedLater("gaussian")] = "gaussian"
    """The distribution of Box actions, or a plug-in for any actions."""
    initial_log_std: LogStd = 0.0
    """The Gaussian policy's initial log standard deviation."""
    initial_probabilities: Annotated[tuple[PositiveFloat, ...], BeforeValidator(to_list)] = ()
    """The initial probabilities of a Discrete task's actions. [] is uniform."""
    initial_policy: Annotated[str | None, Field(min_length=1), AddedLater(None)] = None
    """The directory of a stored run, whose weights and observation statistics start this run."""

    @property
    def batch_options(self) -> BatchOptions:
        return BatchOptions()

    @property
    def shares_hidden_layers(self) -> bool:
        """Whether the critic reads the policy's hidden layers."""
        return False

    @property
    def critic_widths(self) -> tuple[int, ...] | None:
        """The widths of the critic's hidden layers, if they differ from the policy's."""
        return None

    @model_validator(mode="after")
    def _check_distribution(self) -> Self:
        name = self.distribution
        if name in ("tanh-gaussian", "beta") and not self.rescale_actions:
            raise ValueError(f"distribution {name} is from −1 to 1, so it needs rescale_actions")
        if name in ("state-dependent-gaussian", "beta") and not self.learn_log_std:
            raise ValueError(f"learn_log_std would have no effect with the distribution {name}")
        if name != "gaussian" and self.initial_probabilities:
            raise ValueError(f"initial_probabilities does not apply to the distribution {name}")
        return self

    @model_validator(mode="after")
    def _check_probabilities(self) -> Self:
        if not math.isclose(total := sum(self.initial_probabilities or [1]), 1, abs_tol=0.011):
            raise ValueError(f"initial_probabilities sum to {total:g}, not to 1")
        return self


class LearningRateSettings(PolicyGradientSettings):
    learning_rate: PositiveFloat = 3e-4
    """The learning rate α. In `trpo`, that of the critic."""


class AnnealingSettings(LearningRateSettings):
    anneal: bool = True
    """Lower `learning_rate` linearly to 0 over the budget."""

    def get_learning_rate(self, progress_remaining: float) -> float:
        return self.learning_rate * (progress_remaining if self.anneal else 1)


class AdamSettings(LearningRateSettings):
    adam_epsilon: PositiveFloat = 1e-5
    """Added to the denominator of Adam's step."""


class MinibatchSettings(AdamSettings):
    """Epochs of minibatch Adam: PPO's and RWR's whole update, and the others' critic update."""

    epochs: EpochCount = 5
    """Passes over the batch, K."""
    minibatch: SampleCount = 64
    """Samples per Adam step, M."""

    @model_validator(mode="after")
    def _check_minibatch_size(self) -> Self:
        if (batch_size := self.fixed_batch_size) and self.minibatch > batch_size:
            raise ValueError(f"minibatch {self.minibatch} is larger than the batch of {batch_size}")
        return self


class BaselineSettings(PolicyGradientSettings):
    """A critic that is fitted to the returns of whole episodes, at its own learning rate."""

    value_learning_rate: PositiveFloat = 5e-3
    """The critic's learning rate."""


class GaeSettings(PolicyGradientSettings):
    """Batches of a fixed size, with generalized advantage estimation."""

    actors: ActorCount = 1
    """Environments per run, N."""
    gae_lambda: Fraction = 0.95
    """GAE's λ."""
    bootstrap_time_limits: bool = True
    """At a time limit, bootstrap from V(s). If false, a time limit counts as termination."""
    scale_rewards: bool = True
    """Divide rewards by the running standard deviation of the discounted return."""
    standardise_advantages: bool = True
    """Give each batch's advantages mean 0 and standard deviation 1."""
    apply_statistics_first: Annotated[bool, AddedLater(False)] = False
    """Apply new observation statistics before the update even without `standardise_advantages`."""
    critic_hidden: Annotated[LayerWidths | None, AddedLater(None)] = None
    """Widths of the critic's hidden layers. By default, those of the policy."""

    @property
    def critic_widths(self) -> tuple[int, ...] | None:
        return self.critic_hidden

    @property
    def actor_count(self) -> int:
        return self.actors

    @property
    def fixed_batch_size(self) -> int:
        return self.horizon * self.actors

    @property
    def batch_options(self) -> BatchOptions:
        return BatchOptions(
            self.scale_rewards,
            self.bootstrap_time_limits,
            self.standardise_advantages,
            self.apply_statistics_first,
        )

    @model_validator(mode="after")
    def _check_batch_size(self) -> Self:
        if (batch_size := self.fixed_batch_size) > MAX_BATCH_SIZE:
            raise ValueError(f"horizon × actors is {batch_size:,}; the limit is {MAX_BATCH_SIZE:,}")
        if batch_size == 1 and self.standardise_advantages:
            raise ValueError("standardise_advantages turns a batch of 1 into 0, so nothing learns")
        return self


class ActorCriticSettings(GaeSettings, AnnealingSettings):
    """One loss for the policy and the critic."""

    value_coefficient: NonNegativeFloat = 1.0
    """The weight c₁ of the value loss."""
    entropy_coefficient: NonNegativeFloat = 0.0
    """The weight c₂ of the entropy bonus."""
    shared_network: bool = False
    """The policy and the critic share their hidden layers."""

    @property
    def shares_hidden_layers(self) -> bool:
        return self.shared_network

    @model_validator(mode="after")
    def _check_critic_widths(self) -> Self:
        if self.shared_network and self.critic_hidden is not None:
            raise ValueError("critic_hidden would have no effect with shared_network")
        return self


class EvolutionSettings(EpisodeSettings):
    """An evolution strategy over a policy's weights."""

    horizon: SampleCount = 1
    population: PositiveInt = Field(32, ge=2, le=10_000)
    """Candidates per update. Each is scored on the episodes that cover `horizon` steps."""
    search_std: PositiveFloat = 0.3
    """The initial standard deviation of each weight."""
    stochastic_policy: Annotated[bool, AddedLater(False)] = False
    """Sample actions. With `learn_log_std`, the log standard deviation is searched too."""
    initial_log_std: Annotated[LogStd, AddedLater(0.0)] = 0.0
    """The initial log standard deviation of a stochastic Gaussian policy."""

    @property
    def samples_actions(self) -> bool:
        return self.stochastic_policy

    @property
    def steps_per_update(self) -> int:
        if self.episodes_per_update:
            return self.rollout_size
        return self.population * max(self.horizon, 100)

    @model_validator(mode="after")
    def _check_episode_count(self) -> Self:
        if (self.episodes_per_update or 0) % self.population:
            raise ValueError(
                f"episodes_per_update {self.episodes_per_update} is not a multiple of the "
                f"population of {self.population}"
            )
        return self
