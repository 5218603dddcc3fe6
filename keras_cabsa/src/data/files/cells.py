"""A table's rows and cells, whatever file they come from."""

import dataclasses
import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Between the values of a list that is written into one cell.
OPINION_SEPARATOR = " | "
# What a spreadsheet would run as a formula. In CSV, we write an apostrophe before it.
FORMULA = r"[\t\r\n]|\s*[-+=@－＋＝＠]"
_FIGURE = re.compile(r"[-+]?\d[\d\s.,:/+TZ-]*( ?[AP]M| UTC)?")


@dataclasses.dataclass(slots=True)
class Row:
    """One row of a table.

    Attributes:
        place: The file and line.
        headers, cells: Equally many. Each object in a JSON file has its own headers.
        problem: Why the row could not be parsed.
        cell_errors: Why a cell holds no value, by its index, as for `#N/A`.
        is_object: Whether the row is a JSON object or a dict.
    """

    place: str
    headers: tuple[str, ...] = ()
    cells: Sequence[Any] = ()
    problem: str | None = None
    cell_errors: Mapping[int, str] = dataclasses.field(default_factory=dict)
    is_object: bool = False

    def repeats_header(self, columns: Iterable[int] | None = None) -> bool:
        """Tells whether these columns, or all, hold their own headers again."""
        if columns is None:
            columns = range(len(self.headers))
        return bool(self.headers) and all(
            cell_text(self.cells[index]).strip() == self.headers[index]
            for index in columns
        )


def fitted_row(place: str, headers: tuple[str, ...], cells: Sequence[Any]) -> Row:
    """Fills a short row with empty cells. A row that is too long has a problem."""
    width = len(headers)
    if any(cell_text(cell).strip() for cell in cells[width:]):
        return Row(
            place,
            problem=f"the row has {len(cells)} cells under {width} headers; put quotes "
            "round a text that holds the separator",
        )
    padding = [""] * (width - len(cells))
    return Row(place, headers, list(cells[:width]) + padding)


def is_figure(cell: Any) -> bool:
    """Tells whether a cell is a number, a date or a time, which no header would be."""
    return bool(_FIGURE.fullmatch(cell_text(cell).strip()))


@functools.lru_cache(64)
def unique_names(headers: tuple[str, ...]) -> list[str]:
    """Names a column that has no header, or another's, by its number."""
    names = []
    seen = set()
    for number, header in enumerate(headers, 1):
        names.append(header if header and header not in seen else f"column_{number}")
        seen.add(header)
    return names


def as_headers(cells: Iterable[Any]) -> tuple[str, ...]:
    """Returns the cells of a header as stripped text."""
    return tuple(cell_text(cell).strip() for cell in cells)


def cell_text(value: Any) -> str:
    """Returns a cell as it was typed: 1.0 is "1", and a missing value is empty."""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def names_beside(own: Iterable[Any], taken: Iterable[str]) -> dict[Any, Any]:
    """Returns a name for each of a user's columns. One that clashes gets `input_`."""
    names = {name: name for name in own}
    taken = set(taken)
    for name in names.keys() & taken:
        renamed = name
        while renamed in taken or renamed in names:
            renamed = f"input_{renamed}"
        names[name] = renamed
    return names


def cells_by_name(row: Row) -> dict[str, Any]:
    """Returns a row's cells under the `unique_names` of its headers."""
    return dict(zip(unique_names(row.headers), row.cells, strict=True))


def by_column(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Returns each column's cells, with None where a row lacks it."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
