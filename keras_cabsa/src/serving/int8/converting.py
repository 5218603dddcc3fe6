"""Traces a Keras model's own functions, and writes them as ONNX graphs.

`sessions.py` runs this as a process of its own, which alone has to hold TensorFlow.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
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
from keras_cabsa.src.reviews.phrase_encoder import PhraseEncoder
from keras_cabsa.src.serving.int8.rewriting import rewrite
from keras_cabsa.src.serving.onnx_graphs import to_onnx
from keras_cabsa.src.utils.atomic import naming_full_disk

_FEATURES = {name: tf.TensorSpec([None, None], "int32", name) for name in TOKEN_FEATURES}


def write_graph(
    path: Path,
    function: Callable[[Any], Mapping[str, Any]],
    specs: Mapping[str, tf.TensorSpec],
    variables: Sequence[keras.Variable] = (),
    sample: Mapping[str, Any] = {},
) -> None:
    """The matrices among `variables` become int8, and every other weight stays float.

    They are traced as inputs, since the converter takes minutes over large constants.
    """
    large = {
        f"weight_{at}": x
        for at, x in enumerate(variables)
        if min(x.shape[0], x.shape[-1]) > 16 and len(x.shape) > 1
    }
    weights = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in large.items()}

    def stateless(inputs: Any, values: Any) -> Any:
        with keras.StatelessScope([(large[name], x) for name, x in values.items()]):
            return function(inputs)

    model = to_onnx(stateless, [dict(specs), weights])
    rewrite(model, {name: x.numpy() for name, x in large.items()}, sample)
    path.write_bytes(model.SerializeToString())


def sample_features(preprocessor: Preprocessor) -> dict[str, Any]:
    """Returns a batch of the bundled sample's sentences."""
    encoded = preprocessor.encode(load_split("sample", "train"))
    return encoded.pad(np.unique(encoded.first_equal_rows())[:48])


def _reader_config(preprocessor: Preprocessor) -> dict[str, Any]:
    tokenizer = preprocessor.tokenizer
    return preprocessor.get_config() | {
        "tokenizer": [type(tokenizer).__name__, tokenizer.get_config()]
    }


def convert_finder(
    folder: Path, name: str, backbone: str | None = None
) -> dict[str, Any]:
    model = load(name, compile=False, backbone=backbone)
    predictor = model.predictor
    predictor.mixed_precision = False
    predictor.refresh()
    encoder = predictor.network.encoder
    merged = [x for adapter in encoder.adapters for x in adapter.merged_kernels()]
    write_graph(
        folder / "encode.onnx",
        lambda x: {"tokens": encoder(x, training=False, merged=True)},
        _FEATURES,
        encoder.backbone.weights + merged,
        sample_features(model.preprocessor),
    )
    shape = None, None, encoder.backbone.hidden_dim
    specs = _FEATURES | {"tokens": tf.TensorSpec(shape, "float32", "tokens")}
    write_graph(
        folder / "find.onnx",
        lambda x: model.span_finder.find(x["tokens"], x["word_ids"]),
        specs,
    )
    write_graph(
        folder / "label.onnx",
        lambda x: {
            "answers": span_finding.label_spans(
                model, {k: x[k] for k in _FEATURES}, x["tokens"], x["spans"]
            )
        },
        specs | {"spans": tf.TensorSpec([None, 3], "int32", "spans")},
    )
    return {
        "name": model.name,
        "labels": model.labels,
        "training_data": model.training_data,
        "preprocessor": _reader_config(model.preprocessor),
    }


def convert_encoder(folder: Path, name: str) -> dict[str, Any]:
    encoder = PhraseEncoder(name)
    write_graph(
        folder / "embed.onnx",
        lambda x: {"vectors": encoder.pooled(x)},
        _FEATURES,
        encoder.weights,
        sample_features(encoder.preprocessor),
    )
    return {"preprocessor": _reader_config(encoder.preprocessor)}


def main(folder: str, kind: str, *arguments: str) -> None:
    convert: Any = {"finder": convert_finder, "encoder": convert_encoder}[kind]
    try:
        with naming_full_disk(tempfile.gettempdir()):
            description = convert(Path(folder), *arguments)
    except (ValueError, OSError) as error:  # As when the base cannot be downloaded.
        Path(folder, "error.txt").write_text(str(error), "utf-8")
    else:
        Path(folder, "description.json").write_text(json.dumps(description), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
