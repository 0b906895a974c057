"""Proximal Policy Optimization (Schulman et al. 2017, arXiv 1707.06347), algorithm 1:

for iteration = 1, 2, …
    run π_old for T steps in each of N environments        settings.horizon, settings.actors
    compute the advantage estimates A₁, …, A_T             compute_gae
    optimize the objective L for K epochs, in minibatches  update_ppo

ppo_options.py has what later implementations add, such as gradient clipping. It is off by default.
"""

from dataclasses import replace

lazy import torch
lazy from torch import Tensor

from pgbench.algorithms import ppo_options
from pgbench.core.advantages import compute_gae
from pgbench.core.algorithm import PolicyGradient
from pgbench.core.objectives import compute_surrogate
from pgbench.core.settings import EpochCount, LogStd
from pgbench.utils.validation import PositiveFloat
lazy from pgbench.core.agent import Agent, Metrics
lazy from pgbench.core.batch import Batch, ObjectiveInput
lazy from pgbench.core.optimizers import shuffle_minibatches

MIN_BETA, MAX_BETA = 1e-8, 1e8


class PpoSettings(ppo_options.PpoOptions):
    """T = 2048, K = 10, M = 64, α = 3·10⁻⁴, γ = 0.99 and λ = 0.95, as in the paper's Table 3."""

    initial_log_std: LogStd = -1.0
    epochs: EpochCount = 10


class PpoClipSettings(PpoSettings):
    epsilon: PositiveFloat = 0.2
    """The clip range ε."""


class PpoKlSettings(PpoSettings):
    beta: PositiveFloat = 1.0
    """The KL coefficient β, or its initial value if it is adapted."""


class PpoAdaptiveKlSettings(PpoKlSettings):
    target_kl: PositiveFloat = 0.01
    """d_targ: the mean KL per update that β is adapted to reach."""


def compute_clipped_surrogate(step: ObjectiveInput, epsilon: Tensor) -> Tensor:
    """Return E[min(r·A, clip(r, 1−ε, 1+ε)·A)], where r = π(a|s) / π_old(a|s) (eq. 7)."""
    ratio = step.ratio
    clipped_ratio = ratio.clamp(1 - epsilon, 1 + epsilon)
    return torch.minimum(ratio * step.advantage, clipped_ratio * step.advantage).mean()


def compute_kl_penalized_surrogate(step: ObjectiveInput, beta: Tensor) -> Tensor:
    """Return E[r·A − β·KL(π_old ‖ π)] (eq. 8)."""
    return compute_surrogate(step) - beta * step.kl


def update_ppo(agent: Agent, batch: Batch, settings: PpoSettings) -> Metrics:
    """Run `settings.epochs` epochs of minibatch Adam on −(L − c₁·L^VF + c₂·S) (eq. 9)."""
    learning_rate = settings.get_learning_rate(agent.remaining)
    loss = ppo_options.make_minibatch_loss(agent, settings)
    train_step = ppo_options.make_train_step(agent, loss, settings, learning_rate)
    for epoch_batch in ppo_options.iterate_epochs(agent, batch, settings):
        for indices in shuffle_minibatches(batch.size, settings.minibatch, agent.generator):
            train_step(indices, epoch_batch)
    return {"learning_rate": learning_rate}


def adapt_kl_coefficient(beta: float, kl: float, target_kl: float) -> float:
    """Halve β if `kl` < `target_kl` / 1.5, and double it if `kl` > 1.5·`target_kl` (section 4)."""
    if kl < target_kl / 1.5:
        beta /= 2
    elif kl > target_kl * 1.5:
        beta *= 2
    # The paper has no bounds. Without them, β can reach 0 or infinity and never recover.
    return min(max(beta, MIN_BETA), MAX_BETA)


def get_next_coefficients(metrics: Metrics, settings: PpoAdaptiveKlSettings) -> dict[str, float]:
    """Return β for the next update, from the β and the mean KL of this one."""
    return {"beta": adapt_kl_coefficient(metrics["beta"], metrics["kl"], settings.target_kl)}


PPO = PolicyGradient(
    name="ppo",
    settings_class=PpoClipSettings,
    critic="state_value",
    advantage=compute_gae,
    objective=compute_clipped_surrogate,
    update=update_ppo,
    plugin_kinds=(*PolicyGradient.plugin_kinds, "loss", "optimizer"),
)
ALGORITHMS = (
    PPO,
    replace(PPO, name="ppo-noclip", settings_class=PpoSettings, objective=compute_surrogate),
    replace(
        PPO, name="ppo-kl", settings_class=PpoKlSettings, objective=compute_kl_penalized_surrogate
    ),
    replace(
        PPO,
        name="ppo-adaptive-kl",
        settings_class=PpoAdaptiveKlSettings,
        objective=compute_kl_penalized_surrogate,
        adapt_coefficients=get_next_coefficients,
        adapted_coefficient_names=("beta",),
    ),
)
