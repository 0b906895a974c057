"""The types that plug-ins receive, and functions to build them from. See docs/own-ideas.md."""

from pgbench.algorithms.ppo import compute_clipped_surrogate, update_ppo
from pgbench.algorithms.trpo import take_trust_region_step, update_trpo
from pgbench.core.advantages import Trajectories, discounted_sums, td_errors
from pgbench.core.agent import Agent, fit_values, policy_gradient
from pgbench.core.batch import Batch, LossInput, ObjectiveInput
from pgbench.core.distributions import Categorical, Gaussian
from pgbench.core.objectives import compute_surrogate
from pgbench.core.optimizers import compute_gradient

__all__ = [
    "Agent",
    "Batch",
    "Categorical",
    "Gaussian",
    "LossInput",
    "ObjectiveInput",
    "Trajectories",
    "compute_clipped_surrogate",
    "compute_gradient",
    "compute_surrogate",
    "discounted_sums",
    "fit_values",
    "policy_gradient",
    "take_trust_region_step",
    "td_errors",
    "update_ppo",
    "update_trpo",
]
