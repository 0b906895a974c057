"""Detection of unstable simulations, which MuJoCo resets silently while counting a warning."""

import logging

import mujoco
import numpy as np

from pgbench.environments.base import Env
from pgbench.environments.spaces import Array
from pgbench.errors import DivergenceError


def detect_instability(warning_counts: Array) -> DivergenceError | None:
    """Return an error if any of `warning_counts`, indexed by `mjtWarning`, is not zero."""
    if not np.count_nonzero(warning_counts):
        return None
    warning = mujoco.mjtWarning(int(warning_counts.argmax())).name
    return DivergenceError(f"the simulation became unstable ({warning})")


def detect_env_instability(env: Env) -> DivergenceError | None:
    """Apply `detect_instability` to `env`, if it is a MuJoCo environment."""
    data = getattr(env.unwrapped, "data", None)
    return detect_instability(data.warning.number) if isinstance(data, mujoco.MjData) else None


def _log_warning(message: str) -> None:
    if "settotalmass" not in message:  # This notice concerns Gymnasium's HalfCheetah model.
        logging.getLogger("mujoco").warning(message)


# By default, MuJoCo writes MUJOCO_LOG.TXT in the working directory.
mujoco.set_mju_user_warning(_log_warning)
