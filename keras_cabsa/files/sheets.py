"""Workbooks in which a user's text stays text and reads back the same."""

import contextlib
import datetime
import errno
import io
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_cabsa._core.atomic import naming_full_disk

MAX_XLSX_ROWS, MAX_XLSX_CELL = 2**20, 2**15 - 1
# What XML cannot hold, and what would be taken for Excel's spelling of it.
_NEEDS_CODE = re.compile(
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


def _coded(text: str) -> str:
    return _NEEDS_CODE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def xlsx_length(text: str) -> int:
    """Counts UTF-16 units as Excel does, so an emoji is two."""
    return len(_coded(text).encode("utf-16-le")) // 2


def check_cell(value: Any) -> None:
    if (length := xlsx_length(str(value))) > MAX_XLSX_CELL:
        raise ValueError(
            f"A cell holds {MAX_XLSX_CELL:,} characters, and one text has {length:,}. "
            "Write CSV instead."
        )


def _is_native(value: Any) -> bool:
    """A spreadsheet has no time zones, and rounds numbers to 15 digits."""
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
    cell = WriteOnlyCell(sheet, _coded(str(value)))
    cell.data_type = "s"  # Never a formula or an error code.
    return cell
