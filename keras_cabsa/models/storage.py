"""The stored format's version, and safe writing and reading of model files."""

import contextlib
import os
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

FORMAT_VERSION = 1


def without_version(config: dict[str, Any]) -> dict[str, Any]:
    """Checks a model's config for a format that this release can read."""
    config = dict(config)
    version = config.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model is stored in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_cabsa."
        )
    return config


def uncompiled(model: Any) -> Any:
    """Leaves compiling to `load_model`, so that `compile=False` means what it says."""
    model.optimizer, model.compiled = None, False
    return model


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` only if all went well."""
    path = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def load(path: str | os.PathLike[str], *, compile: bool = True) -> Any:
    """Is `keras.saving.load_model`, with plain errors for the wrong kind of file."""
    if not Path(path).is_file():
        raise ValueError(f"{path}: no such file. Give the .keras file of a model.")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path}: this is not a .keras file, or it was cut short.")
    try:
        model = keras.saving.load_model(path, compile=compile)
    except Exception as error:  # Damage surfaces from zipfile, json, h5py or Keras.
        cause = str(error).strip().rpartition("Exception encountered: ")[2][:300]
        raise ValueError(f"{path}: cannot load this model ({cause}).") from error
    if not hasattr(model, "classify"):
        raise ValueError(f"{path}: this is a Keras model, but not a keras_cabsa one.")
    return model
