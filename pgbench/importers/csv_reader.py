"""A streaming reader of CSV files, as programs write them and as spreadsheets save them."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow
import pyarrow.compute

from pgbench.errors import InputError
from pgbench.importers.logged_run import Column
from pgbench.importers.number_parsing import (
    MISSING_INTEGER,
    OTHER_MARK,
    NumberType,
    match_cells,
    parse_numbers,
)

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 50
CHUNK_CELLS = 30_000
MAX_CATEGORIES = 10_001
MAX_LISTED_HEADINGS = 60
COMMENT_PATTERN = re.compile(r"#(\W|$)")


class Header(NamedTuple):
    line_number: int
    delimiter: str
    headings: list[str]


class NumberColumn(NamedTuple):
    """How to parse a column. Error messages call it by `role`, such as "step"."""

    role: str
    number_type: NumberType


@dataclass
class CsvTable:
    """Parsed columns, by their index in the header."""

    line_numbers: Column
    columns: dict[int, Column]
    categories: dict[int, list[str]]
    """The distinct values of each text column, which holds indices into them; 0 is empty."""
    comments: dict[int, str]
    """By line number."""

    def require_values(self, index: int, role: str) -> None:
        """Raise InputError if column `index` has an empty cell."""
        values = self.columns[index]
        if index in self.categories:
            missing = values == 0
        else:
            missing = np.isnan(values) if values.dtype == float else values == MISSING_INTEGER
        if missing.any():
            raise InputError(f"line {self.line_numbers[missing.argmax()]} has no {role}")

    def select_rows(self, rows: Column | slice) -> CsvTable:
        """Return a table of the selected `rows`, which shares memory if they are a slice."""
        columns = {index: values[rows] for index, values in self.columns.items()}
        return CsvTable(self.line_numbers[rows], columns, self.categories, self.comments)

    def sort_rows(self, index: int) -> None:
        """Sort stably by column `index`, in place and one column at a time to bound memory."""
        order = np.argsort(self.columns[index], kind="stable")
        for values in (self.line_numbers, *self.columns.values()):
            values[:] = values[order]


class _NumberError(InputError):
    """A cell is not a number under the decimal mark that was tried."""

    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(f"line {line_number}: {message}")
        self.line_number = line_number


def format_headings(headings: list[str]) -> str:
    """Return a quoted list of `headings`; a long list starts with the likely steps and returns."""
    if len(headings) > MAX_LISTED_HEADINGS:
        headings = sorted(headings, key=lambda text: not re.search("(?i)step|re[wt]|seed", text))
    listed = ", ".join(repr(heading[:120]) for heading in headings[:MAX_LISTED_HEADINGS])
    omitted_count = len(headings) - MAX_LISTED_HEADINGS
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed or "none"


def find_header(path: Path, count_matches: Callable[[list[str]], int]) -> Header:
    """Return the first line whose cells maximize `count_matches`, under any delimiter.

    If no line has a match, return the line with the most words, so that an error can list them.
    """
    with _open_text(path) as file:
        lines = list(itertools.islice(file, HEADER_SEARCH_LINES))
    if any("\0" in line for line in lines[:1]):
        raise InputError("it is not a CSV file in UTF-8")
    candidates = [Header(0, ",", [])]
    for (line_number, line), delimiter in itertools.product(enumerate(lines, 1), DELIMITERS):
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise InputError(f"line {line_number}: {error}") from None
        headings = [cell.strip() for cell in cells]
        while headings and not headings[-1]:
            headings.pop()
        candidates.append(Header(line_number, delimiter, headings))
    match_counts = [count_matches(header.headings) for header in candidates]
    if max(match_counts):
        return candidates[match_counts.index(max(match_counts))]
    return max(candidates, key=lambda header: sum(map(_is_word, header.headings)))


def _is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\deE]", cell))


def read_csv(
    path: Path,
    header: Header,
    number_columns: Mapping[int, NumberColumn],
    text_columns: Collection[int],
    key_columns: Collection[int],
) -> CsvTable:
    """Read the rows below `header` in which at least one of `key_columns` has a number.

    The decimal mark is whichever fits the whole file. A text column with more than
    MAX_CATEGORIES distinct values is omitted from the result.
    """
    errors: list[_NumberError] = []
    for decimal_mark in ",." if header.delimiter == ";" else ".,":
        builder = _TableBuilder(
            number_columns,
            {index: {"": 0} for index in text_columns},
            key_columns,
            decimal_mark,
            is_other_mark_valid=not errors,
        )
        try:
            for line_numbers, rows in _read_chunks(path, header, builder.comments):
                builder.append_rows(line_numbers, rows)
        except _NumberError as error:
            errors.append(error)
        except csv.Error as error:
            raise InputError(str(error)) from None
        else:
            return builder.build_table()
    raise InputError(str(max(errors, key=lambda error: error.line_number)))


def _open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _read_chunks(
    path: Path, header: Header, comments: dict[int, str]
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Yield line numbers and data rows padded to the header's width, and fill `comments`."""
    width, first_heading = len(header.headings), header.headings[0]
    chunk_size = max(CHUNK_CELLS // width, 100)
    line_numbers: list[int] = []
    rows: list[list[str]] = []
    with _open_text(path) as file:
        for line_number, line in enumerate(itertools.islice(file, header.line_number), 1):
            comments[line_number] = line
        reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
        for row in filter(None, reader):
            line_number = header.line_number + reader.line_num
            if row[0][:1] == "#" and COMMENT_PATTERN.match(row[0]):
                comments[line_number] = header.delimiter.join(row)
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(f"line {line_number} has more cells than the header")
                row = row[:width] + [""] * (width - len(row))
            if row[0].strip() == first_heading and list(map(str.strip, row)) == header.headings:
                continue
            line_numbers.append(line_number)
            rows.append(row)
            if len(rows) == chunk_size:
                yield line_numbers, rows
                line_numbers, rows = [], []
    if rows:
        yield line_numbers, rows


@dataclass
class _TableBuilder:
    """Converts chunks of rows to packed columns, so that the text is never all in memory."""

    number_columns: Mapping[int, NumberColumn]
    category_codes: dict[int, dict[str, int]]
    key_columns: Collection[int]
    decimal_mark: str
    is_other_mark_valid: bool
    """Whether every cell so far is also a number under the other decimal mark."""
    ambiguous_cell: tuple[int, str] | None = None
    comments: dict[int, str] = field(default_factory=dict)
    line_buffer: bytearray = field(default_factory=bytearray)
    buffers: dict[int, bytearray] = field(default_factory=dict)

    def append_rows(self, line_numbers: list[int], rows: list[list[str]]) -> None:
        def get_cells(index: int) -> pyarrow.Array:
            cells = pyarrow.array([row[index] for row in rows], pyarrow.string())
            return pyarrow.compute.utf8_trim_whitespace(cells)

        columns = {
            index: self._parse_cells(get_cells(index), column, line_numbers)
            for index, column in self.number_columns.items()
        }
        has_key = np.any([~np.isnan(columns[index]) for index in self.key_columns], axis=0)
        for index, codes in list(self.category_codes.items()):
            encoded = get_cells(index).dictionary_encode()
            chunk_codes = [
                codes.setdefault(unicodedata.normalize("NFC", text), len(codes))
                for text in encoded.dictionary.tolist()
            ]
            if len(codes) > MAX_CATEGORIES:
                del self.category_codes[index]
                self.buffers.pop(index, None)
            else:
                columns[index] = np.array(chunk_codes, np.int16)[encoded.indices.to_numpy()]
        self.line_buffer += np.array(line_numbers, np.int32)[has_key].tobytes()
        for index, values in columns.items():
            self.buffers.setdefault(index, bytearray()).extend(values[has_key].tobytes())

    def _parse_cells(
        self, cells: pyarrow.Array, column: NumberColumn, line_numbers: list[int]
    ) -> Column:
        values, invalid = parse_numbers(cells, column.number_type, self.decimal_mark)
        if invalid.any():
            row = int(invalid.argmax())
            expected = "whole number" if column.number_type.is_integer else "number"
            message = f"the {column.role} {cells[row].as_py()!r:.40} is not a {expected}"
            raise _NumberError(line_numbers[row], message)
        if self.is_other_mark_valid and column.number_type is not NumberType.LENIENT_INTEGER:
            other_mark = OTHER_MARK[self.decimal_mark]
            other_values, invalid = parse_numbers(cells, column.number_type, other_mark)
            self.is_other_mark_valid = not invalid.any()
            ambiguous = (values != other_values) & ~np.isnan(values)
            if ambiguous.any() and not column.number_type.is_integer:
                # A fraction with the mark that is usual for the delimiter is not ambiguous.
                ambiguous &= match_cells(cells, f"[{other_mark}]")
            if ambiguous.any() and self.ambiguous_cell is None:
                row = int(ambiguous.argmax())
                self.ambiguous_cell = line_numbers[row], cells[row].as_py()
        return values

    def build_table(self) -> CsvTable:
        if self.is_other_mark_valid and self.ambiguous_cell:
            line_number, text = self.ambiguous_cell
            raise InputError(
                f"line {line_number}: {text!r} may have decimals or thousands; "
                "save the file without thousands separators"
            )
        dtypes = dict.fromkeys(self.category_codes, "int16") | {
            index: "int64" if column.number_type.is_integer else "float64"
            for index, column in self.number_columns.items()
        }
        return CsvTable(
            np.frombuffer(self.line_buffer, np.int32),
            {
                index: np.frombuffer(self.buffers.get(index, bytearray()), dtype)
                for index, dtype in dtypes.items()
            },
            {index: list(codes) for index, codes in self.category_codes.items()},
            self.comments,
        )
