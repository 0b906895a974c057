"""Formatting that messages and captions share."""

from collections.abc import Collection, Mapping


def format_count(number: float, noun: str) -> str:
    """Return, for example, 1 seed or 1,000 seeds."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_count_range(counts: Collection[int], noun: str) -> str:
    """Return the range of `counts`, such as 5 seeds or 3 to 5 seeds."""
    text = format_count(max(counts), noun)
    return f"{min(counts):,} to {text}" if min(counts) < max(counts) else text


def format_settings(settings: Mapping[str, object]) -> str:
    """Format `settings` as comma-separated NAME=VALUE pairs."""
    return ", ".join(f"{name}={value}" for name, value in settings.items())
