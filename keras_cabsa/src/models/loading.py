"""Opens a stored model of any kind, from a path or from the hub."""

from pathlib import Path

from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage import keras_files, presets
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.folders import ready_names


def load(
    path: AnyPath, *, compile: bool = True, backbone: AnyPath | None = None
) -> AspectClassifier:
    """Opens what `save` or `save_to_preset` wrote, with plain errors for anything else.

    Args:
        path: A .keras file, a folder, `hf://owner/name` with any `@revision`, or a ready
            model such as "reviews-base".
        compile: Whether the optimizer that `save` stored is restored too.
        backbone: Where a preset's base is, if not under its stored name.
    """
    if Path(path, "saved_model.pb").is_file():
        raise ValueError(
            f"{path} is an export, which a server, `evaluate` and `inspect` take. Give "
            "the .keras file or the preset that it was exported from."
        )
    source = presets.locate(path)
    if source.is_folder or source.repository:
        stored = _unzipped_model(source)
        if stored is None:
            return AspectClassifier.from_preset(path, backbone=backbone)
    elif Path(path).is_file():
        stored = Path(path)
    else:
        raise ValueError(
            f"{path}: no such file. Give a model's .keras file, a preset's folder, "
            f"hf://owner/name, or a ready model: {', '.join(ready_names())}."
        )
    if backbone is not None:
        raise ValueError(
            f"`backbone` (--backbone) is for a preset, and {path} is not one."
        )
    model = keras_files.load_file(stored, compile=compile)
    model.provenance.note_source(path)
    return model


def _unzipped_model(source: Source) -> Path | None:
    """Returns the folder of a model that Keras saved unzipped, as it does on the hub."""
    try:
        if source.file(presets.DESCRIPTION):
            return None
        # The weights come last, so that nothing large is fetched from a wrong name.
        if not (source.file("metadata.json") and source.file("config.json")):
            return None
        weights = source.file("model.weights.h5")
    except ValueError as error:
        raise ValueError(f"{source.name}: cannot load this model: {error}.") from error
    return weights.parent if weights else None
