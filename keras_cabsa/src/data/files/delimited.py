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
    confirm_header,
    find_header,
    find_roles,
    numbered_headers,
)

SEPARATORS = ",;\t|"
# No file separates by this, so that a lone column may hold commas without quotes.
ONE_COLUMN = "\uffff"
MAX_SNIFFED_LINE = 100_000


class Layout(NamedTuple):
    """The header's roles, the separator, and the index of the header's line."""

    roles: dict[str, int]
    separator: str
    line: int


class _LayoutScore(NamedTuple):
    """How well a separator fits a file. Earlier fields count first."""

    has_known_header: bool
    header_is_not_prose: bool
    role_count: int
    has_several_columns: bool
    header_earliness: int
    width: int


def sniff(head: list[str], choices: Choices) -> Layout:
    """Finds the separator and the header from a file's first lines.

    The best separator is the one under which a line has the most known headers. Without
    any, it is the one under which the rows have the same, greatest width.
    """
    candidates = [_try_separator(head, separator, choices) for separator in SEPARATORS]
    scores = [score for score, _ in candidates]
    _, layout = candidates[scores.index(max(scores))]
    return layout


def _try_separator(
    head: list[str], separator: str, choices: Choices
) -> tuple[_LayoutScore, Layout]:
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
    is_prose = (
        header_line > 0 and f"{separator} " in head[header_line] and "aspect" not in roles
    )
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
    return score, Layout(roles, separator if width > 1 else ONE_COLUMN, header_line)


def read_delimited(
    lines: Iterator[str], layout: Layout, choices: Choices
) -> Iterator[Row]:
    _, separator, at = layout
    choices.detected["format"] = "CSV"
    if separator != ONE_COLUMN:
        choices.detected["separator"] = separator
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    # Where the header has a space after each separator, so will the rows.
    is_spaced = f"{separator} " in head[at] and bool(layout.roles)
    _, first, taken = next(_rows(head[at:], separator, choices.name, at + 1))
    if confirm_header(first, choices):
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


def _parse(lines: list[str], separator: str, *, trims: bool = True) -> list[list[str]]:
    with _long_cells():
        return [*csv.reader(lines, delimiter=separator, skipinitialspace=trims)]


def _as_written(cells: list[str], taken: list[str], separator: str) -> list[str]:
    """Gives cells their leading spaces back, unless one stood before a quote."""
    written = _parse(taken, separator, trims=False)[0]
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
