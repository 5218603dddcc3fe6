"""Reads one sheet of an xlsx workbook, a row at a time."""

import datetime
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from keras_cabsa.src.data.files.cells import (
    Row,
    as_headers,
    cell_text,
    fitted_row,
    unique_names,
)
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import check_size
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import (
    HEADER_SEARCH_ROWS,
    confirm_header,
    find_header,
    find_roles,
    numbered_headers,
)
from keras_cabsa.src.data.files.prose import text_columns

_NO_VALUE = (
    "a formula with no stored value. Open the workbook in a spreadsheet program and save "
    "it, which calculates its formulas"
)
# openpyxl shows neither of these when it streams stored values, so the XML is searched.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*>\s*<f[^>]*>[^<]*(?:</f>)?\s*'
    rb"(?:<v ?/>|<v></v>)?\s*</c>"
)


def read_xlsx(path: Path, choices: Choices) -> Iterator[Row]:
    import openpyxl

    choices.detected["format"] = "xlsx"
    try:
        with path.open("rb") as file, zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                page = _choose_sheet(book, choices)
                yield from _read_sheet(page, archive.read(page._worksheet_path), choices)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many errors through.
        raise DataError(
            f"{path}: this is a damaged workbook, or not an xlsx file ({error})."
        ) from None


def _head(page: Any) -> list[Any]:
    page.reset_dimensions()  # Some writers record too few rows.
    return [*islice(page.iter_rows(values_only=True), HEADER_SEARCH_ROWS)]


def _choose_sheet(book: Any, choices: Choices) -> Any:
    """Takes the sheet of labelled rows, or else the one with the most prose."""
    scores = {}
    for page in book.worksheets:
        if choices.sheet in (None, page.title) and any(map(any, head := _head(page))):
            at = find_header(head, choices.named)
            roles = find_roles(head[at], choices.named)
            table = {
                header: [
                    row[column] if column < len(row) else None for row in head[at + 1 :]
                ]
                for column, header in enumerate(unique_names(as_headers(head[at])))
            }
            cells = (cell for name in text_columns(table)[0] for cell in table[name])
            prose = sum(len(cell.split()) > 1 for cell in cells if isinstance(cell, str))
            is_named = bool(choices.named) and roles.keys() >= choices.named.keys()
            is_labelled = roles.keys() >= {"text", "aspect"}
            scores[page.title] = (
                is_named,
                is_labelled,
                prose * len(table),
                page.sheet_state == "visible",
            )
    tables = [title for title, score in scores.items() if score[1]]
    if not scores or len(tables) > 1:
        raise DataError(
            f"{choices.name}: choose a sheet that holds rows, among "
            f"{tables or book.sheetnames}, with `sheet` (--sheet)."
        )
    title = choices.detected["sheet"] = max(scores, key=scores.__getitem__)
    if others := [repr(each) for each in scores if each != title]:
        choices.warnings["sheet"] = (
            f"the sheet {title!r} was read, and not {' or '.join(others[:5])}. Choose "
            "with `sheet` (--sheet)"
        )
    return book[title]


def _read_sheet(page: Any, xml: bytes, choices: Choices) -> Iterator[Row]:
    from openpyxl.utils import cell as coordinates

    merged = defaultdict(list)
    for area in _MERGED.findall(xml):
        column, first, _, last = coordinates.range_boundaries(area.decode())
        merged[first].append((column - 1, last))
    empty = {
        coordinates.coordinate_to_tuple(x.decode()) for x in _UNCALCULATED.findall(xml)
    }
    del xml
    head, name = _head(page), f"{choices.name}, sheet {page.title!r}, row"
    skipped = find_header(head, choices.named) if choices.header else 0
    if confirm_header(head[skipped], choices):
        headers, skipped = as_headers(map(_value, head[skipped])), skipped + 1
    else:
        headers = numbered_headers(head)
    width = len(headers)
    carried: dict[int, tuple[Any, int]] = {}
    for number, cells in islice(enumerate(page.iter_rows(), 1), skipped, None):
        values = [_value(cell.value) for cell in cells] + [None] * (width - len(cells))
        cell_errors = {at: _NO_VALUE for at in range(width) if (number, at + 1) in empty}
        for at, cell in enumerate(cells):
            if cell.data_type == "e":
                cell_errors[at] = f"the spreadsheet error {cell.value}"
        if not (cell_errors or any(cell_text(value).strip() for value in values)):
            continue
        for at, (value, last) in carried.items():
            values[at] = value if number <= last else values[at]
        starting = (pair for pair in merged.get(number, ()) if pair[0] < width)
        carried |= {at: (values[at], last) for at, last in starting}
        row = fitted_row(f"{name} {number}", headers, values)
        row.cell_errors = cell_errors
        yield row


def _value(value: Any) -> Any:
    if isinstance(value, str):  # Excel writes a carriage return as _x000D_.
        text = re.sub("_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), value)
        # The codes are those of UTF-16, in which an emoji has two.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    is_day = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if is_day else value
