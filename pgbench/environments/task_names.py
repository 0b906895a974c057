"""The syntax of a task, an environment with wrappers: `Pendulum-v1(g=5) | mine:Noisy(std=0.1)`."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple

from pgbench.errors import InputError
from pgbench.utils.validation import to_list

MAX_LENGTH = 10_000
YAML_CONSTANTS = {"true": True, "false": False, "null": None}


class Call(NamedTuple):
    name: str
    keywords: dict[str, Any]

    def __str__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in sorted(self.keywords.items()))
        return f"{self.name}({arguments})" if arguments else self.name


def parse_task(task: str) -> list[Call]:
    """Return the environment and then its wrappers, innermost first, without executing `task`."""
    if len(task) > MAX_LENGTH:
        raise InputError(f"a task's name has a limit of {MAX_LENGTH:,} characters")
    calls, pending = [], ""
    for fragment in task.split("|"):
        pending += fragment
        if call := _parse_call(pending):
            calls.append(call)
        pending = "" if call else f"{pending}|"  # The separator may be inside a string.
    if pending:
        raise InputError("write it as Name-v0(key=1, text='a') | module:Wrapper(key=[1, 2])")
    return calls


def split_task_list(value: object) -> list[object]:
    """Split `value` into tasks, rejoining those that YAML split at a comma inside parentheses."""
    tasks: list[object] = []
    for fragment in value.split(",") if isinstance(value, str) else to_list(value):
        last = tasks[-1] if tasks else None
        if isinstance(last, str) and last.count("(") > last.count(")"):
            tasks[-1] = f"{last},{fragment}"
        else:
            tasks.append(fragment)
    return tasks


def format_task(calls: list[Call]) -> str:
    return " | ".join(map(str, calls))


def _parse_call(text: str) -> Call | None:
    if match := re.fullmatch(r"([^\s()]+)\s*(\(.*\))?", text.strip(), re.S):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            call = ast.parse(f"f{match[2] or '()'}", mode="eval").body
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
                keywords = {
                    keyword.arg: _parse_literal(keyword.value)
                    for keyword in call.keywords
                    if keyword.arg
                }
                return Call(match[1], keywords) if len(keywords) == len(call.keywords) else None
    return None


def _parse_literal(node: ast.expr) -> Any:
    """Evaluate a literal or a YAML constant. Reject a set, whose order varies between processes."""
    if any(isinstance(part, ast.Set) for part in ast.walk(node)):
        raise ValueError
    is_constant = isinstance(node, ast.Name) and node.id in YAML_CONSTANTS
    return YAML_CONSTANTS[ast.unparse(node)] if is_constant else ast.literal_eval(node)
