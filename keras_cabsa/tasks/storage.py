"""The stored format's version, and reading a .keras file."""

import zipfile
from typing import Any

import keras

from keras_cabsa._core.files import AnyPath
from keras_cabsa._core.graphs import blank_backbones

FORMAT_VERSION = 4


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


def load_file(path: AnyPath, *, compile: bool) -> Any:
    """Is `keras.saving.load_model`, with plain errors for the wrong kind of file."""
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path}: this is not a .keras file, or it was cut short.")
    try:
        with blank_backbones():
            model = keras.saving.load_model(path, compile=compile)
    except Exception as error:  # Damage surfaces from zipfile, json, h5py or Keras.
        cause = str(error).strip().rpartition("Exception encountered: ")[2][:300]
        raise ValueError(f"{path}: cannot load this model ({cause}).") from error
    if not hasattr(model, "classify"):
        raise ValueError(f"{path}: this is a Keras model, but not a keras_cabsa one.")
    return model
