"""Writes rows as JSON, CSV or xlsx, in which a user's text stays text."""

import contextlib
import csv
import datetime
import enum
import errno
import io
import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from keras_cabsa.src.data.files.cells import FORMULA
from keras_cabsa.src.utils.atomic import naming_full_disk
from keras_cabsa.src.utils.outputs import keeping_edits

Rows = Iterable[Mapping[str, Any]]

MAX_XLSX_ROWS = 2**20
MAX_XLSX_CELL = 2**15 - 1
# What XML cannot hold, and what would be taken for Excel's spelling of it.
_NEEDS_ESCAPE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)
_SHEET_END = b"</worksheet>"
_FIRST_DAY = datetime.date(1900, 3, 1)  # Excel miscounts the days before it.


@contextlib.contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """Yields a write-only workbook, and then saves it as `path`."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    # Saved in memory, since the library leaves its archive open if a write fails.
    content = io.BytesIO()
    # It streams each sheet to a temporary file.
    with naming_full_disk(tempfile.gettempdir()):
        try:
            yield book
            for sheet in book.worksheets:
                sheet.close()
                _check_whole(Path(sheet._writer.out))
            book.save(content)
        except BaseException:
            for sheet in book.worksheets:
                _discard(sheet)
            raise
    path.write_bytes(content.getbuffer())


def _check_whole(sheet_file: Path) -> None:
    """Raises if a sheet is cut short: lxml keeps quiet if its last write fails."""
    with sheet_file.open("rb") as file:
        file.seek(max(sheet_file.stat().st_size - len(_SHEET_END), 0))
        if file.read() != _SHEET_END:
            raise OSError(errno.ENOSPC, "A sheet was cut short")


def _discard(sheet: Any) -> None:
    """Ends a sheet's streams, which would print errors when collected, and its file."""
    for stream in (sheet._rows, sheet._writer):
        with contextlib.suppress(Exception):
            stream.close()
    with contextlib.suppress(Exception):
        sheet._writer.cleanup()


def _escaped(text: str) -> str:
    """Spells what XML cannot hold as Excel does, such as `_x001B_`."""
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def xlsx_length(text: str) -> int:
    """Counts UTF-16 units as Excel does, so an emoji is two."""
    return len(_escaped(text).encode("utf-16-le")) // 2


def check_cell(value: Any) -> None:
    """Raises if a value is too long for a workbook's cell."""
    length = xlsx_length(str(value))
    if length > MAX_XLSX_CELL:
        raise ValueError(
            f"A cell holds {MAX_XLSX_CELL:,} characters, and one text has {length:,}. "
            "Write CSV instead."
        )


def _is_native(value: Any) -> bool:
    """Tells whether a spreadsheet holds a value exactly as a number or a date.

    It has no time zones, and rounds numbers to 15 digits.
    """
    if getattr(value, "tzinfo", None):
        return False
    if isinstance(value, datetime.date):
        return value.toordinal() >= _FIRST_DAY.toordinal()
    if isinstance(value, int):
        return abs(value) < 10**15
    return value is None or isinstance(value, float | datetime.time | datetime.timedelta)


def xlsx_cell(sheet: Any, value: Any) -> Any:
    """Returns what to append for `value` to a sheet of a write-only workbook."""
    from openpyxl.cell import WriteOnlyCell

    if _is_native(value):
        return value
    check_cell(value)
    # A carriage return survives only because openpyxl writes through lxml.
    cell = WriteOnlyCell(sheet, _escaped(str(value)))
    cell.data_type = "s"  # Never a formula or an error code.
    return cell


class Format(enum.StrEnum):
    """A form in which rows can be written. Its value is the file's ending."""

    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"

    @classmethod
    def of(cls, path: Path | None, asked: "Format | None") -> "Format":
        """Returns the format that a file's ending names, or else the one asked for."""
        if asked is cls.XLSX and not path:
            raise ValueError("--format xlsx needs --out.")
        ending = path.suffix.removeprefix(".").lower() if path else ""
        if ending == "ndjson":
            ending = "jsonl"
        if not ending:
            return asked or cls.JSONL
        if asked and ending in (asked, "txt", "out"):
            return asked
        if not asked and ending in list(cls):
            return cls(ending)
        allowed = [asked] if asked else list(cls)
        endings = ", ".join(f".{each}" for each in allowed)
        raise ValueError(f"Cannot write {path}: its name must end in {endings}.")

    @property
    def is_table(self) -> bool:
        return self not in (Format.JSON, Format.JSONL)


def write_rows(
    rows: Rows, columns: Sequence[str], path: Path | None, format: Format
) -> None:
    """Writes to a file, which appears only once it is whole, or to standard output."""
    if not path:
        _write_text(rows, columns, _Terminal(), format)
        return
    with keeping_edits(path) as draft:
        if format is Format.XLSX:
            _write_xlsx(_table(rows, columns), draft)
            return
        # Excel needs the byte-order mark.
        encoding = "utf-8-sig" if format.is_table else "utf-8"
        with draft.open("w", encoding=encoding, newline="") as file:
            _write_text(rows, columns, file, format)


def _write_text(
    rows: Rows, columns: Sequence[str], stream: "TextIO | _Terminal", format: Format
) -> None:
    if format.is_table:
        writer = csv.writer(stream, "excel" if format is Format.CSV else "excel-tab")
        for cells in _table(rows, columns):
            writer.writerow(map(_defuse_formula, cells))
    elif format is Format.JSON:
        for part in json_list(rows):
            stream.write(part)
    else:
        # Non-ASCII is escaped, so that no line separator can split a record.
        for row in rows:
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
    """Yields the header, and then each row's cells."""
    yield columns
    for row in rows:
        yield [one_cell(row.get(name)) for name in columns]


def one_cell(value: Any) -> Any:
    """Returns a list or a dict as JSON, and any other value as it is."""
    is_nested = isinstance(value, dict | list)
    return json.dumps(value, default=str, ensure_ascii=False) if is_nested else value


def _defuse_formula(value: Any) -> Any:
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
