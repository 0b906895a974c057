"""The learned policy in each cell of the deadly grid world, beside the best deterministic one."""

from pgbench.environments.lecture import DeadlyGrid
from pgbench.measurements import Rows
from pgbench.measurements.deterministic import find_best_deterministic_policy
from pgbench.measurements.session import open_session
from pgbench.runs.spec import RunSpec

ALIASED_CELL, EAST = 1, DeadlyGrid.ACTIONS.index("east")


def measure_run(run: RunSpec, repeats: int) -> Rows:
    with open_session(run) as session:
        for _ in session.iterate_updates():
            pass
        policy = session.get_action_probabilities(DeadlyGrid.OBSERVATIONS)
    learned_row = {
        "policy": policy.round(3).tolist(),
        "P(east) in grey cells": policy[ALIASED_CELL, EAST],
    }
    return [
        learned_row,
        find_best_deterministic_policy(run.task, DeadlyGrid.OBSERVATIONS, run.seed, repeats),
    ]
