"""A preset: a folder with what was trained, and the name, commit and hash of the rest.

`preset.json` describes the model. `weights.safetensors` holds each weight that differs
from the base's, under a running number and its path.
"""

import contextlib
import dataclasses
import hashlib
import json
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy

import keras_cabsa
from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.backbones.checkpoints import load_base, read_base
from keras_cabsa.src.backbones.origin import Origin, origin_of
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.data.text.language import ENGLISH_START, OTHER_LANGUAGES
from keras_cabsa.src.models.storage.keras_files import explain_missing_class
from keras_cabsa.src.models.storage.weights import match_stored
from keras_cabsa.src.utils import migrations
from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.backends import blank_matrices
from keras_cabsa.src.utils.folders import READY, ready_names
from keras_cabsa.src.utils.graphs import sublayers

DESCRIPTION = "preset.json"
WEIGHTS = "weights.safetensors"
Config = dict[str, Any]
# Stands in a tokenizer's config for a value, such as the vocabulary, that the base has.
_FROM_BASE = "from_base"
_HOW_TO_SUPPLY = (
    "This preset holds only what was trained, and needs the base {name}. To supply it "
    "offline, copy that model's config.json, tokenizer files and model.safetensors to a "
    "folder, and pass the folder as `backbone` (--backbone)."
)


def locate(preset: AnyPath) -> Source:
    """Finds a preset's files. A user's own path comes before a ready model's name."""
    is_ready = str(preset) in ready_names() and not Path(preset).exists()
    return Source(READY / preset if is_ready else preset)


def exists(model: AnyPath) -> bool:
    """Tells whether a name could be a stored model of either kind."""
    source = locate(model)
    return bool(source.is_folder or source.repository) or Path(model).is_file()


def digest(model: AnyPath) -> str | None:
    """Returns a hash of a stored model of either kind, or None if there is none."""
    path = locate(model).file(WEIGHTS) or Path(model)
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_target(folder: Path) -> None:
    """Refuses a place to save in, unless it is new, empty or an earlier preset."""
    is_taken = folder.is_file() or any(folder.glob("*"))
    if is_taken and not (folder / DESCRIPTION).is_file():
        raise FileExistsError(f"{folder} exists, and is not a preset. Name a new folder.")


def save(
    model: keras.Model, folder: AnyPath, *, dtype: str, training_data: str | None
) -> None:
    """Writes a preset, without the weights and vocabulary that equal its base's."""
    folder = Path(folder).expanduser()
    check_target(folder)
    config = keras.saving.serialize_keras_object(model)
    config.pop("compile_config", None)
    base = None
    unchanged: set[int] = set()
    origin = _base_origin(model)
    if origin:
        try:
            base, unchanged, config = _compare_with_base(model, config, origin)
        except checkpoints.CheckpointError as error:
            warnings.warn(f"{error} So the preset holds every weight.", stacklevel=3)
    tensors = {
        f"{index} {weight.path}": _stored(weight, dtype)
        for index, weight in enumerate(model.weights)
        if id(weight) not in unchanged
    }
    description = {
        "format_version": migrations.FORMAT_VERSION,
        "keras_cabsa_version": keras_cabsa.__version__,
        "labels": list(model.labels),
        "training_data": _training_notes(model, training_data),
        "base": base,
        "model": config,
    }
    _write(folder, description, tensors)


def _write(folder: Path, description: Config, tensors: dict[str, np.ndarray]) -> None:
    """Replaces a folder's two files, and keeps any others, such as a model card."""
    others = {path.name for path in folder.glob("*")} - {DESCRIPTION, WEIGHTS}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        safetensors.numpy.save_file(tensors, draft / WEIGHTS)
        text = json.dumps(description, indent=1) + "\n"
        (draft / DESCRIPTION).write_text(text, "utf-8")
        # The library writes its file for the owner alone.
        shutil.copymode(draft / DESCRIPTION, draft / WEIGHTS)
        for name in others:
            copy = shutil.copytree if (folder / name).is_dir() else shutil.copy2
            copy(folder / name, draft / name)


def _base_origin(model: keras.Model) -> Origin | None:
    """Returns the checkpoint that a model's backbone can be compared with, if any."""
    if not model.predictor.encoders:
        return None
    backbone = _backbone(model)
    if any(layer.quantization_mode for layer in sublayers(backbone)):
        return None
    return origin_of(backbone)


def _training_notes(model: keras.Model, replacement: str | None) -> list[str]:
    """Returns the notes to store. `reads_english_only` needs those on languages."""
    if not replacement:
        return list(model.training_data)
    on_languages = (ENGLISH_START, OTHER_LANGUAGES)
    return [replacement, *(note for note in model.training_data if note in on_languages)]


def _stored(weight: keras.Variable, dtype: str) -> np.ndarray:
    """Returns a weight's value, in `dtype` unless it is quantized."""
    array = keras.ops.convert_to_numpy(weight)
    return np.array(array, dtype if "float" in weight.dtype else None, order="C")


def _compare_with_base(
    model: keras.Model, config: Config, origin: Origin
) -> tuple[Config, set[int], Config]:
    """Finds what a preset can leave out, because its base has it.

    Returns:
        The description of the base, the `id` of each weight that equals the base's, and
        the model's config without the parts of the tokenizer that the base has.
    """
    unchanged = set()

    def compare(weight: keras.Variable, base_value: np.ndarray) -> None:
        value = keras.ops.convert_to_numpy(weight)
        if np.array_equal(value, base_value.astype(value.dtype, copy=False)):
            unchanged.add(id(weight))

    base_tokenizer: Config = {}
    with checkpoints.opened(origin.name, origin.revision) as checkpoint:
        sha256 = read_base(checkpoint, _backbone(model), compare)
        with contextlib.suppress(ValueError):  # The model may have its own tokenizer.
            base_tokenizer = checkpoint.tokenizer().get_config()
    tokenizer = model.preprocessor.tokenizer.get_config()
    shared = {
        key: _FROM_BASE
        for key, value in tokenizer.items()
        if isinstance(value, list | str) and base_tokenizer.get(key) == value
    }
    base = {
        "name": origin.name,
        "revision": checkpoint.source.commit or origin.revision,
        "sha256": sha256,
        "vocabulary_sha256": _vocabulary_digest(base_tokenizer) if shared else None,
    }
    return base, unchanged, _edit_tokenizer(config, lambda _: tokenizer | shared)


def load(preset: AnyPath, backbone: AnyPath | None) -> keras.Model:
    """Returns a preset's compiled model. `backbone` says where its base is, if given."""
    description, stored = _read(preset)
    base = description["base"]
    try:
        if base:
            model = _build_on_base(description["model"], base, backbone or base["name"])
        else:
            model = keras.saving.deserialize_keras_object(description["model"])
    except (TypeError, checkpoints.CheckpointError) as error:
        explain_missing_class(preset, error)
        if isinstance(error, TypeError):
            raise
        raise ValueError(f"{error} {_HOW_TO_SUPPLY.format(**base)}") from error
    from_base = {id(weight) for weight in _backbone(model).weights} if base else set()
    for weight, array in match_stored(stored, model.weights, optional=from_base):
        weight.assign(array)
    model.training_data = description["training_data"]
    model.compile()
    return model


def _read(preset: AnyPath) -> tuple[Config, list[tuple[str, np.ndarray]]]:
    """Returns a preset's description, and its weights' paths and values in order."""
    source = locate(preset)
    try:
        description = source.json(DESCRIPTION)
        weights_file = source.file(WEIGHTS)
        if not (description and weights_file):
            raise ValueError(
                f"it must be a folder with {DESCRIPTION} and {WEIGHTS}, or one of "
                + ", ".join(ready_names())
            )
        migrations.check_version(description["format_version"])
        missing = {"base", "model", "training_data"} - description.keys()
        if missing:
            raise ValueError(f"its {DESCRIPTION} lacks {min(missing)!r}")
        by_index = {}
        for key, array in safetensors.numpy.load_file(weights_file).items():
            index, _, path = key.partition(" ")
            by_index[int(index)] = (path, array)
    except (ValueError, KeyError, OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"{preset}: cannot load this preset: {error}") from error
    return description, [by_index[index] for index in sorted(by_index)]


def _build_on_base(config: Config, base: Config, name: AnyPath) -> keras.Model:
    """Builds the model with its base's vocabulary and weights, and checks both."""
    with checkpoints.opened(name, base.get("revision")) as checkpoint:
        if base["vocabulary_sha256"]:
            base_tokenizer = checkpoint.tokenizer().get_config()
            if _vocabulary_digest(base_tokenizer) != base["vocabulary_sha256"]:
                raise ValueError("it is not the expected base: its vocabulary differs")

            def fill_in(tokenizer: Config) -> Config:
                return {
                    key: base_tokenizer[key] if value == _FROM_BASE else value
                    for key, value in tokenizer.items()
                }

            config = _edit_tokenizer(config, fill_in)
        with blank_matrices():
            model = keras.saving.deserialize_keras_object(config)
        backbone = _backbone(model)
        load_base(checkpoint, backbone, base["sha256"])
    backbone.origin = dataclasses.replace(
        backbone.origin,
        name=checkpoint.source.name,
        revision=checkpoint.source.commit or None,
    )
    return model


def _backbone(model: keras.Model) -> keras.Model:
    """Returns a model's first backbone, which is the one that has a preset's base."""
    return model.predictor.encoders[0].backbone


def _vocabulary_digest(tokenizer_config: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(tokenizer_config["vocabulary"]).encode()).hexdigest()


def _edit_tokenizer(config: Config, edit: Callable[[Config], Config]) -> Config:
    """Returns a model's config with `edit` applied to each tokenizer's, however deep."""
    edited = dict(config)
    for key, value in config.items():
        if key == "tokenizer":
            edited[key] = value | {"config": edit(value["config"])}
        elif isinstance(value, dict):
            edited[key] = _edit_tokenizer(value, edit)
    return edited
