"""Reads CSV and its relatives, a row at a time."""

import contextlib
import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from keras_cabsa.src.data.files.cells import Row, as_headers, fitted_row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import (
    HEADER_SEARCH_ROWS,
    find_header,
    find_roles,
    is_header,
    numbered_headers,
)

SEPARATORS = ",;\t|"
# No file separates by this, so that a lone column may hold commas without quotes.
ONE_COLUMN = "\uffff"


class Layout(NamedTuple):
    """The header's roles, the separator, and the index of the header's line."""

    roles: dict[str, int]
    separator: str
    line: int


def sniff(head: list[str], choices: Choices) -> Layout:
    """Takes the separator under which a line has the most known headers.

    Without any, it is the one under which the rows have the same, greatest width.
    """
    candidates = []
    for separator in SEPARATORS:
        lines = [_parsed([line[:100_000]], separator)[0] for line in head]
        at = find_header(lines, choices.named) if choices.header else 0
        roles = find_roles(lines[at], choices.named) if choices.header else {}
        rows = [row for row in _parsed(head[at:], separator) if any(row)] or [[]]
        width = len(rows[0])
        is_even = width > 1 and sum(len(x) == width for x in rows) >= 0.7 * len(rows)
        # Under a lone header, "Reviews, ratings" is a text. "id,review" is a header.
        is_prose = at and f"{separator} " in head[at] and "aspect" not in roles
        if not roles and (is_prose or not is_even):
            width, at = 1, next(at for at, line in enumerate(head) if line.strip())
        layout = Layout(roles, separator if width > 1 else ONE_COLUMN, at)
        merits = bool(roles), not (roles and is_prose), len(roles), width > 1, -at, width
        candidates.append((merits, layout))
    return max(candidates, key=lambda each: each[0])[1]


def read_delimited(
    lines: Iterator[str], layout: Layout, choices: Choices
) -> Iterator[Row]:
    _, separator, at = layout
    choices.made["format"] = "CSV"
    if separator != ONE_COLUMN:
        choices.made["separator"] = separator
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    # Where the header has a space after each separator, so will the rows.
    is_spaced = f"{separator} " in head[at] and bool(layout.roles)
    _, first, taken = next(_rows(head[at:], separator, choices.name, at + 1))
    if is_header(first, choices):
        headers, at = as_headers(first), at + len(taken)
    else:
        headers = numbered_headers([first])
    rest = chain(head[at:], lines)
    for place, cells, taken in _rows(rest, separator, choices.name, at + 1):
        if not any(map(str.strip, cells)) and (len(headers) > 1 or '"' not in taken[0]):
            continue
        if _joins_rows(taken, separator, len(headers)):
            raise _stray_quote(place)
        if len(cells) == 1 < len(layout.roles):
            yield Row(place, problem=f"the row has no {separator!r} between cells")
        else:
            cells = cells if is_spaced else _as_written(cells, taken, separator)
            yield fitted_row(place, headers, cells)


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the csv module's limit, which holds for the whole process, for a moment."""
    before = csv.field_size_limit(2**29)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _parsed(lines: list[str], separator: str, *, trims: bool = True) -> list[list[str]]:
    with _long_cells():
        return [*csv.reader(lines, delimiter=separator, skipinitialspace=trims)]


def _as_written(cells: list[str], taken: list[str], separator: str) -> list[str]:
    """Gives cells their leading spaces back, unless one stood before a quote."""
    written = _parsed(taken, separator, trims=False)[0]
    is_same = [x.lstrip(" ") for x in written] == [x.lstrip(" ") for x in cells]
    return written if is_same else cells


def _joins_rows(taken: list[str], separator: str, width: int) -> bool:
    """Tells whether one row's lines each look like a row. Prose has ", " instead."""
    return min(len(taken), width) > 1 and all(
        line.count(separator) - line.count(", ") * (separator == ",") == width - 1
        for line in taken
    )


def _stray_quote(place: str) -> DataError:
    return DataError(
        f"{place}: a quote opens a cell here, and is not closed at the cell's end. If it "
        'is part of the text, put the cell in quotes and double it ("").'
    )


def _rows(
    lines: Iterable[str], separator: str, name: str, line: int
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each row's place, its cells and its lines."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"{name}, line {line}"
        try:
            with _long_cells():
                cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if len(taken) > 1 or separator not in ("\t", ONE_COLUMN):
                raise _stray_quote(place) from None
            cells = taken[0].rstrip("\r\n").split(separator)  # Typed text has no quoting.
        yield place, cells, taken
        line += len(taken)
        taken.clear()
