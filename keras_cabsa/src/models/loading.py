"""Opens a stored model of either kind."""

from pathlib import Path
from typing import Any

from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage import keras_files, presets
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import ready_names


def load(path: AnyPath, *, compile: bool = True, backbone: AnyPath | None = None) -> Any:
    """Opens a .keras file or a preset, with plain errors for anything else.

    Args:
        path: A file, a preset's folder, or a ready model such as "reviews-base".
        compile: Whether a .keras file's optimizer is restored too.
        backbone: Where a preset's base is, if not under its stored name.
    """
    source = presets.locate(path)
    if source.is_folder or source.repository:
        return AspectClassifier.from_preset(path, backbone=backbone)
    if not Path(path).is_file():
        raise ValueError(
            f"{path}: no such file. Give a model's .keras file, a preset's folder, or a "
            f"ready model: {', '.join(ready_names())}."
        )
    if backbone is not None:
        raise ValueError(
            f"`backbone` (--backbone) is for a preset, and {path} is not one."
        )
    return keras_files.load_file(path, compile=compile)
