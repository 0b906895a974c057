"""The variance of vine's policy gradient beside single path's, for as many Q samples."""

import math

import torch
from torch import Tensor

from pgbench.algorithms.vine import compute_self_normalized_surrogate, sample_vine_batch
from pgbench.core.agent import compute_objective_gradient
from pgbench.core.batch import Rollout
from pgbench.core.learner import PolicyGradientLearner
from pgbench.core.objectives import compute_surrogate
from pgbench.core.optimizers import select_rows
from pgbench.measurements import SAMPLERS, MeasurementError, Rows
from pgbench.measurements.session import open_session
from pgbench.runs.spec import RunSpec


def measure_run(run: RunSpec, repeats: int) -> Rows:
    """Return each sampler's total gradient variance over `repeats` batches of the final policy."""
    with open_session(run) as session:
        for _ in session.iterate_updates():
            pass
        session.learner.observation_normalizer.is_enabled = False
        gradients = [
            estimate_gradients(session.learner, session.collect_rollout()) for _ in range(repeats)
        ]
    variances = torch.stack(gradients).double().var(0).sum(-1).tolist()
    if not all(0 < variance < math.inf for variance in variances):
        raise MeasurementError(f"the gradients' variances were {variances}")
    return [
        {"label": label, "log10 variance": math.log10(variance)}
        for label, variance in zip(SAMPLERS, variances, strict=True)
    ]


def estimate_gradients(learner: PolicyGradientLearner, rollout: Rollout) -> Tensor:
    """Return one gradient estimate for each of `SAMPLERS`, all from the same trajectories."""
    agent, (vine_batch, _) = learner.agent, sample_vine_batch(learner, rollout)
    loss, weights = agent.make_policy_loss(), agent.policy_weights
    vine_gradient = compute_objective_gradient(loss, weights, vine_batch)
    if agent.objective is compute_self_normalized_surrogate:
        # It shrinks the gradient's mean by (K − 1) / K, which must not count as less variance.
        action_count = vine_batch.advantages.shape[1]
        vine_gradient *= action_count / (action_count - 1)

    full_batch, _ = learner.build_batch(rollout)
    if full_batch.size < (sample_count := vine_batch.advantages.numel()):
        raise MeasurementError("the horizon holds fewer Q samples than vine takes")
    batch = select_rows(full_batch, agent.generator.permutation(full_batch.size)[:sample_count])
    centered_batch = batch._replace(advantages=batch.advantages - batch.advantages.mean())
    loss = loss._replace(objective=compute_surrogate)
    path_gradients = [compute_objective_gradient(loss, weights, b) for b in (batch, centered_batch)]
    return torch.stack([*path_gradients, vine_gradient])
