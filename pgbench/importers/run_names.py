"""The seeds and methods that the names of files, directories and columns indicate."""

import itertools
import re
from collections.abc import Sequence

from pgbench.importers.headings import HYPERPARAMETER_PATTERN

SEED_PATTERN = r"(?i)seed\W?_?(\d+)"
LAST_NUMBER_PATTERN = r"(?<!-v)(?<!\d)(\d+)\D*$"
CLEANRL_NAME_PATTERN = r"(?P<task>.+?)__(?P<method>.+)__(?P<seed>\d{1,18})__\d+"
ENUMERATOR_PATTERN = (
    "(run|seed|trial|rep)?([a-z]?|another|one|two|three|four|five|"
    "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth)"
)
ALGORITHM_PATTERN = (
    "(?<![a-z])(a2c|a3c|acer|acktr|appo|ars|c51|cem|cma|d?dqn|ddpg|impala|npg|ppg|ppo|qrdqn|"
    "rainbow|reinforce|rpo|sac|td3|tqc|trpo|vpg)(?![a-z])"
)


def assign_seeds(logged_seeds: Sequence[int | None], run_names: Sequence[str]) -> list[int]:
    """Return each run's seed: the logged one, the one in its name, or the lowest unused number."""
    seeds = [
        _find_number(SEED_PATTERN, name) if seed is None else seed
        for seed, name in zip(logged_seeds, run_names, strict=True)
    ]
    last_numbers = [_find_number(LAST_NUMBER_PATTERN, name) for name in run_names]
    if set(seeds) == {None} and len(set(last_numbers)) == len(last_numbers):
        seeds = last_numbers
    used_seeds = set(seeds)
    unused_seeds = (number for number in itertools.count() if number not in used_seeds)
    return [next(unused_seeds) if seed is None else seed for seed in seeds]


def get_name_stem(name: str) -> str:
    """Return the letters that the seeds of one method share: `ppo` for `ppo_1` or `ppo_seed2_x`.

    A name that only enumerates, such as `b` or `second`, has an empty stem.
    """
    prefix = re.split(SEED_PATTERN, name)[0].lower()
    prefix = re.sub(r"(?<![a-z\d])(?=[a-f]*\d)[a-f\d]{5,}(?![a-z\d])", "", prefix)  # A hash.
    stem = re.sub(r"[\W\d_]", "", prefix)
    is_enumerator = not re.search(r"\d", name) and re.fullmatch(ENUMERATOR_PATTERN, stem)
    return "" if is_enumerator else stem


def parse_name_settings(name: str) -> dict[str, str]:
    """Return the algorithms and hyperparameters in a name such as `ppo_lr0.01_seed2`."""
    name = re.sub(SEED_PATTERN, "", name).lower()
    number = r"\d+(?:\.\d+)?(?:e-?\d+)?"
    settings = dict(re.findall(rf"(?<![a-z])({HYPERPARAMETER_PATTERN})=?({number})", name))
    settings |= re.findall(r"(?<![a-z])([a-z]+)[=_-]?(\d\.\d+|\de-\d+)(?![.\d])", name)
    settings |= re.findall(rf"(?<![a-z])(?!(?:run|trial|id)=)([a-z]+)=({number}|[a-z]+)", name)
    if algorithms := re.findall(ALGORITHM_PATTERN, name):
        settings["algorithm"] = " ".join(sorted(set(algorithms)))
    return settings


def _find_number(pattern: str, name: str) -> int | None:
    matches = re.findall(pattern, name)
    return int(matches[-1]) if matches and len(matches[-1]) <= 18 else None
