"""Reads the lines of a text file, which may be packed with gzip or zip."""

import contextlib
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import chardet

from keras_cabsa.src.data.files.choices import Choices
from keras_cabsa.src.data.files.errors import DataError

MAX_FILE_BYTES = 512 * 2**20
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
_SAMPLE_BYTES = 2**20
# chardet gives a few accents in a short file about 0.1, and a mere guess about 0.
_MIN_CONFIDENCE = 0.03
_ADVICE = "Save it as UTF-8, or name its encoding with `encoding` (--encoding)."
# The last two are what `zipfile` raises for a password and for an unknown method.
_UNPACKING_ERRORS = (
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    RuntimeError,
    NotImplementedError,
)


def check_size(path: Path, size: int) -> None:
    """Raises if a file, or what it unpacks to, is over the limit."""
    if size > MAX_FILE_BYTES:
        raise DataError(
            f"{path}: the file holds {size / 2**20:,.0f} MiB or more, and the limit is "
            f"{MAX_FILE_BYTES // 2**20} MiB."
        )


def magic_bytes(path: Path) -> bytes:
    """Returns a file's first four bytes, which tell the binary formats apart."""
    with path.open("rb") as file:
        return file.read(4)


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


def read_lines(path: Path, choices: Choices) -> Iterator[str]:
    """Yields a file's lines with their line ends as they are, which offsets count."""
    count = 0
    encoding = choices.encoding
    try:
        with _unpacked(path) as file:
            encoding = encoding or _detect_encoding(path, _telling_sample(file))
            choices.detected["encoding"] = encoding
            file.seek(0)
            with io.TextIOWrapper(file, encoding, newline="") as text:
                while line := text.readline(MAX_FILE_BYTES + 1):
                    count += 1
                    check_size(path, len(line))
                    yield line.lstrip("\ufeff") or "\n"
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path}, line {count + 1} or soon after: cannot read it as {encoding} "
            f"({error}). {_ADVICE}"
        ) from None
    except _UNPACKING_ERRORS as error:
        kind = "zip" if magic_bytes(path) == ZIP_MAGIC else "gzip"
        raise DataError(f"{path}: this {kind} file is damaged ({error}).") from None


@contextlib.contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file, or what it holds if it is packed and within the limit."""
    magic = magic_bytes(path)
    if magic == ZIP_MAGIC:
        with zipfile.ZipFile(path) as archive:
            member = only_member(archive)
            check_size(path, member.file_size)
            with archive.open(member) as file:
                yield file
    elif magic.startswith(GZIP_MAGIC):
        with gzip.open(path) as unpacked:
            check_size(path, unpacked.seek(MAX_FILE_BYTES + 1))
            unpacked.seek(0)
            yield cast(IO[bytes], unpacked)
    else:
        with path.open("rb") as file:
            yield file


def _telling_sample(file: IO[bytes]) -> bytes:
    """Returns a file's start, with the first block that is not ASCII if that is later."""
    start = file.read(_SAMPLE_BYTES)
    block = start
    while block and block.isascii() and b"\0" not in block:
        block = file.read(_SAMPLE_BYTES)
    # Ending at a line's end, a sample cuts no character in half.
    rest_of_line = b"" if b"\0" in block else file.readline(_SAMPLE_BYTES)
    opening = b"" if block is start else start[:1000]
    return opening + block + rest_of_line


def _detect_encoding(path: Path, sample: bytes) -> str:
    """Returns UTF-8 for what mostly is that, and else what chardet finds.

    chardet also honours a byte-order mark, and the declaration of an XML file.
    """
    # One bad byte must stop a UTF-8 file, and not garble all its other letters.
    text = sample.decode("utf-8", "surrogateescape")
    bad_bytes = len(re.findall("[\udc80-\udcff]", text))
    continuation_bytes = len(sample) - len(text)
    if bad_bytes <= continuation_bytes and "\0" not in text:
        return "utf-8"
    found = chardet.detect(sample, max_bytes=len(sample), compat_names=False)
    if found["encoding"] is None:
        return "utf-8"  # It is no text, which the format's reader will say.
    if found["confidence"] < _MIN_CONFIDENCE:
        raise DataError(f"{path}: its encoding cannot be told from its bytes. {_ADVICE}")
    return found["encoding"]
