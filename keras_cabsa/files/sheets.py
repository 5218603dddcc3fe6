"""Cells of an xlsx sheet, in which a user's text stays text and reads back the same."""

import datetime
import re
from typing import Any

MAX_XLSX_ROWS, MAX_XLSX_CELL = 2**20, 2**15 - 1
# What XML cannot hold, and what would be taken for Excel's spelling of it.
_NEEDS_CODE = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)
_FIRST_DAY = datetime.date(1900, 3, 1)  # Excel miscounts the days before it.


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
