"""Writes rows as JSON, CSV or xlsx, in which a user's text stays text."""

import contextlib
import csv
import enum
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_cabsa.files.cells import FORMULA
from keras_cabsa.files.outputs import keeping_edits
from keras_cabsa.files.sheets import MAX_XLSX_ROWS, new_workbook, xlsx_cell

Rows = Iterable[Mapping[str, Any]]


class Format(enum.StrEnum):
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"

    @classmethod
    def of(cls, path: Path | None, asked: "Format | None") -> "Format":
        """Returns the format that a file's ending names, or else the one asked for."""
        ending = path.suffix[1:].lower().replace("ndjson", "jsonl") if path else ""
        if asked is cls.XLSX and not path:
            raise ValueError("--format xlsx needs --out.")
        if ending in tuple(cls) and asked in (None, ending):
            return cls(ending)
        if not ending or (asked and ending in ("txt", "out")):
            return asked or cls.JSONL
        endings = ", ".join(f".{each}" for each in ([asked] if asked else cls))
        raise ValueError(f"Cannot write {path}: its name must end in {endings}.")

    @property
    def is_table(self) -> bool:
        return self not in (Format.JSON, Format.JSONL)


def write_rows(
    rows: Rows, columns: Sequence[str], path: Path | None, format: Format
) -> None:
    """Writes to a file, which appears only once it is whole, or to standard output."""
    with contextlib.ExitStack() as stack:
        stream: Any = _Terminal()
        if path:
            draft = stack.enter_context(keeping_edits(path))
            if format is Format.XLSX:
                return _write_xlsx(_table(rows, columns), draft)
            # Excel needs the byte-order mark.
            encoding = "utf-8-sig" if format.is_table else "utf-8"
            stream = stack.enter_context(draft.open("w", encoding=encoding, newline=""))
        if format.is_table:
            writer = csv.writer(stream, "excel" if format is Format.CSV else "excel-tab")
            writer.writerows(map(_inert, cells) for cells in _table(rows, columns))
        elif format is Format.JSON:
            for part in json_list(rows):
                stream.write(part)
        else:
            for row in rows:  # Escaped, so that no line separator can split a record.
                stream.write(json.dumps(row, default=str) + "\n")


def json_list(rows: Rows) -> Iterator[str]:
    """Yields a JSON list in parts, one row a line."""
    yield "["
    for at, row in enumerate(rows):
        yield ",\n" if at else "\n"
        yield json.dumps(row, default=str)
    yield "]\n"


class _Terminal:
    """Standard output, where one mark stands in for each control character."""

    def write(self, text: str) -> None:
        control = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)"
        sys.stdout.write(re.sub(control, "\ufffd", text))


def _table(rows: Rows, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
    yield columns
    for row in rows:
        yield [one_cell(row.get(name)) for name in columns]


def one_cell(value: Any) -> Any:
    is_nested = isinstance(value, dict | list)
    return json.dumps(value, default=str, ensure_ascii=False) if is_nested else value


def _inert(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str) or re.fullmatch(r"[-+]\d+(\.\d+)?", value):
        return value
    return "'" + value if re.match(FORMULA, value) else value


def _write_xlsx(table: Iterable[Sequence[Any]], path: Path) -> None:
    with new_workbook(path) as book:
        sheet = book.create_sheet("Answers")
        sheet.freeze_panes = "A2"
        for count, cells in enumerate(table):
            if count == MAX_XLSX_ROWS:
                raise ValueError(f"A sheet holds {count:,} rows. Write CSV instead.")
            sheet.append([xlsx_cell(sheet, cell) for cell in cells])
