"""A run: one algorithm with its settings, on one task, from one seed."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from pgbench.algorithms.registry import ALGORITHMS
from pgbench.core.settings import Settings
from pgbench.errors import InputError
from pgbench.plugins.hashing import hash_plugins, hash_task
from pgbench.plugins.signatures import get_plugins
from pgbench.runs.identity import get_code_hash, get_toolkit_hashes
from pgbench.runs.initial_policy import get_source_directory, hash_source_policy
from pgbench.runs.records import RunKey
from pgbench.runs.settings import resolve_settings
from pgbench.utils.hashing import compute_digest
from pgbench.utils.validation import PositiveInt, StrictModel, to_list

MAX_SEEDS = 10_000
MAX_RUNS = 100_000
MIN_COMPILED_STEPS = 5_000
UNITS = ("steps", "episodes", "updates")
BudgetAmount = Annotated[PositiveInt, Field(le=10**12)]


class Budget(NamedTuple):
    unit: str
    amount: int


class BudgetKeys(StrictModel):
    """A budget as users write it: one of these keys."""

    steps: BudgetAmount | None = None
    episodes: BudgetAmount | None = None
    updates: BudgetAmount | None = None

    @property
    def budget(self) -> Budget:
        budgets = [Budget(unit, getattr(self, unit)) for unit in UNITS if getattr(self, unit)]
        if len(budgets) != 1:
            raise InputError("give exactly one of steps, episodes and updates")
        return budgets[0]


@dataclass(frozen=True)
class RunSpec:
    algorithm: str
    task: str
    seed: int
    budget: Budget
    settings: Settings

    @property
    def key(self) -> RunKey:
        return {
            "algorithm": self.algorithm,
            "task": self.task,
            "seed": self.seed,
            "budget": {"unit": self.budget.unit, "amount": self.budget.amount},
            "settings": self.settings.to_key(),
        }

    @classmethod
    def from_key(cls, key: Mapping[str, Any]) -> RunSpec:
        algorithm, budget = key["algorithm"], Budget(**key["budget"])
        values = ALGORITHMS[algorithm].settings_class.expand_key(key["settings"])
        return cls(algorithm, key["task"], key["seed"], budget, resolve_settings(algorithm, values))

    @functools.cached_property
    def identity(self) -> str:
        """A hash that is equal for two runs only if one can be used in place of the other."""
        return compute_digest(self.key, self.code_hashes)

    @property
    def revision(self) -> int:
        return ALGORITHMS[self.algorithm].revision

    @property
    def code_hashes(self) -> dict[str, str]:
        """Hashes of the algorithm, task, plug-ins and initial policy, by their manifest keys."""
        hashes = {"code": get_code_hash(self.algorithm), "task_code": hash_task(self.task)}
        if plugins := get_plugins(self.settings):
            hashes["parts_code"] = hash_plugins(plugins, self._get_string_settings())
            hashes |= get_toolkit_hashes()
        if source_directory := get_source_directory(self.settings):
            hashes["initial_policy_hash"] = hash_source_policy(source_directory)
        return hashes

    def _get_string_settings(self) -> tuple[str, ...]:
        """Return the strings among the settings' values, any of which may name a file."""
        values = (v if isinstance(v, tuple) else [v] for v in vars(self.settings).values())
        return tuple(item for items in values for item in items if isinstance(item, str))

    @property
    def expected_steps(self) -> int:
        """Exact for a budget in steps, and an estimate for the others."""
        steps_per_unit = {"steps": 1, "episodes": 100, "updates": self.settings.steps_per_update}
        return self.budget.amount * steps_per_unit[self.budget.unit]

    @property
    def should_compile(self) -> bool:
        setting = self.settings.compile
        return self.expected_steps >= MIN_COMPILED_STEPS if setting is None else setting

    def __str__(self) -> str:
        return f"{self.algorithm} on {self.task}, seed {self.seed}"


def parse_seeds(value: object) -> list[int]:
    """Parse 3, 0-4 (inclusive), 0,2,7 or a list of those."""
    seeds: list[int] = []
    for item in to_list(value):
        match = re.fullmatch(r"(\d{1,18})(?:\s*-\s*(\d{1,18}))?", str(item))
        seed_range = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not seed_range:
            raise InputError(f"{item!r:.80} is not a seed or a rising range; write 3, 0-4 or 0,2,7")
        if len(seeds) + len(seed_range) > MAX_SEEDS:
            raise InputError(f"that is more than the limit of {MAX_SEEDS:,} seeds")
        seeds += seed_range
    require_distinct("seed", seeds)
    return seeds


def require_distinct(kind: str, values: list[Any]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise InputError(f"{kind} {value!r} is given twice")
