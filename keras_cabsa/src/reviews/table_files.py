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

Tables = Mapping[str, pd.DataFrame]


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
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(about).removesuffix("}"))
        for name, table in tables.items():
            file.write(f',\n"{name}": ')
            file.writelines(
                json_list(dict(zip(table, x, strict=True)) for x in plain_rows(table))
            )
        file.write("}\n")


def _write_workbook(tables: Tables, about: dict[str, Any], path: Path) -> None:
    if (longest := max(map(len, tables.values()))) >= MAX_XLSX_ROWS:
        raise ValueError(
            f"A sheet holds {MAX_XLSX_ROWS:,} rows, and a table has {longest:,}. Write "
            ".json instead."
        )
    notes = {"model": about["model"]["name"]} | about["counts"] | about["reading"]
    others = tables["reviews"].drop(columns="texts")
    texts = pd.DataFrame(tables["reviews"].texts.tolist(), dtype=object)
    reviews = pd.concat(
        [others, texts.rename(columns=names_beside(texts, others))], axis=1
    )
    notes_table = pd.DataFrame(notes.items(), columns=["what", "value"])
    with new_workbook(path) as book:
        for name, table in {**tables, "reviews": reviews, "about": notes_table}.items():
            _fill_sheet(book.create_sheet(name.capitalize()), table)


def _fill_sheet(sheet: Any, table: pd.DataFrame) -> None:
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(table.shape[1])}{len(table) + 1}"
    for at, column in enumerate(table, 1):
        widest = max(len(str(value)) for value in [column, *table[column].head(50)])
        sheet.column_dimensions[get_column_letter(at)].width = min(widest + 3, 50)
    headers = [xlsx_cell(sheet, str(column)) for column in table]
    for header in headers:
        header.font = Font(bold=True)
    sheet.append(headers)
    for row in plain_rows(table):
        sheet.append([xlsx_cell(sheet, _one_value(value)) for value in row])


def _one_value(value: Any) -> Any:
    if isinstance(value, list):
        parts = (x.get("text", x) if isinstance(x, dict) else x for x in value)
        value = OPINION_SEPARATOR.join(map(str, parts)) or None
    elif isinstance(value, dict):
        value = ", ".join(f"{key}: {each}" for key, each in value.items())
    while isinstance(value, str) and (length := xlsx_length(value)) > MAX_XLSX_CELL:
        value = value[: len(value) * MAX_XLSX_CELL // length - 2] + "…"
    return value


def plain_rows(table: pd.DataFrame) -> Iterator[list[Any]]:
    """Yields rows of Python's own values, with None for any that is missing."""
    for row in table.itertuples(index=False, name=None):
        yield [*map(_plain, row)]


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if (
        value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float) and not math.isfinite(value))
    ):
        return None
    return (
        value.date()
        if isinstance(value, pd.Timestamp) and value == value.normalize()
        else value
    )
