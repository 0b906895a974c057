"""The PPO paper's Figure 2: the objectives along the line through the first update."""

import numpy as np

from pgbench.algorithms.ppo import compute_clipped_surrogate
from pgbench.core.objectives import compute_surrogate
from pgbench.measurements import Rows
from pgbench.measurements.session import open_session
from pgbench.runs.spec import RunSpec

MAX_FACTOR = 2.0


def measure_run(run: RunSpec, repeats: int) -> Rows:
    """Evaluate the objectives at θ_old + factor·(θ − θ_old), `repeats` times on each side of 1."""
    with open_session(run) as session:
        learner = session.learner
        batch, _ = learner.build_batch(session.collect_rollout())
    agent, old_weights = learner.agent, learner.weights.clone()
    learner.algorithm.update(agent, batch, run.settings)
    direction, epsilon = agent.weights - old_weights, agent.coefficients["epsilon"]

    rows: Rows = []
    for factor in np.linspace(0, MAX_FACTOR, 2 * repeats + 1).tolist():
        step = batch.compare(agent.network(old_weights + factor * direction, batch.observations)[0])
        values = {
            "kl": step.kl,
            "surrogate": compute_surrogate(step),
            "clipped_ratio": (step.ratio.clamp(1 - epsilon, 1 + epsilon) * step.advantage).mean(),
            "clipped": compute_clipped_surrogate(step, epsilon),
        }
        rows.append({"factor": factor} | {name: float(value) for name, value in values.items()})
    claim_measures = {
        "KL at the update": rows[repeats]["kl"],
        "peak position": max(rows, key=lambda row: row["clipped"])["factor"],
        "excess over E[rA]": max(row["clipped"] - row["surrogate"] for row in rows),
    }
    return [*rows, claim_measures]
