"""Word vectors from GloVe and word2vec text files."""

import codecs
import contextlib
import dataclasses
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from keras_cabsa.src.data.datasets.named import data_folder, fetch
from keras_cabsa.src.data.files.decoding import only_member
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.text.characters import fold

GLOVE_URL = "https://nlp.stanford.edu/data/glove.840B.300d.zip"
GLOVE_SHA256 = "c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f"


@dataclasses.dataclass(frozen=True, eq=False)
class WordVectors:
    """Lower-case `words` and their vectors, one row of `matrix` each."""

    words: Sequence[str]
    matrix: np.ndarray

    def __post_init__(self) -> None:
        shape = np.shape(self.matrix)
        if len(shape) != 2 or shape[0] != len(self.words):
            raise ValueError(
                f"`matrix` must have a row for each of the {len(self.words)} words, "
                f"got shape {shape}."
            )

    def __repr__(self) -> str:
        return f"<WordVectors of shape {np.shape(self.matrix)}>"


def load_vectors(
    source: str | os.PathLike[str] = "glove",
    *,
    words: Iterable[str] = (),
    most_frequent: int = 50_000,
) -> WordVectors:
    """Streams a vector file, keeping only the words that a model should know.

    Words are folded to lower case, and a lower-case entry wins over its variants.

    Args:
        source: A GloVe or word2vec text file (plain, gz or zip), or "glove" for
            `vectors/glove.840B.300d*` in `KERAS_CABSA_DATA`, else a 2 GB download.
        words: Words to keep wherever they stand. One that the file lacks gets a
            small random vector, the same each time.
        most_frequent: How many words to keep from the top of the file besides.
    """
    path = _find_glove() if source == "glove" else Path(source).expanduser()
    wanted = dict.fromkeys(map(fold, words))
    found: dict[str, np.ndarray] = {}
    has_lower_case_entry: set[str] = set()
    for place, word, values in _entries(path):
        key = fold(word)
        if key in has_lower_case_entry or (key in found and word != key):
            continue
        if key in found or key in wanted or len(found) < most_frequent:
            try:
                found[key] = np.array(values.split(), "float32")
            except ValueError as error:
                raise DataError(f"{place}: {error}.") from None
            if not np.isfinite(found[key]).all():
                raise DataError(f"{place}: the vector is not finite.")
            if word == key:
                has_lower_case_entry.add(key)
    if not found:
        raise DataError(f"{path}: the file holds none of the words.")
    known = np.stack(list(found.values()))
    missing = [word for word in wanted if word not in found]
    noise = np.random.default_rng(0).normal(size=(len(missing), known.shape[1]))
    matrix = np.concatenate([known, noise * known.std() / 4], dtype="float32")
    return WordVectors([*found, *missing], matrix)


def _find_glove() -> Path:
    folder = data_folder()
    local = sorted(folder.glob("vectors/glove.840B.300d*")) if folder else []
    if local:
        return local[0]
    return fetch("vectors/glove.840B.300d.zip", GLOVE_URL, GLOVE_SHA256)


def _entries(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Yields each line's place, word and unparsed numbers."""
    width = 0
    try:
        with _open(path) as file:
            for at, line in enumerate(file, 1):
                line = line.replace(b"\t", b" ").strip()
                if not width:
                    line = line.removeprefix(codecs.BOM_UTF8)
                    width = _vector_width(line)
                if not line or not width:
                    continue
                # Counting spaces is quick, and is right unless some are doubled.
                count = line.count(b" ")
                if count != width:
                    count = len(line.split()) - 1
                if count < width:
                    raise DataError(
                        f"{path}, line {at}: expected a word and {width} numbers. "
                        "Binary vector files are not supported."
                    )
                # GloVe has a few words with spaces in them, which no text can match.
                if count == width:
                    word, _, values = line.partition(b" ")
                    yield f"{path}, line {at}", word.decode(errors="replace"), values
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path}: cannot read the vectors ({error}).") from None


def _vector_width(line: bytes) -> int:
    """Counts a line's numbers. word2vec's header, of a count and a width, has none."""
    cells = line.split()
    is_header = len(cells) == 2 and all(cell.isdigit() for cell in cells)
    if is_header or not cells:
        return 0
    return len(cells) - 1


@contextlib.contextmanager
def _open(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix == ".gz":
        with gzip.open(path) as unpacked:
            yield unpacked
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive, archive.open(only_member(archive)) as file:
            yield file
    else:
        with path.open("rb") as file:
            yield file
