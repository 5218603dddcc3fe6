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


@dataclasses.dataclass(slots=True)
class Row:
    """One row of a table.

    Attributes:
        place: The file and line.
        headers, cells: Equally many. Each object in a JSON file has its own headers.
        problem: Why the row could not be parsed.
        voids: Why a cell holds no value, by its index, as for a spreadsheet's error.
    """

    place: str
    headers: tuple[str, ...] = ()
    cells: Sequence[Any] = ()
    problem: str | None = None
    voids: Mapping[int, str] = dataclasses.field(default_factory=dict)
    is_object: bool = False


def fitted_row(place: str, headers: tuple[str, ...], cells: Sequence[Any]) -> Row:
    """Fills a short row with empty cells. A row that is too long has a problem."""
    width = len(headers)
    if any(cell_text(cell).strip() for cell in cells[width:]):
        return Row(
            place,
            problem=f"the row has {len(cells)} cells under {width} headers; put quotes "
            "round a text that holds the separator",
        )
    return Row(place, headers, [*cells[:width], *[""] * (width - len(cells))])


def is_figure(cell: Any) -> bool:
    """Tells whether a cell is a number, a date or a time, which no header would be."""
    return bool(
        re.fullmatch(r"[-+]?\d[\d\s.,:/+TZ-]*( ?[AP]M| UTC)?", cell_text(cell).strip())
    )


@functools.lru_cache(64)
def unique_names(headers: tuple[str, ...]) -> list[str]:
    """Names a column that has no header, or another's, by its number."""
    first = {name: at for at, name in reversed([*enumerate(headers)])}
    return [
        x if x and first[x] == at else f"column_{at + 1}" for at, x in enumerate(headers)
    ]


def as_headers(cells: Iterable[Any]) -> tuple[str, ...]:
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
    names, taken = {name: name for name in own}, set(taken)
    for name in names.keys() & taken:
        renamed = name
        while renamed in taken or renamed in names:
            renamed = f"input_{renamed}"
        names[name] = renamed
    return names


def cells_by_name(row: Row) -> dict[str, Any]:
    return dict(zip(unique_names(row.headers), row.cells, strict=True))


def by_column(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Returns each column's cells, with None where a row lacks it."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
