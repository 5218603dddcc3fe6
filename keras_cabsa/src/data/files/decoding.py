"""Reads the lines of a text file, which may be packed with gzip."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError

MAX_FILE_BYTES = 512 * 2**20
# Those in which spreadsheets save. Rarer ones would only be mistaken for these.
_ENCODINGS = """utf-16 cp1250 cp1251 cp1252 cp1253
    cp1254 cp1255 cp1256 cp874 cp932 cp949 gb18030 big5 koi8-r""".split()  # noqa: SIM905
# A declaration that can be read as ASCII is not in UTF-16 or UTF-32, whatever it says.
_XML_DECLARATION = re.compile(
    rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf-?(?:16|32))([\w.-]+)""", re.IGNORECASE
)
_ADVICE = "Save it as UTF-8, or name its encoding with `encoding` (--encoding)."


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"{path}: the file holds {size / 2**20:,.0f} MiB or more, and the limit is "
            f"{MAX_FILE_BYTES // 2**20} MiB."
        )


def only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Returns the one file in a zip archive, and raises if it has several."""
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX")
    ]
    if len(members) != 1:
        names = [member.filename for member in members[:10]]
        raise DataError(f"{archive.filename}: it holds {names}. Unpack the one you want.")
    return members[0]


def read_lines(path: Path, choices: Choices, opener: Any = open) -> Iterator[str]:
    """Line ends are kept as they are, since offsets count them."""
    at, encoding = 0, choices.encoding
    try:
        with opener(path, "rb") as file:
            encoding = encoding or _encoding(file.read(2**20))
            if opener is gzip.open:
                check_size(path, file.seek(MAX_FILE_BYTES + 1))
        choices.detected["encoding"] = encoding
        with opener(path, "rt", encoding=encoding, newline="") as file:
            while line := file.readline(MAX_FILE_BYTES + 1):
                at += 1
                check_size(path, len(line))
                yield line.lstrip("\ufeff") or "\n"
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path}, line {at + 1} or soon after: cannot read it as {encoding} "
            f"({error}). {_ADVICE}"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path}: this gzip file is damaged ({error}).") from None


def _encoding(head: bytes) -> str:
    declaration = _XML_DECLARATION.match(head)
    if declaration:
        return declaration[1].decode().lower()
    # One bad byte must stop a UTF-8 file, and not garble all its other letters.
    valid = head.decode("utf-8", "ignore")
    if len(valid.encode()) - len(valid) >= len(head) - len(valid.encode()):
        return "utf-8"
    found = chardet.detect(
        head, max_bytes=len(head), include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"
