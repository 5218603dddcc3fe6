"""Recognises a file's format, and hands the file to that format's reader.

To add a text format, write its reader and add a row to `TEXT_FORMATS`.
"""

import dataclasses
import functools
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from keras_cabsa.src.data.datasets import line_formats, semeval
from keras_cabsa.src.data.datasets.records import Record
from keras_cabsa.src.data.files import delimited, objects, workbooks
from keras_cabsa.src.data.files.cells import Row
from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.decoding import (
    ZIP_MAGIC,
    check_size,
    magic_bytes,
    only_member,
    read_lines,
)
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.files.headers import HEADER_SEARCH_ROWS

# The first bytes of two binary formats.
_PARQUET = b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@dataclasses.dataclass
class Opening:
    """The start of a text file, by which its format is recognised.

    Attributes:
        suffix: The file's ending in lower case, without any ".gz".
        lines: Its first lines, as they are.
    """

    suffix: str
    lines: list[str]
    choices: Choices

    @functools.cached_property
    def filled_lines(self) -> list[str]:
        """The lines that are not blank, stripped. There is at least one."""
        limit = delimited.MAX_SNIFFED_LINE
        return [line[:limit].strip() for line in self.lines if line.strip()]

    @functools.cached_property
    def layout(self) -> delimited.Layout:
        """The separator and header that the file has, if it is a table."""
        return delimited.sniff(self.lines, self.choices)

    @property
    def is_plain_text(self) -> bool:
        return self.suffix in (".txt", "")

    @property
    def has_known_header(self) -> bool:
        """Whether a line names a column that we know, such as "text" or "aspect"."""
        layout = self.layout
        if not self.choices.header or not layout.roles:
            return False
        lines_above = self.lines[: layout.header_line]
        if not "".join(lines_above).strip():
            return True
        # Below the first line, "Feedback" or "Reviews, ratings" may well be a text.
        if len(layout.roles) == 1:
            return False
        if not self.is_plain_text:
            return True
        return "aspect" in layout.roles or layout.separator == "\t"


class TextFormat(NamedTuple):
    """A format other than CSV and bare lines, which are the last resort.

    Attributes:
        name: What `inspect` shows.
        matches: Tells whether a file that opens so has this format.
        read: Turns all of a file's lines into a table's rows, or into records.
    """

    name: str
    matches: Callable[[Opening], bool]
    read: Callable[[Iterator[str], Choices], Iterator[Row | Record]]


def _is_xml(opening: Opening) -> bool:
    return bool(re.match(r"<(\?xml|!|sentences|Reviews)", opening.filled_lines[0]))


def _is_json(opening: Opening) -> bool:
    start = "\n".join(opening.filled_lines)
    opens_object = re.match(r'(\[\s*)?\{\s*"', start)
    is_empty_list = re.fullmatch(r"\[\s*\]", start)
    return bool(opens_object or is_empty_list) or opening.suffix == ".json"


def _is_json_lines(opening: Opening) -> bool:
    lines = [line for line in opening.lines if line.strip()]
    if opening.suffix in (".jsonl", ".ndjson") and not lines[0].strip().startswith("["):
        return True
    if len(lines) < 2 or not _is_json(opening):
        return False
    try:
        return isinstance(json.loads(lines[0]), dict)
    except (ValueError, RecursionError):
        return False


def _has_triplets(opening: Opening) -> bool:
    return line_formats.TRIPLET_MARK in opening.filled_lines[0]


def _has_placeholders(opening: Opening) -> bool:
    is_marked = any(line_formats.PLACEHOLDER in line for line in opening.filled_lines)
    return is_marked and not opening.has_known_header


def _has_inline_marks(opening: Opening) -> bool:
    is_marked = any(line_formats.OPEN in line for line in opening.filled_lines)
    return is_marked and not opening.has_known_header


def _has_tagged_words(opening: Opening) -> bool:
    lines = opening.filled_lines
    tagged = [line for line in lines if line_formats.TAGGED_WORD.fullmatch(line)]
    return len(tagged) > 0.9 * len(lines) and not opening.has_known_header


# The first that matches reads the file.
TEXT_FORMATS = (
    TextFormat("SemEval XML", _is_xml, semeval.read_semeval),
    TextFormat("JSON Lines", _is_json_lines, objects.read_json_lines),
    TextFormat("JSON", _is_json, objects.read_json),
    TextFormat("ASTE triplets", _has_triplets, line_formats.read_triplets),
    TextFormat(
        "three lines a row, with $T$", _has_placeholders, line_formats.read_three_lines
    ),
    TextFormat("PyABSA lines", _has_inline_marks, line_formats.read_inline),
    TextFormat("IOB tags", _has_tagged_words, line_formats.read_tagged_words),
)


def read_file(path: Path, choices: Choices) -> Iterator[Row | Record]:
    """Yields a table's rows, or the records of a format that is no table."""
    if _is_parquet(path):
        return objects.read_parquet(path, choices)
    if not path.is_file():
        cause = "this is not a regular file" if path.exists() else "no such file"
        raise DataError(f"{path}: {cause}.")
    magic = magic_bytes(path)
    if magic == _OLD_EXCEL:
        raise DataError(
            f"{path}: this is an old .xls workbook, or one with a password. Save it as "
            "xlsx or CSV."
        )
    name = _packed_name(path) if magic == ZIP_MAGIC else path.name
    if name is None:
        return workbooks.read_xlsx(path, choices)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return _read_text(read_lines(path, choices), suffix, choices)


def check_file_size(path: Path) -> None:
    """Refuses a file whose rows are too large to hold in memory."""
    if path.is_file():
        check_size(path, path.stat().st_size)
    if _is_parquet(path):
        objects.check_parquet_size(path)


def _is_parquet(path: Path) -> bool:
    if path.is_dir():
        return any(path.rglob("*.parquet"))
    return path.is_file() and magic_bytes(path) == _PARQUET


def _packed_name(path: Path) -> str | None:
    """Returns the name of the one text file in a zip archive, or None for a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            if any(name.startswith("xl/") for name in archive.namelist()):
                return None
            if "content.xml" in archive.namelist():
                raise DataError(
                    f"{path}: this is an ODS workbook. Save it as xlsx or CSV."
                )
            name = only_member(archive).filename
    except zipfile.BadZipFile:
        return None  # The reader of workbooks says that it is damaged.
    if name.lower().endswith((".xlsx", ".xls", ".parquet", ".gz", ".zip")):
        raise DataError(f"{path}: it holds {name!r}, which must be unpacked first.")
    return name


def _read_text(
    lines: Iterator[str], suffix: str, choices: Choices
) -> Iterator[Row | Record]:
    opening = Opening(suffix, list(islice(lines, HEADER_SEARCH_ROWS)), choices)
    lines = chain(opening.lines, lines)
    if not opening.filled_lines:
        raise DataError(f"{choices.name}: the file is empty.")
    if "\0" in opening.filled_lines[0]:
        raise DataError(
            f"{choices.name}: this is not a text, xlsx or Parquet file. Save it as CSV, "
            "or name its encoding with `encoding` (--encoding)."
        )
    for text_format in TEXT_FORMATS:
        if text_format.matches(opening):
            choices.detected["format"] = text_format.name
            return text_format.read(lines, choices)
    return _read_table_or_bare_lines(lines, opening, choices)


def _read_table_or_bare_lines(
    lines: Iterator[str], opening: Opening, choices: Choices
) -> Iterator[Row | Record]:
    """Reads a .txt file as one text a line unless it shows that it is a table."""
    layout = opening.layout
    if opening.has_known_header:
        if opening.is_plain_text and layout.separator == delimited.ONE_COLUMN:
            choices.detected["format"] = "one text a line, under a header"
            return line_formats.read_bare(
                lines, choices, header_lines=layout.header_line + 1
            )
        return delimited.read_delimited(lines, layout, choices)
    line_formats.refuse_unknown_markup(opening.filled_lines, choices)
    if not opening.is_plain_text or choices.named:
        return delimited.read_delimited(lines, layout, choices)
    if all("\t" in line for line in opening.filled_lines):
        choices.header = False
        return delimited.read_delimited(lines, delimited.Layout({}, "\t", 0), choices)
    choices.detected["format"] = "one text a line"
    return line_formats.read_bare(lines, choices)
