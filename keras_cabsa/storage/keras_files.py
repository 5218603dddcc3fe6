"""Reads and writes .keras files."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from keras_cabsa._core.atomic import AnyPath, replacing
from keras_cabsa._core.backends import blank_matrices


def save_whole(
    save: Callable[..., None], path: Any, overwrite: bool, zipped: Any
) -> None:
    """Calls Keras's `save` so that a failure leaves an earlier file as it was."""
    path = os.fspath(path)
    is_folder = zipped is False or path.startswith("hf://")
    # Keras would write an .h5 file that nothing opens.
    if not (is_folder or path.endswith(".keras")):
        raise ValueError(
            f"{path}: a model's file must end in .keras. For a folder, call "
            "`save_to_preset`, and for a SavedModel, `export`."
        )
    if is_folder or "://" in path:
        save(path, overwrite, zipped)
    elif not overwrite and Path(path).exists():
        raise FileExistsError(f"{path} exists, and `overwrite` is false.")
    else:
        with replacing(path) as draft:
            save(draft)


def load_file(path: AnyPath, *, compile: bool) -> Any:
    """Is `keras.saving.load_model`, with plain errors for the wrong kind of file."""
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path}: this is not a .keras file, or it was cut short.")
    try:
        with blank_matrices():
            model = keras.saving.load_model(path, compile=compile)
    except Exception as error:  # Damage surfaces from zipfile, json, h5py or Keras.
        cause = str(error).strip().rpartition("Exception encountered: ")[2][:300]
        raise ValueError(f"{path}: cannot load this model ({cause}).") from error
    if not hasattr(model, "classify"):
        raise ValueError(f"{path}: this is a Keras model, but not a keras_cabsa one.")
    return model
