"""Writes a report's tables as a workbook or as JSON."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_cabsa.src.data.files.cells import OPINION_SEPARATOR, names_beside
from keras_cabsa.src.data.files.writers import (
    MAX_XLSX_CELL,
    MAX_XLSX_ROWS,
    json_list,
    new_workbook,
    xlsx_cell,
    xlsx_length,
)
from keras_cabsa.src.reviews.codebook.forms import sheet_of

Tables = Mapping[str, pd.DataFrame]
# A column is as wide as its first rows need, in characters.
_ROWS_MEASURED = 50
_COLUMN_MARGIN = 3
_MAX_COLUMN_WIDTH = 50


def writer_for(path: Path) -> Callable[[Tables, dict[str, Any], Path], None] | None:
    """Returns the writer that a report's name asks for, or None for a page."""
    writers = {
        ".html": None,
        ".htm": None,
        ".xlsx": _write_workbook,
        ".json": _write_json,
    }
    if path.suffix.lower() not in writers:
        raise ValueError(
            f"A report's name must end in .html, .xlsx or .json, got {path}."
        )
    return writers[path.suffix.lower()]


def _write_json(tables: Tables, about: dict[str, Any], path: Path) -> None:
    """Writes `about` and the tables as one object, a row at a time."""
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(about).removesuffix("}"))
        for name, table in tables.items():
            file.write(f',\n"{name}": ')
            records = (dict(zip(table, row, strict=True)) for row in plain_rows(table))
            file.writelines(json_list(records))
        file.write("}\n")


def _write_workbook(tables: Tables, about: dict[str, Any], path: Path) -> None:
    """Writes a sheet for each table, for the codebook, and for what was read."""
    longest = max(len(table) for table in tables.values())
    if longest >= MAX_XLSX_ROWS:
        raise ValueError(
            f"A sheet holds {MAX_XLSX_ROWS:,} rows, and a table has {longest:,}. Write "
            ".json instead."
        )
    notes = {"model": about["model"]["name"]} | about["counts"] | about["reading"]
    sheets = {
        **tables,
        "reviews": _with_a_column_a_text(tables["reviews"]),
        "codebook": sheet_of(about["codebook"]),
        "about": pd.DataFrame(notes.items(), columns=["what", "value"]),
    }
    with new_workbook(path) as book:
        for name, table in sheets.items():
            _fill_sheet(book.create_sheet(name.capitalize()), table)


def _with_a_column_a_text(reviews: pd.DataFrame) -> pd.DataFrame:
    """Spreads `texts`, which holds a dict for each review, over columns."""
    others = reviews.drop(columns="texts")
    texts = pd.DataFrame(reviews.texts.tolist(), dtype=object)
    return pd.concat([others, texts.rename(columns=names_beside(texts, others))], axis=1)


def _fill_sheet(sheet: Any, table: pd.DataFrame) -> None:
    """Writes a table under a bold header that stays in view, and can filter."""
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(table.shape[1])}{len(table) + 1}"
    for number, column in enumerate(table, start=1):
        measured = [column, *table[column].head(_ROWS_MEASURED)]
        width = max(len(str(value)) for value in measured) + _COLUMN_MARGIN
        dimensions = sheet.column_dimensions[get_column_letter(number)]
        dimensions.width = min(width, _MAX_COLUMN_WIDTH)
    headers = [xlsx_cell(sheet, str(column)) for column in table]
    for header in headers:
        header.font = Font(bold=True)
    sheet.append(headers)
    for row in plain_rows(table):
        sheet.append([xlsx_cell(sheet, _cell_value(value)) for value in row])


def _cell_value(value: Any) -> Any:
    """Spells out a list or a dict as text, and shortens text to what a cell holds."""
    if isinstance(value, list):
        parts = [
            part.get("text", part) if isinstance(part, dict) else part for part in value
        ]
        value = OPINION_SEPARATOR.join(map(str, parts)) or None
    elif isinstance(value, dict):
        value = ", ".join(f"{key}: {each}" for key, each in value.items())
    return _shorten(value) if isinstance(value, str) else value


def _shorten(text: str) -> str:
    # A character may count as several, so one cut in proportion may not be enough.
    while xlsx_length(text) > MAX_XLSX_CELL:
        num_fitting = len(text) * MAX_XLSX_CELL // xlsx_length(text)
        text = text[: num_fitting - 2] + "…"
    return text


def plain_rows(table: pd.DataFrame) -> Iterator[list[Any]]:
    """Yields rows of Python's own values, with None for any that is missing."""
    for row in table.itertuples(index=False, name=None):
        yield [_plain(value) for value in row]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.date()
    return value
