"""pgbench's errors, and how they are shown to users."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A name, value or file that the user can correct. The message says which."""


class DivergenceError(Exception):
    """An update or the simulation became numerically unstable. The run keeps its score."""


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return an error that gives the unknown `name` and the nearest of `choices`."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    (nearest,) = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0)
    return InputError(f"unknown {kind} {name!r}; the nearest is {by_lower_case[nearest]!r}")


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with a one-line message, and no traceback, on an error that the user can correct."""
    try:
        yield
    except (InputError, OSError) as error:
        raise SystemExit(f"pgbench: {error}") from None
    except KeyboardInterrupt:
        print("\npgbench: interrupted; the same command resumes from here", file=sys.stderr)
        raise SystemExit(130) from None


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Prefix the message of any InputError in the block with `subject`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
