"""Reads texts in which no aspect is marked."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_cabsa.datasets.dataset import AspectDataset
from keras_cabsa.datasets.rows import RowReader
from keras_cabsa.files.errors import DataError, shorten


def read_texts(
    source: Any,
    *,
    text_column: str | None = None,
    skip_bad_rows: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> list[str]:
    """Returns the texts of anything that `read` takes, or the lines of a .txt file.

    Args:
        source: A table or a path. Any aspects and labels in it are passed over.
        text_column: The header of the texts, if it is not a usual one.
        skip_bad_rows: Whether a row that cannot be read is left out, with a warning.
        sheet: The xlsx sheet, if several hold a table.
        encoding: The file's, if it is not recognised.
        header: Whether the table has one.
    """
    reader = RowReader(
        source, {"text": text_column}, skip_bad_rows, sheet, encoding, header
    )
    reader.check_size()
    texts = [text for _, text in reader.texts()]
    reader.warn(unused=("aspect", "label"))
    return texts


def as_texts(source: Any) -> list[str]:
    """Reads what a model is handed: strings, a data set, a table or a path."""
    if isinstance(source, AspectDataset):
        return source.texts
    if isinstance(source, str) and not os.path.isfile(Path(source).expanduser()):  # noqa: PTH113
        raise DataError(f"{shorten(source)} is not a file. Give texts as a list.")
    if not isinstance(source, str | os.PathLike | Mapping) and not hasattr(
        source, "itertuples"
    ):
        source = list(source)
        if not source:
            return []
        if not isinstance(source[0], Mapping):
            source = {"text": source}
    return read_texts(source)
