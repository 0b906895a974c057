"""What CSV headings, TensorBoard tags and hyperparameter names mean.

The names below are normalized: lowercase, and letters only.
"""

import math
import re
from typing import NamedTuple

from pgbench.errors import InputError
from pgbench.importers.logged_run import RowKind

SEED_NAMES = ("seed", "seeds", "randomseed")
STEP_NAMES = ("step", "steps", "timestep", "timesteps", "totaltimesteps", "globalstep", "envsteps")
FALLBACK_STEP_NAMES = (
    *("timetotaltimesteps", "misctotaltimesteps", "totalenvinteracts", "envstep", "totalsteps"),
    *("numenvstepssampledlifetime", "timestepstotal", "numenvstepssampled", "numtimesteps"),
    *("environmentsteps", "totalenvsteps"),
)
"""In order of preference, for a table with none of STEP_NAMES."""
RETURN_NAMES = (
    *("return", "returns", "episodereturn", "episodicreturn", "chartsepisodicreturn"),
    *("reward", "episodereward", "meanreturn", "meanreward"),
)
LENGTH_NAMES = ("length", "episodelength", "episodiclength", "chartsepisodiclength")
EPISODE_NAMES = ("episode", "episodes", "ep", "episodenumber", "episodenum", "episodeindex")
METHOD_NAMES = ("method", "algorithm", "algo", "label", "agent")
TASK_NAMES = (
    *("task", "env", "envid", "environment", "gymid", "envname", "taskname", "taskid"),
    *("environmentname", "environmentid", "gymenv", "game"),
)
RUN_NAMES = ("run", "runid", "runname", "trial")
BUDGET_NAMES = ("totaltimesteps", "totalsteps", "numiterations", "numupdates")
HYPERPARAMETER_PATTERN = (
    r"lr|learning_?rate|gamma|(?:gae_?)?lambda|clip(?:_?range|_?coef)?|eps(?:ilon)?|alpha|beta|tau"
    r"|ent(?:ropy)?_?coef|batch(?:_?size)?|bs|hidden(?:_?size)?|layers|horizon"
)

_TRAINING, _EVALUATION = RowKind.TRAINING_MEANS, RowKind.EVALUATIONS


class Metric(NamedTuple):
    """The kind of a return column's rows, and the names of the matching length column."""

    row_kind: RowKind
    length_names: tuple[str, ...] = ()


PLAIN_METRIC = Metric(RowKind.RETURNS, LENGTH_NAMES)
TOOL_METRICS = {
    "chartsepisodereward": PLAIN_METRIC,  # Early CleanRL
    "rollouteprewmean": Metric(_TRAINING, ("rollouteplenmean",)),  # Stable-Baselines3
    "eprewmean": Metric(_TRAINING, ("eplenmean",)),  # OpenAI Baselines
    "averageepret": Metric(_TRAINING, ("eplen",)),  # Spinning Up
    "envrunnersepisodereturnmean": Metric(_TRAINING, ("envrunnersepisodelenmean",)),  # RLlib
    "episoderewardmean": Metric(_TRAINING, ("episodelenmean",)),
    "episodereturnmean": Metric(_TRAINING, ("episodelenmean",)),
    "envrunnersepisoderewardmean": Metric(_TRAINING, ("envrunnersepisodelenmean",)),
    "trainreward": Metric(_TRAINING, ("trainlength",)),  # Tianshou
    "trainrew": Metric(_TRAINING, ("trainlen",)),
    "evalmeanreward": Metric(_EVALUATION, ("evalmeaneplength",)),  # Stable-Baselines3
    "averagetestepret": Metric(_EVALUATION, ("testeplen",)),  # Spinning Up
    "testreward": Metric(_EVALUATION, ("testlength",)),  # Tianshou
    "testrew": Metric(_EVALUATION, ("testlen",)),
    "rew": Metric(_EVALUATION),
}
"""In order of preference: training returns first, because pgbench scores its runs on those."""

_UNIT_WORDS = {
    **dict.fromkeys(("k", "thousand", "thousands"), 1e3),
    **dict.fromkeys(("m", "mio", "million", "millions"), 1e6),
    **dict.fromkeys(("b", "billion", "billions"), 1e9),
}


def normalize_heading(heading: str) -> str:
    """Return the lowercase letters of `heading`, without "(mean)" or Ray Tune's tag prefix."""
    return re.sub(r"^ray/tune/|\((mean|average)\)|[^a-z]", "", heading.lower())


def split_words(text: str) -> list[str]:
    """Return the lowercase words of `text`, which may be in snake case or camel case."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())


def get_metric(heading: str) -> Metric:
    return TOOL_METRICS.get(normalize_heading(heading), PLAIN_METRIC)


def find_return_headings(headings: list[str]) -> list[str]:
    """Return the `headings` that best name a return. More than one result is an ambiguity."""
    names = {
        heading: normalize_heading(heading)
        for heading in headings
        if not re.search(r"[×*/^%]\s*\d|%", heading)  # Scaled values are not returns.
    }
    for candidates in (RETURN_NAMES, *((name,) for name in TOOL_METRICS)):
        if matches := [heading for heading in headings if names.get(heading) in candidates]:
            return matches
    return []


def parse_step_unit(heading: str) -> float | None:
    """Return the factor in a heading such as `Steps (×1000)` or `steps_k`, or None if it has none.

    Raise InputError if the heading contains a number that is not a power of ten.
    """
    text = re.sub(r"(?<=\d)[,.' ](?=\d{3})", "", heading.lower())
    text = re.sub(r"10(?:\^|\*\*)(\d)", r"1e\1", text).replace("10³", "1e3").replace("10⁶", "1e6")
    words = split_words(re.sub(r"(?i)^([km])(?=steps)", r"\1 ", heading))
    factors = [_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS]
    for number in re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", text):
        if not re.fullmatch(r"10*(e\+?\d{1,2})?", number):
            raise InputError(f"the unit in the heading {heading!r} is not a power of ten")
        factors.append(float(number))
    factor = math.prod(factors)
    return None if factor == 1 else factor


def is_counter_heading(heading: str) -> bool:
    """Return whether `heading` names a count of something other than environment steps."""
    return bool(re.search("epoch|iter|update|episode|generation", normalize_heading(heading)))


def is_measurement_heading(heading: str) -> bool:
    """Return whether `heading` names an outcome of training, which cannot identify a method."""
    outcomes = {
        *("return", "returns", "ret", "reward", "rewards", "rew", "score", "length", "len"),
        *("success", "solved", "done", "terminated", "truncated", "std", "min", "max", "mean"),
        *("fps", "sps", "time", "timestamp", "elapsed", "duration", "seconds"),
    }
    qualifiers = {"episode", "episodic", "ep", "eval", "test", "train", "rollout", "wall", "is"}
    words = set(split_words(heading))
    return bool(words & outcomes and words <= outcomes | qualifiers) or "__M" in heading


def is_index_heading(heading: str) -> bool:
    """Return whether `heading` may number the parallel environments or the episodes of one run."""
    pattern = (
        "(eval|evaluation|test)?(env|environment|worker|actor|rank|process|episodes?|ep|rollout)"
        "(id|idx|index|num|number|no|rank)?"
    )
    return bool(re.fullmatch(pattern, normalize_heading(heading)))


def is_variant_heading(heading: str) -> bool:
    """Return whether `heading` usually names a variant of a method, or a hyperparameter."""
    pattern = "(model|variant|config|experiment|exp|policy|algo|algorithm|method)(name)?"
    pattern += f"|group|condition|split|mode|tag|metric|{HYPERPARAMETER_PATTERN}"
    return bool(re.fullmatch(pattern, normalize_heading(heading)))


def is_metadata_name(name: str) -> bool:
    """Return whether `name` is bookkeeping that may differ between the seeds of one method."""
    bookkeeping = {
        *("seed", "seeds", "run", "trial", "job", "id", "uuid", "pid", "rank", "index", "unnamed"),
        *("dir", "directory", "folder", "path", "file", "filename", "source", "url", "logdir"),
        *("date", "time", "timestamp", "started", "created", "status", "note", "notes", "comment"),
        *("host", "hostname", "node", "machine", "ip", "port", "device", "cuda", "gpu", "cpu"),
        *("wandb", "track", "log", "logger", "verbose", "video", "render", "save", "upload", "hf"),
        *("checkpoint", "resume", "commit", "user", "tag"),
    }
    words = split_words(name)
    if words[-1:] == ["id"] and is_variant_heading("".join(words[:-1])):
        return False
    if {"std", "alpha", "limit"}.intersection(words):  # Such as log_std_init or time_limit.
        return False
    return not words or words == ["name"] or bool(bookkeeping.intersection(words))
