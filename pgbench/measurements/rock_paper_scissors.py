"""The policy's path through rock-paper-scissors, beside the best deterministic policy."""

import numpy as np

from pgbench.measurements import Rows
from pgbench.measurements.deterministic import find_best_deterministic_policy
from pgbench.measurements.session import open_session
from pgbench.runs.spec import RunSpec

PATH_POINT_COUNT = 400


def measure_run(run: RunSpec, repeats: int) -> Rows:
    with open_session(run) as session:
        initial_policy = session.get_action_probabilities([[1]])
        path = np.concatenate(
            [
                initial_policy,
                *(session.get_action_probabilities([[1]]) for _ in session.iterate_updates()),
            ]
        )
    average = path.cumsum(0) / np.arange(1, len(path) + 1)[:, None]
    indices = np.unique(np.linspace(0, len(path) - 1, PATH_POINT_COUNT).round().astype(int))
    learned_row = {
        "updates": indices.tolist(),
        "path": path[indices].round(3).tolist(),
        "average": average[indices].round(3).tolist(),
        "distance from uniform": float(np.abs(average[-1] - 1 / 3).max()),
    }
    return [learned_row, find_best_deterministic_policy(run.task, [(0,)], run.seed, repeats)]
