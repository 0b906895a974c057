"""The all-actions update θ ← θ + α·Σₐ q̂(S, a)·∇π(a|S) (Sutton and Barto, eq. 13.7)."""

lazy from torch import Tensor

from pgbench.algorithms.reinforce import ReinforceBaselineSettings, update_reinforce_with_baseline
from pgbench.core.advantages import AdvantageEstimate, Trajectories, compute_returns
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.settings import EpochCount, SampleCount
from pgbench.utils.validation import PositiveFloat
lazy from pgbench.core.batch import ObjectiveInput
lazy from pgbench.core.distributions import Categorical


class AllActionsSettings(ReinforceBaselineSettings):
    horizon: SampleCount = 1024
    epochs: EpochCount = 5
    learning_rate: PositiveFloat = 1e-3


def get_action_values(
    trajectories: Trajectories, settings: AllActionsSettings
) -> AdvantageEstimate:
    """Return q̂(sₜ, a) for every action a. The target of q̂(sₜ, aₜ) is Gₜ."""
    return AdvantageEstimate(trajectories.values, compute_returns(trajectories, settings.gamma))


def compute_expected_q(step: ObjectiveInput) -> Tensor:
    """Return E[Σₐ π(a|s)·Q(s, a)] (Sutton and Barto, eq. 13.7; TRPO, eq. 15)."""
    assert isinstance(step.new, Categorical)
    return (step.new.log_probs[:, 0].exp() * step.advantage).sum(1).mean()


ALGORITHMS = (
    PolicyGradient(
        name="all-actions",
        settings_class=AllActionsSettings,
        critic="action_value",
        advantage=get_action_values,
        objective=compute_expected_q,
        update=update_reinforce_with_baseline,
    ),
)
