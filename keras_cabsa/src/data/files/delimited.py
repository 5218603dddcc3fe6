"""Reads CSV and its relatives, a row at a time."""

import contextlib
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from keras_cabsa.src.data.files.cells import Row, as_headers, fitted_row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import (
    confirm_header,
    find_header,
    find_roles,
    numbered_headers,
)

SEPARATORS = ",;\t|"
# No file separates by this, so that a lone column may hold commas without quotes.
ONE_COLUMN = "\uffff"
MAX_SNIFFED_LINE = 100_000
_QUOTED = re.compile(r'"[^"]*"')
# The line under the header of a Markdown table.
_RULE = re.compile(r"[\s|]*:?-{3,}:?\s*\|[-\s:|]*")
_STRAY_QUOTE = (
    "a quote opens a cell here, and is not closed at the cell's end. If it is part of "
    'the text, put the cell in quotes and double it ("")'
)


class Layout(NamedTuple):
    """The header's roles, the separator, and the index of the header's line."""

    roles: dict[str, int]
    separator: str
    header_line: int


class _LayoutScore(NamedTuple):
    """How well a separator fits a file. Earlier fields count first."""

    has_known_header: bool
    header_is_not_prose: bool
    role_count: int
    has_several_columns: bool
    header_earliness: int
    width: int


class _Candidate(NamedTuple):
    score: _LayoutScore
    layout: Layout


def sniff(head: list[str], choices: Choices) -> Layout:
    """Finds the separator and the header from a file's first lines.

    The best separator is the one under which a line has the most known headers. Without
    any, it is the one under which the rows have the same, greatest width.
    """
    candidates = [_try_separator(head, separator, choices) for separator in SEPARATORS]
    candidates.sort(key=lambda candidate: candidate.score, reverse=True)
    best, *others = [candidate.layout for candidate in candidates]
    if best.roles and best.separator == ONE_COLUMN:
        # A lone "Reviews" may be the title of a table whose headers we do not know.
        for layout in others:
            is_unknown_table = layout.separator != ONE_COLUMN and not layout.roles
            if is_unknown_table and layout.header_line > best.header_line:
                return layout
    return best


def _try_separator(head: list[str], separator: str, choices: Choices) -> _Candidate:
    header_line = 0
    roles = {}
    if choices.header:
        lines = [_parse([line[:MAX_SNIFFED_LINE]], separator)[0] for line in head]
        header_line = find_header(lines, choices.named)
        roles = find_roles(lines[header_line], choices.named)
    widths = [len(row) for row in _parse(head[header_line:], separator) if any(row)]
    width = widths[0] if widths else 0
    is_even = width > 1 and widths.count(width) >= 0.7 * len(widths)
    # Under a lone header, "Reviews, ratings" is a text. "id,review" is a header.
    unquoted = _QUOTED.sub("", head[header_line])
    is_prose = header_line > 0 and f"{separator} " in unquoted and "aspect" not in roles
    if not roles and (is_prose or not is_even):
        width = 1
        header_line = next(index for index, line in enumerate(head) if line.strip())
    score = _LayoutScore(
        has_known_header=bool(roles),
        header_is_not_prose=not (roles and is_prose),
        role_count=len(roles),
        has_several_columns=width > 1,
        header_earliness=-header_line,
        width=width,
    )
    layout = Layout(roles, separator if width > 1 else ONE_COLUMN, header_line)
    return _Candidate(score, layout)


class _ParsedRow(NamedTuple):
    """A row's first line number, its lines, and its cells, or None for a stray quote."""

    number: int
    lines: list[str]
    cells: list[str] | None


def read_delimited(
    lines: Iterator[str], layout: Layout, choices: Choices
) -> Iterator[Row]:
    """Yields the rows below the header. A stray quote spoils only its own row."""
    separator = layout.separator
    choices.detected["format"] = "CSV"
    if separator != ONE_COLUMN:
        choices.detected["separator"] = separator
    rows = _parse_rows(
        islice(lines, layout.header_line, None), separator, layout.header_line + 1
    )
    first = next(rows)
    if first.cells is None:
        raise DataError(f"{choices.name}, line {first.number}: {_STRAY_QUOTE}.")
    if confirm_header(first.cells, choices):
        headers = as_headers(first.cells)
    else:
        headers = numbered_headers([first.cells])
        rows = chain([first], rows)
    # Where the header has a space after each separator, so will the rows.
    is_spaced = f"{separator} " in first.lines[0] and bool(layout.roles)
    for row in rows:
        place = f"{choices.name}, line {row.number}"
        if row.cells is None:
            yield Row(place, problem=_STRAY_QUOTE)
        elif _is_blank(row.cells, row.lines[0], len(headers)):
            continue
        elif len(row.cells) == 1 and len(layout.roles) > 1:
            yield Row(place, problem=f"the row has no {separator!r} between cells")
        elif is_spaced:
            yield fitted_row(place, headers, row.cells)
        else:
            yield fitted_row(place, headers, _as_written(row.cells, row.lines, separator))


def _is_blank(cells: list[str], line: str, width: int) -> bool:
    """Tells whether a line is empty, or is a Markdown fence or rule."""
    if line.strip() == "```" or _RULE.fullmatch(line):
        return True
    if width == 1:
        # In a lone column, two quotes are an empty text, which keeps its row.
        return '"' not in line and not any(cell.strip() for cell in cells)
    return all(cell.strip() in ("", "-") for cell in cells)


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the csv module's limit, which holds for the whole process, for a moment."""
    before = csv.field_size_limit(2**29)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _parse(lines: list[str], separator: str, *, trims: bool = True) -> list[list[str]]:
    with _long_cells():
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=trims))


def _as_written(cells: list[str], lines: list[str], separator: str) -> list[str]:
    """Gives cells their leading spaces back, unless one stood before a quote."""
    written = _parse(lines, separator, trims=False)[0]
    trimmed = [cell.lstrip(" ") for cell in written]
    return written if trimmed == [cell.lstrip(" ") for cell in cells] else cells


def _joins_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tells whether one row's lines each look like a whole row."""
    if len(lines) < 2 or width < 2:
        return False
    for line in lines:
        count = line.count(separator)
        if separator == ",":
            count -= line.count(", ")  # Such commas are those of prose.
        if count != width - 1:
            return False
    return True


class _LineFeed:
    """Feeds lines to the csv module, remembers those of a row, and takes some back."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._returned: deque[str] = deque()
        self.taken: list[str] = []

    def __iter__(self) -> "_LineFeed":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        self.taken.append(line)
        return line

    def keep_first_only(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _parse_rows(
    lines: Iterable[str], separator: str, number: int
) -> Iterator[_ParsedRow]:
    """Parses lines whose first has this `number`, and resumes after a stray quote."""
    feed = _LineFeed(lines)
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    width = 0
    while True:
        feed.taken = []
        cells: list[str] | None
        try:
            with _long_cells():
                cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
            if len(feed.taken) == 1 and separator in ("\t", ONE_COLUMN):
                # Text that was typed into such a file has no quoting.
                cells = feed.taken[0].rstrip("\r\n").split(separator)
        if cells is None or _joins_rows(feed.taken, separator, width):
            cells = None
            feed.keep_first_only()
        width = width or len(cells or ())
        yield _ParsedRow(number, feed.taken, cells)
        number += len(feed.taken)
