"""A table as Markdown, CSV and LaTeX. In each, the user's text stays text."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pgbench.reporting.latex import format_latex_table
from pgbench.utils import files


class Table(NamedTuple):
    caption: str
    cells: pd.DataFrame
    """The formatted cells, for Markdown, LaTeX and the report."""
    data: pd.DataFrame
    """The unformatted values, for the CSV file."""
    prose: bool = False
    """Whether the cells are sentences, which must wrap."""
    details: Sequence[dict[str, Any]] = ()
    """Further JSON values of each row, which only the report reads."""


def pivot_by_task(data: pd.DataFrame, text: Iterable[str]) -> pd.DataFrame:
    """Arrange `text`, one string per row of `data`, by method and task in order of appearance."""
    cells = data.assign(text=[*text]).pivot(index="method", columns="task", values="text")
    return cells.reindex(index=data["method"].unique(), columns=data["task"].unique())


def save_table(table: Table, stem: Path) -> None:
    """Write `table` in every format, to paths that are `stem` plus the format's suffix."""
    formats: dict[str, Callable[[Table], str]] = {
        ".md": format_markdown,
        ".csv": lambda table: format_csv(table.data),
        ".tex": format_latex,
        ".json": format_json,
    }
    for suffix, format_table in formats.items():
        files.write_atomically(stem.with_suffix(suffix), format_table(table).encode())


def format_markdown(table: Table) -> str:
    def escape_text(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

    cells = table.cells.map(escape_text).rename(columns=escape_text)
    alignment = ["left"] + ["left" if table.prose else "right"] * (cells.shape[1] - 1)
    body = cells.to_markdown(index=False, disable_numparse=True, colalign=alignment)
    return f"{escape_text(table.caption)}\n\n{body}\n"


def format_csv(data: pd.DataFrame) -> str:
    # A spreadsheet would evaluate a cell that starts like a formula, so it gets a leading quote.
    text_columns = data.select_dtypes(exclude="number").replace(
        r"^([=+\-@\t\r])", r"'\1", regex=True
    )
    return pd.concat([data.select_dtypes("number"), text_columns], axis=1)[data.columns].to_csv(
        index=False
    )


def format_latex(table: Table) -> str:
    return format_latex_table(table.caption, table.cells, table.prose)


def format_json(table: Table) -> str:
    content = {"caption": table.caption} | table.cells.to_dict("split", index=False)
    return json.dumps(content | {"details": table.details})
