"""The returns of the untrained policy, which are the 0 of normalized scores."""

import dataclasses

from pgbench.measurements import MeasurementError, Rows
from pgbench.measurements.session import open_session
from pgbench.runs.spec import RunSpec
from pgbench.training.rollout_buffer import MAX_EPISODE_LENGTH


def measure_run(run: RunSpec, repeats: int) -> Rows:
    """Return the first `repeats` returns of the initial policy, with the run's action handling."""
    if run.settings.actor_count > 1:
        # With several actors, the first episodes to end would be the short ones.
        run = dataclasses.replace(run, settings=run.settings.model_copy(update={"actors": 1}))
    with open_session(run) as session:
        metrics = session.trainer.metrics
        while metrics.spent["episodes"] < repeats:
            session.collect_rollout()
            if metrics.open_lengths[0] > MAX_EPISODE_LENGTH:
                raise MeasurementError(f"an episode ran for over {MAX_EPISODE_LENGTH:,} steps")
    return [{"returns": metrics.episodes["episode_return"][:repeats].tolist()}]
