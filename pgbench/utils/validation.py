"""Strict pydantic models whose errors are one plain sentence."""

from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from pgbench.errors import InputError, make_unknown_name_error
from pgbench.utils.scope import refuse_unsupported_feature


def _parse_number(value: object) -> object:
    """Accept 1e6, which YAML reads as text; refuse true, which pydantic reads as 1."""
    with suppress(ValueError):
        if not isinstance(value, bool):
            return float(value) if isinstance(value, str) else value
    raise ValueError(f"expected a number, not {value!r:.80}")


def to_list(value: object) -> list[Any]:
    """Convert a single value to a list of one, and the string "a, b" to ["a", "b"]."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, list | tuple) else [value]


Float = Annotated[float, BeforeValidator(_parse_number)]
Number = Annotated[int | float, BeforeValidator(_parse_number)]
PositiveFloat = Annotated[Float, Field(gt=0, le=1e30)]
NonNegativeFloat = Annotated[Float, Field(ge=0, le=1e30)]  # Weights are 32-bit floats.
Fraction = Annotated[Float, Field(ge=0, le=1)]
PositiveFraction = Annotated[Float, Field(gt=0, le=1)]
NonNegativeInt = Annotated[int, BeforeValidator(_parse_number), Field(ge=0)]
PositiveInt = Annotated[int, BeforeValidator(_parse_number), Field(ge=1)]


def check_keys(values: dict[Any, Any], valid_keys: Collection[str]) -> None:
    for key, value in values.items():
        if key not in valid_keys:
            refuse_unsupported_feature(f"{key}: {value}" if isinstance(value, str) else str(key))
            raise make_unknown_name_error("key", key, valid_keys)


class StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            check_keys(values, cls.model_fields)
        return values

    @classmethod
    def parse(cls, values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            details = error.errors()[0]
            if details["type"] == "value_error":
                cause = str(details["ctx"]["error"])
            elif details["type"] == "missing":
                cause = "this key is required"
            elif details["type"] == "too_short" and not details["input"]:
                cause = "the list is empty; give at least one value"
            else:
                cause = f"{details['msg'].removeprefix('Input ')}, not {details['input']!r:.80}"
            location = ".".join(map(str, details["loc"]))
            raise InputError(f"{location}: {cause}" if location else cause) from None
