"""Exports a SavedModel from any backend, device or precision, and publishes versions."""

import importlib.util
import json
import os
from pathlib import Path
from typing import Any

import keras

from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage.keras_files import save_weights
from keras_cabsa.src.serving.subprocesses import SubprocessError, run_on_tensorflow
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.atomic import flush, rename, replacing, scratch_folder
from keras_cabsa.src.utils.checks import check_reads_text
from keras_cabsa.src.utils.graphs import sublayers

_HALF_POLICIES = ("mixed_float16", "mixed_bfloat16", "float16", "bfloat16")


def export(model: AspectClassifier, folder: str | os.PathLike[str]) -> None:
    """Writes a SavedModel that takes raw text, replacing an earlier one whole.

    Args:
        model: A model on any backend and device, in any precision.
        folder: A new or empty folder, or an earlier export.
    """
    folder = Path(folder).resolve()
    is_export = (folder / "saved_model.pb").exists()
    if folder.exists() and not is_export and any(folder.iterdir()):
        raise FileExistsError(f"{folder} holds files that are not a SavedModel.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        write_draft(model, draft)


def write_draft(model: AspectClassifier, draft: Path) -> None:
    """Writes the SavedModel as `draft`, whose parent is a scratch folder."""
    check_reads_text(model, "export")
    model.check_padding()
    needs_text = isinstance(model.preprocessor.tokenizer, SentencePieceTokenizer)
    if needs_text and not importlib.util.find_spec("tensorflow_text"):
        raise RuntimeError(
            "Exporting a model on XLM-RoBERTa needs the package tensorflow-text, which "
            "has no build for Windows. Install it, or export on Linux or macOS."
        )
    if _traces_portably(model):
        from keras_cabsa.src.serving import saved_model

        saved_model.write(model, draft)
    else:
        _write_in_subprocess(model, draft)


def _traces_portably(model: AspectClassifier) -> bool:
    """Tells whether a graph traced in this process would run in a stock TF Serving.

    That has no XLA, cuDNN or replicas, and few half-precision kernels.
    """
    if keras.backend.backend() != "tensorflow" or backends.has_gpu():
        return False
    if model.mixed_precision:
        return False
    import tensorflow as tf

    replicated = tf.distribute.DistributedValues
    if any(isinstance(weight.value, replicated) for weight in model.weights):
        return False
    return all(layer.compute_dtype == "float32" for layer in [model, *sublayers(model)])


def _write_in_subprocess(model: AspectClassifier, draft: Path) -> None:
    """Rebuilds the model in float32 on TensorFlow and the CPU, and exports that."""
    config = keras.saving.serialize_keras_object(model)
    config.pop("compile_config", None)
    config_path = Path(f"{draft}.json")
    config_path.write_text(json.dumps(_in_float32(config)), "utf-8")
    weights_path = Path(f"{draft}.weights.h5")
    save_weights(model, weights_path)
    try:
        run_on_tensorflow(
            f"{__package__}.saved_model",
            "rebuild_and_write",
            [config_path, weights_path, draft],
            imports=_modules_of_custom_objects(config),
        )
    except SubprocessError as error:
        raise RuntimeError(
            "Exporting from this backend, device or precision rebuilds the model in "
            "another process, which needs TensorFlow, and your own layers registered in "
            f"an importable module. It failed:\n{str(error)[-1500:]}"
        ) from None


def _modules_of_custom_objects(config: dict[str, Any]) -> list[str]:
    """Returns the modules that register the classes in `config` with Keras."""
    leaves = keras.tree.flatten_with_path(config)
    named = {value for path, value in leaves if path[-1] == "module"}
    registering = {each.__module__ for each in keras.saving.get_custom_objects().values()}
    return sorted((named & registering) - {"__main__"})


def _in_float32(config: Any, is_dtype: bool = False) -> Any:
    """Returns a config with float32 in place of each half-precision dtype."""
    if isinstance(config, dict):
        return {
            key: _in_float32(value, is_dtype or key == "dtype")
            for key, value in config.items()
        }
    if isinstance(config, list | tuple):
        return [_in_float32(each, is_dtype) for each in config]
    return "float32" if is_dtype and config in _HALF_POLICIES else config


def publish(model: AspectClassifier, base: str | os.PathLike[str]) -> Path:
    """Exports `model` as the next version under `base`, and returns its folder.

    The version appears whole or not at all, even with several publishers at once.

    Args:
        model: A model on any backend and device, in any precision.
        base: TF Serving's folder for this model, which holds numbered versions. If it is
            itself a number and holds none, it is the version to write.
    """
    base = Path(base)
    if (base / "saved_model.pb").exists():
        raise FileExistsError(
            f"{base} is a SavedModel already, and a server would not load it again. Name "
            f"the folder that holds the versions, such as {base.parent}."
        )
    named_version = None
    if base.name.isdecimal() and not any(base.glob("*")):
        named_version = base.name
        base = base.parent
    base.mkdir(parents=True, exist_ok=True)
    # The server ignores a folder whose name is not a number.
    with scratch_folder(base, ".publishing-") as scratch:
        draft = scratch / "draft"
        write_draft(model, draft)
        flush(draft)
        versions = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
        version = max(versions, default=0) + 1
        while True:
            target = base / (named_version or str(version))
            try:
                rename(draft, target)
                return target
            except OSError:
                # A rename cannot replace the folder of a publisher who came first.
                if named_version or not target.exists():
                    raise
            version += 1
