"""A table as LaTeX that fits an article's page, and needs only the booktabs package."""

import re
import textwrap
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

NORMAL_LINE_WIDTH, SMALL_LINE_WIDTH = 62, 88
"""Characters that fit across the page, in the normal size and in the small one."""
NORMAL_PAGE_LINES, SMALL_PAGE_LINES = 36, 52
"""Lines that fit below a long caption."""
HEADER_LINES = 4
"""The lines that a header row and its rules occupy."""
MAX_LABEL_WIDTH = 36
"""A first column that is wider than this wraps."""
COLUMN_GAP = 2
BREAK_PATTERN = r"(?<=/)|(?<=[a-z])(?=[A-Z])"
"""The positions at which a task name may break across lines."""
RAGGED_RIGHT = r"\rightskip=0pt plus 1fil\relax{}"
"""Unlike \\raggedright, this does not redefine the row terminator."""

ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "±": r"$\pm$",
    "−": "$-$",
    "÷": r"$\div$",
    "µ": r"$\mu$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\to$",
    "†": r"\dag{}",
    "★": r"$\star$",
}
ESCAPES |= {
    letter: f"$\\{name.title() if letter.isupper() else name.lower()}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")]
}
ESCAPES |= {
    superscript: f"$^{{{plain}}}$"
    for superscript, plain in zip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", strict=True)
}


def format_latex_table(caption: str, table: pd.DataFrame, prose: bool, label: str = "") -> str:
    """Return `table` as one or more floats that fit a page. With `prose`, its cells wrap.

    The first float gets `label`, the key for \\ref.
    """
    use_small_font = prose or sum(_compute_column_widths(table)) > NORMAL_LINE_WIDTH
    font_commands = r"\scriptsize\setlength{\tabcolsep}{3pt}" if use_small_font else ""
    groups = [[*range(table.shape[1])]] if prose else _group_columns(table)
    capacity = max(
        1, (SMALL_PAGE_LINES if use_small_font else NORMAL_PAGE_LINES) // len(groups) - HEADER_LINES
    )
    width_fractions = (
        _compute_width_fractions(table) if prose else [MAX_LABEL_WIDTH / SMALL_LINE_WIDTH]
    )
    floats: list[str] = []
    for _, rows in table.groupby(_assign_pages(_count_row_lines(table, width_fractions), capacity)):
        subtables = (rows.iloc[:, group] for group in groups)
        body = "\\par\\medskip\n".join(
            _format_prose_table(subtable, width_fractions)
            if prose
            else _format_numeric_table(subtable, use_small_font)
            for subtable in subtables
        )
        title = rf"\caption{{{'Continued.' if floats else escape_text(caption)}}}"
        title += rf"\label{{{label}}}\smallskip" if label and not floats else r"\smallskip"
        floats.append(
            f"\\begin{{table}}\n\\centering{font_commands}\n{title}\n{body}\\end{{table}}\n"
        )
    return "".join(floats)


def _assign_pages(heights: np.ndarray, capacity: int) -> np.ndarray:
    """Return each row's page index, for about equally full pages of `capacity` lines."""
    total = heights.sum()
    return (heights.cumsum() - 1) * np.ceil(total / capacity) // total


def _count_row_lines(table: pd.DataFrame, width_fractions: list[float]) -> np.ndarray:
    """Return each row's line count, if its first columns have `width_fractions` of the line."""
    lengths = table.iloc[:, : len(width_fractions)].map(len).to_numpy()
    return np.ceil(lengths / SMALL_LINE_WIDTH / width_fractions).max(axis=1, initial=1)


def _compute_width_fractions(table: pd.DataFrame) -> list[float]:
    """Return column widths that fit the longest word, plus a proportional part of the rest."""
    min_widths = [
        max(
            _estimate_word_width(word)
            for text in (str(name), *cells)
            for word in re.split(f" |{BREAK_PATTERN}", text)
        )
        for name, cells in table.items()
    ]
    widths, spare_width = (
        _compute_column_widths(table),
        SMALL_LINE_WIDTH - sum(min_widths) - COLUMN_GAP * len(min_widths),
    )
    return [
        (min_width + spare_width * width / sum(widths)) / SMALL_LINE_WIDTH
        for min_width, width in zip(min_widths, widths, strict=True)
    ]


def _format_prose_table(table: pd.DataFrame, width_fractions: list[float]) -> str:
    cells = table.map(
        lambda text: (
            RAGGED_RIGHT + r"\allowbreak{}".join(map(escape_text, re.split(BREAK_PATTERN, text)))
        )
    )
    return _format_tabular(
        cells, escape_text, "".join(map(_format_paragraph_column, width_fractions))
    )


def _format_numeric_table(table: pd.DataFrame, use_small_font: bool) -> str:
    def format_heading(name: str) -> str:
        lines = _wrap_heading(name) if use_small_font else [name]
        body = r"\\{}".join(map(escape_text, lines))
        return rf"\shortstack[r]{{{body}}}" if len(lines) > 1 else body

    first_column = (
        _format_paragraph_column(MAX_LABEL_WIDTH / SMALL_LINE_WIDTH)
        if _compute_column_widths(table)[0] > MAX_LABEL_WIDTH
        else "l"
    )
    return _format_tabular(
        table.map(escape_text), format_heading, first_column + "r" * (table.shape[1] - 1)
    )


def _group_columns(table: pd.DataFrame) -> list[list[int]]:
    """Split the column indices into groups that fit the page, each starting with column 0."""
    first_column, *other_widths = _compute_column_widths(table, wrap_headings=True)
    capacity = SMALL_LINE_WIDTH - min(first_column, MAX_LABEL_WIDTH)
    groups: list[list[int]] = [[]]
    for column, width in enumerate(other_widths):
        if groups[-1] and sum(other_widths[index] for index in groups[-1]) + width > capacity:
            groups.append([])
        groups[-1].append(column)
    return [[0, *(column + 1 for column in group)] for group in groups]


def _format_tabular(
    cells: pd.DataFrame, format_heading: Callable[[str], str], alignment: str
) -> str:
    styled = cells.rename(columns=format_heading).style.hide()
    return styled.to_latex(column_format=alignment, hrules=True)


def _format_paragraph_column(width_fraction: float) -> str:
    return rf"p{{{width_fraction:.3f}\linewidth}}"


def _estimate_word_width(word: str) -> float:
    """Return the width of `word` in characters, counting a capital letter as 1.5."""
    return len(word) + sum(map(str.isupper, word)) / 2


def _compute_column_widths(table: pd.DataFrame, wrap_headings: bool = False) -> list[int]:
    """Return the width of each column in characters, including `COLUMN_GAP`."""
    return [
        COLUMN_GAP
        + max(map(len, [*(_wrap_heading(name) if wrap_headings else [str(name)]), *cells]))
        for name, cells in table.items()
    ]


def _wrap_heading(name: object) -> list[str]:
    return textwrap.wrap(str(name), 14, break_long_words=False)


def escape_text(text: str) -> str:
    """Return the LaTeX that prints `text`."""
    return re.sub(r"(?<![\w)])-(?=\d)", "−", text).translate(str.maketrans(ESCAPES))
