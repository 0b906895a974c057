"""Exact undiscounted values of a tabular task, and the policy gradient theorem.

A policy is an array of (states, actions); its Jacobian has a last axis over the weights.
"""

import numpy as np

from pgbench.environments.lecture import TabularEnv
from pgbench.environments.spaces import Array


def _get_transitions(task: type[TabularEnv]) -> Array:
    """Return p(s′|s, a), which is 0 for all s′ at the end of an episode."""
    return np.array(task.TRANSITIONS)[..., None] == np.arange(len(task.TRANSITIONS))


def _compute_expected_visits(task: type[TabularEnv], policy: Array) -> Array:
    """Return (I − P)⁻¹: the expected visits to each state, from each state."""
    return np.linalg.inv(
        np.eye(len(policy)) - np.einsum("sa,sat->st", policy, _get_transitions(task))
    )


def compute_state_values(task: type[TabularEnv], policy: Array) -> Array:
    return _compute_expected_visits(task, policy) @ (policy * task.REWARDS).sum(1)


def compute_action_values(task: type[TabularEnv], policy: Array) -> Array:
    return task.REWARDS + _get_transitions(task) @ compute_state_values(task, policy)


def compute_performance(task: type[TabularEnv], policy: Array) -> float:
    """Return J, the mean value of the start states."""
    return float(compute_state_values(task, policy)[list(task.INITIAL_STATES)].mean())


def compute_policy_gradient(task: type[TabularEnv], policy: Array, jacobian: Array) -> Array:
    """Return ∇J = Σₛ η(s) Σₐ q(s, a)·∇π(a|s), where η(s) is visits per episode (S&B, eq. 13.5)."""
    visits = _compute_expected_visits(task, policy)[list(task.INITIAL_STATES)].mean(0)
    return np.einsum("s,sa,saw->w", visits, compute_action_values(task, policy), jacobian)
