"""Opens a file and hands it to the reader of its format."""

import gzip
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from keras_cabsa.src.data.datasets import marked_lines, semeval, triplets
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files import delimited, objects, workbooks
from keras_cabsa.src.data.files.cells import Row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import check_size, read_lines
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import HEADER_SEARCH_ROWS

_GZIP, _ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_file(path: Path, choices: Choices) -> Iterator[Row | Record]:
    """Yields a table's rows, or else records. The content decides the format."""
    if _is_parquet(path):
        return objects.read_parquet(path, choices)
    if not path.is_file():
        cause = "this is not a regular file" if path.exists() else "no such file"
        raise DataError(f"{path}: {cause}.")
    magic = _magic(path)
    if magic == _OLD_EXCEL:
        raise DataError(
            f"{path}: this is an old .xls workbook, or one with a password. Save it as "
            "xlsx or CSV."
        )
    if magic == _ZIP:
        return workbooks.read_xlsx(path, choices)
    is_packed = magic.startswith(_GZIP)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    lines = read_lines(path, choices, gzip.open if is_packed else open)
    return _read_text(lines, path, suffix, choices)


def check_file_size(path: Path) -> None:
    """Refuses a file whose rows are too large to hold in memory."""
    if path.is_file():
        check_size(path, path.stat().st_size)
    if _is_parquet(path):
        objects.check_parquet_size(path)


def _is_parquet(path: Path) -> bool:
    if path.is_dir():
        return any(path.rglob("*.parquet"))
    return path.is_file() and _magic(path) == _PARQUET


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _read_text(
    lines: Iterator[str], path: Path, suffix: str, choices: Choices
) -> Iterator[Row | Record]:
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    lines = chain(head, lines)
    filled = [line[:100_000].strip() for line in head if line.strip()]
    if not filled:
        raise DataError(f"{path}: the file is empty.")
    if "\0" in filled[0]:
        raise DataError(
            f"{path}: this is not a text, xlsx or Parquet file. Save it as CSV, or "
            "name its encoding with `encoding` (--encoding)."
        )
    opening = "\n".join(filled)
    if re.match(r"<(\?xml|!|sentences|Reviews)", opening):
        return semeval.read_semeval(lines, choices)
    is_json = re.match(r'(\[\s*)?\{\s*"|\[\s*\]$', opening) or suffix == ".json"
    named_as_lines = suffix in (".jsonl", ".ndjson") and opening[0] != "["
    if named_as_lines or (is_json and _is_json_lines(head)):
        return objects.read_json_lines(lines, choices)
    if is_json:
        check_size(path, path.stat().st_size)
        return objects.read_json("".join(lines), choices)
    if triplets.MARK in filled[0]:
        return triplets.read_triplets(lines, choices)
    layout = delimited.sniff(head, choices)
    is_plain = suffix in (".txt", "")
    # Below the first line, "Feedback" or "Reviews, ratings" is a text and not a header.
    is_first = not "".join(head[: layout.line]).strip()
    is_table = "aspect" in layout.roles or layout.separator == "\t" or not is_plain
    is_header = choices.header and (is_first or (len(layout.roles) > 1 and is_table))
    if not (is_header and layout.roles):
        if reader := marked_lines.reader_of(filled, choices):
            return reader(lines, choices)
        if is_plain and not choices.named:
            if not all("\t" in line for line in filled):
                return marked_lines.read_bare(lines, choices)
            choices.header, layout = False, delimited.Layout({}, "\t", 0)
    elif is_plain and layout.separator == delimited.ONE_COLUMN:
        return marked_lines.read_bare(lines, choices, after=layout.line + 1)
    return delimited.read_delimited(lines, layout, choices)


def _is_json_lines(head: list[str]) -> bool:
    filled = [line for line in head if line.strip()]
    try:
        return len(filled) > 1 and isinstance(json.loads(filled[0]), dict)
    except (ValueError, RecursionError):
        return False
