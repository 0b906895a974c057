"""The default PPO of two libraries, as settings of `ppo`. See docs/baselines.md."""

import dataclasses

from pgbench.algorithms.ppo import PPO, PpoClipSettings
from pgbench.core.settings import Initialization, LogStd
from pgbench.utils.validation import NonNegativeFloat, PositiveFloat


class LibrarySettings(PpoClipSettings):
    """The defaults that both libraries share, and in which they differ from `ppo`."""

    initialisation: Initialization = "orthogonal"
    initial_log_std: LogStd = 0.0
    rescale_actions: bool = False
    standardise_advantages: bool = False
    normalize_minibatch_advantages: bool = True
    max_gradient_norm: PositiveFloat | None = 0.5


class CleanRlSettings(LibrarySettings):
    """CleanRL's ppo_continuous_action.py."""

    observation_clip_range: PositiveFloat = 10.0
    bootstrap_time_limits: bool = False
    value_clip_range: PositiveFloat | None = 0.2
    value_coefficient: NonNegativeFloat = 0.25
    """CleanRL's `vf_coef` of 0.5 multiplies half the squared error."""


class StableBaselinesSettings(LibrarySettings):
    """Stable-Baselines3's `PPO("MlpPolicy", task)`, without `VecNormalize`."""

    normalise_observations: bool = False
    scale_rewards: bool = False
    anneal: bool = False
    value_coefficient: NonNegativeFloat = 0.5


ALGORITHMS = (
    dataclasses.replace(PPO, name="ppo-cleanrl", settings_class=CleanRlSettings),
    dataclasses.replace(PPO, name="ppo-sb3", settings_class=StableBaselinesSettings),
)
