"""Reads the table in an xlsx workbook, which may run over several sheets."""

import dataclasses
import datetime
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from keras_cabsa.src.data.files.cells import (
    Row,
    as_headers,
    by_column,
    cell_text,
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
    header_key,
    numbered_headers,
)
from keras_cabsa.src.data.files.prose import LIKELY_TEXT, likeliest_text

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
# A column without a header belongs to the table if this share of the rows fill it.
_FILLED_SHARE = 0.3


class _SheetScore(NamedTuple):
    """How likely a sheet is the one to read. Earlier fields count first."""

    has_named_columns: bool
    has_labelled_rows: bool
    has_text: bool
    is_visible: bool
    is_headed_as_text: bool
    text_cells: int


@dataclasses.dataclass
class _Sheet:
    """An openpyxl worksheet, its first rows, and the index of the header among them."""

    worksheet: Any
    head: list[Sequence[Any]]
    header_row: int

    @property
    def title(self) -> str:
        return self.worksheet.title

    @property
    def header_keys(self) -> set[str]:
        return {header_key(cell) for cell in self.head[self.header_row]} - {""}

    def score(self, choices: Choices) -> _SheetScore:
        header = self.head[self.header_row]
        roles = find_roles(header, choices.named)
        names = unique_names(as_headers(header))
        rows = self.head[self.header_row + 1 :]
        text = likeliest_text(by_column(dict(zip(names, x, strict=False)) for x in rows))
        if text and text.score < LIKELY_TEXT:
            text = None
        return _SheetScore(
            has_named_columns=bool(choices.named) and roles.keys() >= set(choices.named),
            has_labelled_rows=roles.keys() >= {"text", "aspect"},
            has_text=text is not None,
            is_visible=self.worksheet.sheet_state == "visible",
            is_headed_as_text=bool(text and text.header_score),
            text_cells=text.measures.count * len(names) if text else 0,
        )


def read_xlsx(path: Path, choices: Choices) -> Iterator[Row]:
    """Yields the rows of the likeliest sheet, and of any others with its headers."""
    import openpyxl

    choices.detected["format"] = "xlsx"
    try:
        with path.open("rb") as file, zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                strays: list[str] = []
                for sheet in _choose_sheets(book, choices):
                    yield from _read_sheet(sheet, archive, choices, strays)
    except DataError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many errors through.
        raise DataError(
            f"{path}: this is a damaged workbook, or not an xlsx file ({error})."
        ) from None
    if strays:
        choices.warnings["stray cells"] = (
            f"{len(strays):,} cell(s) beside the table were not read, such as {strays[0]}"
        )


def _filled_sheets(book: Any, choices: Choices) -> Iterator[_Sheet]:
    for worksheet in book.worksheets:
        if choices.sheet in (None, worksheet.title):
            worksheet.reset_dimensions()  # Some writers record too few rows.
            head = list(islice(worksheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS))
            if any(map(any, head)):
                yield _Sheet(worksheet, head, find_header(head, choices.named))


def _choose_sheets(book: Any, choices: Choices) -> list[_Sheet]:
    """Takes the sheet of labelled rows, or else those with the likeliest reviews."""
    sheets = list(_filled_sheets(book, choices))
    scores = {sheet.title: sheet.score(choices) for sheet in sheets}
    # Labelled sheets are often a training and a test part, which must not be joined.
    labelled = [title for title, score in scores.items() if score.has_labelled_rows]
    if not sheets or len(labelled) > 1:
        raise DataError(
            f"{choices.name}: choose a sheet that holds rows, among "
            f"{labelled or book.sheetnames}, with `sheet` (--sheet)."
        )
    best = max(sheets, key=lambda sheet: scores[sheet.title])
    chosen = [
        sheet
        for sheet in sheets
        if sheet.header_keys == best.header_keys
        and scores[sheet.title].is_visible == scores[best.title].is_visible
    ]
    titles = [sheet.title for sheet in chosen]
    choices.detected["sheet"] = ", ".join(titles)
    others = [repr(title) for title in scores if title not in titles]
    if others:
        choices.warnings["sheet"] = (
            f"the sheet {' and '.join(map(repr, titles))} was read, and not "
            f"{' or '.join(others[:5])}. Choose with `sheet` (--sheet)"
        )
    return chosen


def _headers(sheet: _Sheet, choices: Choices) -> tuple[tuple[str, ...], int]:
    """Returns a sheet's headers, and how many rows stand above its data."""
    first = sheet.header_row if choices.header else 0
    if not confirm_header(sheet.head[first], choices):
        return numbered_headers(sheet.head), first
    headers = as_headers(map(_value, sheet.head[first]))
    rows = [row for row in sheet.head[first + 1 :] if any(row)]
    for index in range(len(headers), max(map(len, rows), default=0)):
        filled = [row for row in rows if index < len(row) and row[index] is not None]
        if len(filled) > max(_FILLED_SHARE * len(rows), 1):
            headers += ("",) * (index + 1 - len(headers))
    return headers, first + 1


def _read_sheet(
    sheet: _Sheet, archive: zipfile.ZipFile, choices: Choices, strays: list[str]
) -> Iterator[Row]:
    """Yields a sheet's rows, and adds the places of cells beside them to `strays`."""
    merges, uncalculated = _scan_xml(archive.read(sheet.worksheet._worksheet_path))
    headers, rows_above = _headers(sheet, choices)
    width = len(headers)
    # For each column, the value of its latest merged cell and that cell's last row.
    merged: dict[int, tuple[Any, int]] = {}
    numbered_rows = enumerate(sheet.worksheet.iter_rows(), 1)
    for number, cells in islice(numbered_rows, rows_above, None):
        for cell in cells[width:]:
            if cell_text(cell.value).strip():
                strays.append(f"{cell.coordinate} in {sheet.title!r}")
        values = [_value(cell.value) for cell in cells[:width]]
        values += [None] * (width - len(values))
        errors = {
            index: _NO_VALUE for index in uncalculated.get(number, ()) if index < width
        }
        for index, cell in enumerate(cells[:width]):
            if cell.data_type == "e":
                errors[index] = f"the spreadsheet error {cell.value}"
        if not errors and not any(cell_text(value).strip() for value in values):
            continue
        for index, (value, last_row) in merged.items():
            if number <= last_row:
                values[index] = value
        for index, last_row in merges.get(number, ()):
            if index < width:
                merged[index] = (values[index], last_row)
        place = f"{choices.name}, sheet {sheet.title!r}, row {number}"
        yield Row(place, headers, values, cell_errors=errors)


def _scan_xml(
    xml: bytes,
) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[int]]]:
    """Finds the merged cells and the formulas without a value, both by row number.

    A merged cell is its column's index and its last row. A formula is its column's index.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    merges = defaultdict(list)
    for area in _MERGED.findall(xml):
        column, first_row, _, last_row = range_boundaries(area.decode())
        merges[first_row].append((column - 1, last_row))
    uncalculated = defaultdict(list)
    for coordinate in _UNCALCULATED.findall(xml):
        row, column = coordinate_to_tuple(coordinate.decode())
        uncalculated[row].append(column - 1)
    return merges, uncalculated


def _value(value: Any) -> Any:
    """Returns a cell's text without Excel's escapes, or its midnight as a date."""
    if isinstance(value, str):
        # Excel writes a carriage return as _x000D_.
        text = re.sub("_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), value)
        # The codes are those of UTF-16, in which an emoji has two.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    is_day = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if is_day else value
