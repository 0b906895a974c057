"""The error for an environment id that is not registered."""

import difflib
import importlib.util
import re

import gymnasium

from pgbench.errors import InputError

PROVIDERS = (
    (
        r"ALE/|\w+(NoFrameskip|Deterministic)-v|(Pong|Breakout|SpaceInvaders|Seaquest|Qbert|Enduro"
        r"|BeamRider|MsPacman|Asteroids|Freeway|Boxing|MontezumaRevenge)(-ram)?(-v|$)",
        "ale-py",
        "ale_py",
    ),
    (r"MiniGrid-|BabyAI-", "minigrid", "minigrid"),
    (r"MiniWorld-", "miniworld", "miniworld"),
    (
        r"Fetch[A-Z]|Hand(Reach|Manipulate)|AdroitHand|(Point|Ant)Maze_|FrankaKitchen",
        "gymnasium-robotics",
        "gymnasium_robotics",
    ),
    (r"dm_control/", "shimmy[dm-control]", "shimmy"),
    (r"bsuite/", "shimmy[bsuite]", "shimmy"),
    (
        r"(highway|highway-fast|merge|roundabout|parking|intersection|racetrack)-v",
        "highway-env",
        "highway_env",
    ),
    (r"Panda[A-Z]", "panda-gym", "panda_gym"),
    (r"\w+BulletEnv-v", "pybullet-envs-gymnasium", "pybullet_envs_gymnasium"),
    (r"Meta-World/", "metaworld", "metaworld"),
    (r"PyFlyt/", "PyFlyt", "PyFlyt.gym_envs"),
)
"""A pattern of ids, the package that provides them, and the module that registers them."""
MIN_SIMILARITY = 0.8


def make_unknown_id_error(env_id: str) -> InputError:
    """Return an error that names the package of `env_id`, or a registered id that resembles it."""
    message = f"unknown name {env_id!r}"
    for pattern, package, module in PROVIDERS:
        if re.match(pattern, env_id) and not _is_registered_by(pattern):
            remedy = f"write the task as '{module}:{env_id}'"
            if not importlib.util.find_spec(module.partition(".")[0]):
                remedy = f"it is not installed, so run pip install '{package}' and {remedy}"
            return InputError(f"{message}, which belongs to the package {package}; {remedy}")
    if nearest := _find_similar_id(env_id):
        return InputError(f"{message}; the nearest is {nearest!r}")
    return InputError(
        f"{message}; install the package that registers it, and write the task as 'MODULE:{env_id}'"
    )


def _is_registered_by(pattern: str) -> bool:
    return any(re.match(pattern, env_id) for env_id in gymnasium.registry)


def _find_similar_id(env_id: str) -> str | None:
    """Return the latest version of the id whose name, in the same namespace, is most similar."""
    namespace, _, name = re.sub(r"-v\d+$", "", env_id.lower()).rpartition("/")
    latest_ids = {
        spec.name.lower(): spec.id
        for spec in sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
        if (spec.namespace or "").lower() == namespace
        or (not namespace and spec.namespace == "pgbench")
    }
    matches = difflib.get_close_matches(name, latest_ids, n=1, cutoff=MIN_SIMILARITY)
    return latest_ids[matches[0]] if matches else None
