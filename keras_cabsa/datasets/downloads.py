"""Finds a public file in the user's data folder, or downloads it once."""

import os
from pathlib import Path

from keras_cabsa._core.folders import cache_folder
from keras_cabsa.files.errors import DataError

DATA_VARIABLE = "KERAS_CABSA_DATA"


def data_folder() -> Path | None:
    folder = os.environ.get(DATA_VARIABLE)
    return Path(folder).expanduser() if folder else None


def fetch(relative: str, url: str, sha256: str) -> Path:
    """Returns `relative` under the data folder if it is there, else from the cache."""
    import pooch

    folder = data_folder()
    if folder and (folder / relative).is_file():
        return folder / relative
    cache = cache_folder()
    target = cache / relative
    try:
        pooch.retrieve(url, sha256, target.name, target.parent, progressbar=True)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Could not download {url} ({error}). Put that file at "
            f"{(folder or cache) / relative}, or set {DATA_VARIABLE} to a folder that "
            f"holds {relative}."
        ) from None
    return target
