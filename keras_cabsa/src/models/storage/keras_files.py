"""Reads and writes .keras files."""

import math
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.backends import blank_matrices
from keras_cabsa.src.utils.graphs import sublayers

_HDF5_OVERHEAD = 2**13  # Bytes for each layer and each variable, at most.
_ZEROS = bytes(2**16)


def save_whole(
    save: Callable[..., None], path: AnyPath, overwrite: bool, zipped: bool | None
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


def save_weights(model: keras.Model, path: Path) -> None:
    """Calls Keras's `save_weights`, and writes the file whole or not at all."""
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.variables, *getattr(optimizer, "variables", ())]
    size = sum(_stored_size(variable) for variable in variables)
    size += _HDF5_OVERHEAD * len(sublayers(model))
    with replacing(path) as draft:
        # HDF5 crashes the process if a write fails, so the room is tried out first.
        with draft.open("wb") as file:
            for _ in range(math.ceil(size / len(_ZEROS))):
                file.write(_ZEROS)
        draft.unlink()
        model.save_weights(draft)


def _stored_size(variable: keras.Variable) -> int:
    """Returns an upper bound on the bytes that a variable takes in an HDF5 file."""
    width = 8 if variable.dtype.endswith("64") else 4
    return math.prod(variable.shape) * width + _HDF5_OVERHEAD


def explain_missing_class(path: AnyPath, error: BaseException | None) -> None:
    """Raises a plain error if Keras failed for want of one of the user's own classes."""
    while error is not None:
        missing = re.search(r"Could not locate (?:class|function) '(\w+)'", str(error))
        if missing:
            raise ValueError(
                f"{path} needs {missing[1]}, which is not part of keras_cabsa. Import "
                "the module that defines and registers it first: on the command line, "
                "with `keras-cabsa --import MODULE ...`."
            ) from None
        error = error.__cause__ or error.__context__


def load_file(path: AnyPath, *, compile: bool) -> Any:
    """Opens a .keras file, or the same unzipped, with plain errors for anything else."""
    if not (Path(path).is_dir() or zipfile.is_zipfile(path)):
        raise ValueError(f"{path}: this is not a .keras file, or it was cut short.")
    try:
        with blank_matrices():
            model = keras.saving.load_model(path, compile=compile)
    except Exception as error:  # Damage surfaces from zipfile, json, h5py or Keras.
        explain_missing_class(path, error)
        # Keras's message holds the whole config, and only then the cause.
        _, _, cause = str(error).strip().rpartition("Exception encountered: ")
        raise ValueError(f"{path}: cannot load this model ({cause[:300]}).") from error
    if not hasattr(model, "classify"):
        raise ValueError(f"{path}: this is a Keras model, but not a keras_cabsa one.")
    return model
