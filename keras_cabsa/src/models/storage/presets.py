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
from keras_cabsa.src.data.text.language import OTHER_LANGUAGES
from keras_cabsa.src.models.storage.weights import paired
from keras_cabsa.src.utils import migrations
from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.backends import blank_matrices
from keras_cabsa.src.utils.folders import READY, ready_names
from keras_cabsa.src.utils.graphs import sublayers

DESCRIPTION, WEIGHTS = "preset.json", "weights.safetensors"
_FROM_BASE = "from_base"
_HOW_TO_SUPPLY = (
    "This preset holds only what was trained, and needs the base {name}. To supply it "
    "offline, copy that model's config.json, tokenizer files and model.safetensors to a "
    "folder, and pass the folder as `backbone` (--backbone)."
)


def locate(preset: AnyPath) -> Source:
    """A user's own file or folder comes before a ready model of the same name."""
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


def ready_on(backbone: Any) -> str | None:
    """Returns the ready model that stands on the backbone of this name, if one does."""
    bases = {
        Source(READY / x).json(DESCRIPTION)["base"]["name"]: x for x in ready_names()
    }
    return bases.get(backbone) if isinstance(backbone, str) else None


def check_target(folder: Path) -> None:
    """A preset may replace an earlier one, and nothing else."""
    is_taken = folder.is_file() or any(folder.glob("*"))
    if is_taken and not (folder / DESCRIPTION).is_file():
        raise FileExistsError(f"{folder} exists, and is not a preset. Name a new folder.")


def save(model: Any, folder: AnyPath, *, dtype: str, training_data: str | None) -> None:
    check_target(folder := Path(folder).expanduser())
    others = {path.name for path in folder.glob("*")} - {DESCRIPTION, WEIGHTS}
    config = keras.saving.serialize_keras_object(model)
    config.pop("compile_config", None)
    base, unchanged = None, set[int]()
    origin = origin_of(_backbone(model))
    if origin and not any(x.quantization_mode for x in sublayers(_backbone(model))):
        try:
            base, unchanged, config = _against_base(model, config, origin)
        except checkpoints.CheckpointError as error:
            warnings.warn(f"{error} So the preset holds every weight.", stacklevel=3)
    tensors = {
        f"{at} {weight.path}": _stored(weight, dtype)
        for at, weight in enumerate(model.weights)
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
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        safetensors.numpy.save_file(tensors, draft / WEIGHTS)
        (draft / DESCRIPTION).write_text(
            json.dumps(description, indent=1) + "\n", "utf-8"
        )
        # The library writes its file for the owner alone.
        shutil.copymode(draft / DESCRIPTION, draft / WEIGHTS)
        for name in others:  # Such as a model card.
            copy = shutil.copytree if (folder / name).is_dir() else shutil.copy2
            copy(folder / name, draft / name)


def _training_notes(model: Any, replacement: str | None) -> list[str]:
    """Returns the notes to store. `reads_english_only` needs the one on languages."""
    if not replacement:
        return list(model.training_data)
    return [replacement, *(x for x in model.training_data if x == OTHER_LANGUAGES)]


def _stored(weight: keras.Variable, dtype: str) -> np.ndarray:
    array = keras.ops.convert_to_numpy(weight)
    return np.array(array, dtype if "float" in weight.dtype else None, order="C")


def _against_base(model: Any, config: Any, origin: Origin) -> tuple[Any, set[int], Any]:
    """Returns the base's entry, the weights that equal its own, and a shorter config."""
    backbone, tokenizer, unchanged = _backbone(model), model.preprocessor.tokenizer, set()
    theirs: dict[str, Any] = {}

    def compare(weight: keras.Variable, array: np.ndarray) -> None:
        ours = keras.ops.convert_to_numpy(weight)
        if np.array_equal(ours, array.astype(ours.dtype, copy=False)):
            unchanged.add(id(weight))

    with checkpoints.opened(origin.name, origin.revision) as checkpoint:
        sha256 = read_base(checkpoint, backbone, compare)
        with contextlib.suppress(ValueError):  # The model may have its own tokenizer.
            theirs = checkpoint.tokenizer().get_config()
    ours = tokenizer.get_config()
    shared = [
        k for k, x in ours.items() if isinstance(x, list | str) and theirs.get(k) == x
    ]
    short = {key: _FROM_BASE if key in shared else x for key, x in ours.items()}
    entry = {
        "name": origin.name,
        "revision": checkpoint.source.commit or origin.revision,
        "sha256": sha256,
        "vocabulary_sha256": _vocabulary_digest(theirs) if shared else None,
    }
    return entry, unchanged, _edit_tokenizer(config, lambda _: short)


def load(preset: AnyPath, backbone: AnyPath | None) -> Any:
    source = locate(preset)
    try:
        description, path = source.json(DESCRIPTION), source.file(WEIGHTS)
        if not (description and path):
            raise ValueError(
                f"it must be a folder with {DESCRIPTION} and {WEIGHTS}, or one of "
                + ", ".join(ready_names())
            )
        migrations.check_version(description["format_version"])
        base, config = description["base"], description["model"]
        tensors = safetensors.numpy.load_file(path)
    except (ValueError, KeyError, OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"{preset}: cannot load this preset: {error}") from error
    if not base:
        model, from_base = keras.saving.deserialize_keras_object(config), set[int]()
    else:
        try:
            model = _on_base(config, base, backbone or base["name"])
        except checkpoints.CheckpointError as error:
            raise ValueError(f"{error} {_HOW_TO_SUPPLY.format(**base)}") from error
        from_base = {id(weight) for weight in _backbone(model).weights}
    keys = sorted(tensors, key=lambda key: int(key.partition(" ")[0]))
    stored = [(key.partition(" ")[2], tensors[key]) for key in keys]
    for weight, array in paired(stored, model.weights, optional=from_base):
        weight.assign(array)
    model.training_data = description["training_data"]
    model.compile()
    return model


def _on_base(config: Any, base: dict[str, Any], name: AnyPath) -> Any:
    """Builds the model with its base's vocabulary and weights, and checks both."""
    with checkpoints.opened(name, base.get("revision")) as checkpoint:
        if base["vocabulary_sha256"]:
            theirs = checkpoint.tokenizer().get_config()
            if _vocabulary_digest(theirs) != base["vocabulary_sha256"]:
                raise ValueError("it is not the expected base: its vocabulary differs")
            config = _edit_tokenizer(
                config,
                lambda ours: {
                    k: theirs[k] if x == _FROM_BASE else x for k, x in ours.items()
                },
            )
        with blank_matrices():
            model = keras.saving.deserialize_keras_object(config)
        load_base(checkpoint, backbone := _backbone(model), base["sha256"])
    found = {"name": checkpoint.source.name, "revision": checkpoint.source.commit or None}
    backbone.origin = dataclasses.replace(backbone.origin, **found)
    return model


def _backbone(model: Any) -> Any:
    return next((encoder.backbone for encoder in model.predictor.encoders), None)


def _vocabulary_digest(tokenizer_config: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(tokenizer_config["vocabulary"]).encode()).hexdigest()


def _edit_tokenizer(config: Any, edit: Callable[[Any], Any]) -> Any:
    """Returns a model's config with `edit` applied to its tokenizer's."""
    if not isinstance(config, dict):
        return config
    return {
        key: value | {"config": edit(value["config"])}
        if key == "tokenizer"
        else _edit_tokenizer(value, edit)
        for key, value in config.items()
    }
