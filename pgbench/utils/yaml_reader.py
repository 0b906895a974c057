"""The one reader of YAML, for experiment files and for values after --set."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from pgbench.errors import InputError

MAX_VALUES = 100_000


def read_yaml(text: str | bytes) -> Any:
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        raise InputError(f"line {error.problem_mark.line + 1}: {error.problem}") from None
    except (YAMLError, RecursionError) as error:
        raise InputError(f"this is not readable YAML: {error}") from None

    # Aliases let a short file stand for a huge or endless one.
    values = [document]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_VALUES:
            raise InputError(f"it expands to more than the limit of {MAX_VALUES:,} values")
    return document
