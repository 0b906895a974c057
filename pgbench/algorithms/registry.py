"""The one registry of algorithms. To add one, write its module and list it here."""

import importlib

from pgbench.core.algorithm import Algorithm
from pgbench.errors import make_unknown_name_error
from pgbench.utils.scope import refuse_unsupported_feature

MODULE_NAMES = (
    "reinforce",
    "trpo",
    "ppo",
    "ppo_libraries",
    "all_actions",
    "stepwise",
    "vine",
    "trpo_variants",
    "rwr",
    "a2c",
    "vpg_adaptive",
    "evolution",
)
"""Each module lists its entries in `ALGORITHMS`, and imports torch lazily, for planning's sake."""

MODULE_BY_ALGORITHM = {
    algorithm.name: module
    for name in MODULE_NAMES
    for module in [importlib.import_module(f"{__package__}.{name}")]
    for algorithm in module.ALGORITHMS
}
ALGORITHMS: dict[str, Algorithm] = {
    algorithm.name: algorithm
    for module in MODULE_BY_ALGORITHM.values()
    for algorithm in module.ALGORITHMS
}


def normalize_algorithm_name(name: str) -> str:
    """Return the registered spelling of `name`, which may be in any letter case."""
    if name.lower() not in ALGORITHMS:
        refuse_unsupported_feature(name)
        raise make_unknown_name_error("algorithm", name, ALGORITHMS)
    return name.lower()
