"""Traces a Keras model's own functions, and writes them as ONNX graphs in int8.

`Graphs` runs `main` in a process of its own, which alone has to hold TensorFlow. A
converter is a module with a function `convert`, as this one has for the ready models.
"""

import contextlib
import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.datasets.named import load_split
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.models.loading import load
from keras_cabsa.src.models.prediction import span_finding
from keras_cabsa.src.serving.int8.graphs import DESCRIPTION_FILE, ERROR_FILE
from keras_cabsa.src.serving.int8.rewriting import rewrite
from keras_cabsa.src.serving.onnx_export import to_onnx
from keras_cabsa.src.utils.atomic import DiskFullError, naming_full_disk

FEATURE_SPECS = {
    name: tf.TensorSpec([None, None], "int32", name) for name in TOKEN_FEATURES
}
# A matrix with no more rows or columns than this is not worth quantizing.
_MAX_FLOAT_SIDE = 16
_CALIBRATION_SENTENCES = 48
_Tensors = Mapping[str, tf.Tensor]


class _LoadError(Exception):
    """The model cannot be loaded at all, as when its base cannot be downloaded."""


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Shows the user the progress of any download, and any failure to load."""
    try:
        # Of this process, the user sees standard output only.
        with contextlib.redirect_stderr(sys.stdout):
            yield
    except (ValueError, OSError) as error:
        raise _LoadError(error) from error


def write_graph(
    path: Path,
    function: Callable[[_Tensors], _Tensors],
    specs: Mapping[str, tf.TensorSpec],
    variables: Sequence[keras.Variable] = (),
    sample: Mapping[str, np.ndarray] = {},
) -> None:
    """Writes a function of named tensors as an ONNX file.

    Args:
        specs: Its inputs.
        variables: The matrices among these become int8. Every other weight stays float.
        sample: Typical inputs, by which those matrices are scaled.
    """
    # They are traced as inputs, since the converter takes minutes over large constants.
    matrices = {
        f"weight_{index}": variable
        for index, variable in enumerate(variables)
        if variable.ndim > 1
        and min(variable.shape[0], variable.shape[-1]) > _MAX_FLOAT_SIDE
    }
    matrix_specs = {
        name: tf.TensorSpec(matrix.shape, matrix.dtype, name)
        for name, matrix in matrices.items()
    }

    def stateless(inputs: _Tensors, values: _Tensors) -> _Tensors:
        state = [(matrices[name], value) for name, value in values.items()]
        with keras.StatelessScope(state):
            return function(inputs)

    model = to_onnx(stateless, [dict(specs), matrix_specs])
    rewrite(model, {name: matrix.numpy() for name, matrix in matrices.items()}, sample)
    path.write_bytes(model.SerializeToString())


def sample_features(preprocessor: Preprocessor) -> dict[str, np.ndarray]:
    """Returns a batch of the bundled sample's sentences."""
    encoded = preprocessor.encode(load_split("sample", "train"))
    return encoded.pad(np.unique(encoded.first_equal_rows())[:_CALIBRATION_SENTENCES])


def preprocessor_config(preprocessor: Preprocessor) -> dict[str, Any]:
    """Returns the config from which `Graphs` rebuilds a preprocessor without Keras."""
    tokenizer = preprocessor.tokenizer
    stored_tokenizer = [type(tokenizer).__name__, tokenizer.get_config()]
    return preprocessor.get_config() | {"tokenizer": stored_tokenizer}


def convert(folder: Path, name: str, backbone: str | None = None) -> dict[str, Any]:
    """Writes a ready model's three graphs, and returns its description."""
    with loading():
        model = load(name, compile=False, backbone=backbone)
    model.mixed_precision = False
    model.predictor.refresh()
    (encoder,) = model.predictor.encoders

    def encode(inputs: _Tensors) -> _Tensors:
        return {"tokens": encoder(inputs, training=False, merged=True)}

    def find(inputs: _Tensors) -> _Tensors:
        return model.span_finder.find(inputs["tokens"], inputs["word_ids"])

    def label(inputs: _Tensors) -> _Tensors:
        features = {name: inputs[name] for name in FEATURE_SPECS}
        answers = span_finding.label_spans(
            model, features, inputs["tokens"], inputs["spans"]
        )
        return {"answers": answers}

    weights = list(encoder.backbone.weights)
    for adapter in encoder.adapters:
        weights += adapter.merged_kernels()
    sample = sample_features(model.preprocessor)
    write_graph(folder / "encode.onnx", encode, FEATURE_SPECS, weights, sample)
    tokens = tf.TensorSpec([None, None, encoder.backbone.hidden_dim], "float32", "tokens")
    specs = FEATURE_SPECS | {"tokens": tokens}
    write_graph(folder / "find.onnx", find, specs)
    spans = tf.TensorSpec([None, 3], "int32", "spans")
    write_graph(folder / "label.onnx", label, specs | {"spans": spans})
    return {
        "name": model.name,
        "labels": model.labels,
        "training_data": model.training_data,
        "preprocessor": preprocessor_config(model.preprocessor),
    }


def main(converter: str, folder: str, *arguments: str) -> None:
    """Runs a converter, and writes its description, or an error for the user to mend."""
    module = importlib.import_module(converter)
    try:
        with naming_full_disk(tempfile.gettempdir()):
            description = module.convert(Path(folder), *arguments)
    except (_LoadError, DiskFullError) as error:
        Path(folder, ERROR_FILE).write_text(str(error), "utf-8")
    else:
        Path(folder, DESCRIPTION_FILE).write_text(json.dumps(description), "utf-8")
