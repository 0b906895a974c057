"""Vanilla policy gradient with an adaptive learning rate, a baseline of PPO's Figure 3."""

lazy import torch

from pgbench.algorithms.reinforce import take_policy_gradient_step
from pgbench.core.advantages import compute_baseline_advantages
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_log_likelihood_objective
from pgbench.core.settings import BaselineSettings, BatchOptions, MinibatchSettings, SampleCount
from pgbench.utils.validation import PositiveFloat
lazy from pgbench.core.agent import Agent, Metrics, fit_values
lazy from pgbench.core.batch import Batch

MIN_LEARNING_RATE, MAX_LEARNING_RATE = 1e-8, 1.0


class VpgAdaptiveSettings(MinibatchSettings, BaselineSettings):
    horizon: SampleCount = 2500
    learning_rate: PositiveFloat = 1e-3
    target_kl: PositiveFloat = 2e-3
    """The mean KL per update that the learning rate is adapted to reach."""

    @property
    def batch_options(self) -> BatchOptions:
        return BatchOptions(normalize_advantages=True)


def adapt_learning_rate(learning_rate: float, kl: float, target_kl: float) -> float:
    """Divide α by 1.5 if `kl` > 2·`target_kl`, and multiply it by 1.5 if `kl` < `target_kl` / 2."""
    if kl > 2 * target_kl:
        learning_rate /= 1.5
    elif kl < target_kl / 2:
        learning_rate *= 1.5
    return min(max(learning_rate, MIN_LEARNING_RATE), MAX_LEARNING_RATE)


def update_vpg_adaptive(agent: Agent, batch: Batch, settings: VpgAdaptiveSettings) -> Metrics:
    """Take one policy-gradient step, fit the critic, and adapt the learning rate to the KL."""
    stored_rate = agent.kept(
        "rate", lambda: torch.tensor(settings.learning_rate, dtype=torch.float64)
    )
    learning_rate = float(stored_rate)
    take_policy_gradient_step(agent, batch, settings, learning_rate)
    fit_values(agent, batch, settings, settings.value_learning_rate)
    kl = batch.compare(agent.predict(batch.observations)[0]).kl
    stored_rate.fill_(adapt_learning_rate(learning_rate, float(kl), settings.target_kl))
    return {"learning_rate": learning_rate}


ALGORITHMS = (
    PolicyGradient(
        name="vpg-adaptive",
        settings_class=VpgAdaptiveSettings,
        critic="state_value",
        advantage=compute_baseline_advantages,
        objective=compute_log_likelihood_objective,
        update=update_vpg_adaptive,
    ),
)
