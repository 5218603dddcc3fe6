"""Keras's other export formats. ONNX is checked against Python, and the rest refused."""

from typing import Any

import keras
import numpy as np

from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.graphs import sublayers

_FORMATS = "tf_saved_model", "onnx", "litert", "openvino", "torch"
_TEXTS = ["Great food, but the service was slow.", "We liked the food."]


def _obstacle(model: keras.Model, format: str) -> str | None:
    if format == "litert":
        return "LiteRT lacks operations that our models use, such as the exact GELU"
    if format != "onnx":
        return "we cannot check that such a file answers as Python does"
    if keras.backend.backend() != "tensorflow":
        return "the converter needs the TensorFlow backend"
    if any(isinstance(layer, keras.layers.RNN) for layer in sublayers(model)):
        return "the converter cannot follow an LSTM's loop over any length"
    return None


def export_other(
    model: keras.Model, path: AnyPath, format: str, opset_version: int | None = None
) -> None:
    """Writes a graph from the features in `model.feature_names` to `model.output`."""

    def refusal(cause: str) -> ValueError:
        return ValueError(
            f"{model.name} cannot be exported as {format!r}: {cause}. Use the default, "
            '"tf_saved_model", which also takes raw text.'
        )

    check_choice("format", format, _FORMATS)
    if obstacle := _obstacle(model, format):
        raise refusal(obstacle)
    import onnxruntime
    import tensorflow as tf

    from keras_cabsa.src.serving.onnx_graphs import to_onnx

    specs = {
        name: tf.TensorSpec([None, None], "int32", name) for name in model.feature_names
    }
    aspect = model.categories[0] if model.categories else "food"
    try:
        graph = to_onnx(lambda x: {"output": model(x)}, [specs], opset_version)
        content = graph.SerializeToString()
        session = onnxruntime.InferenceSession(
            content, providers=["CPUExecutionProvider"]
        )
        for texts in (_TEXTS, _TEXTS[1:]):
            features: Any = model.preprocessor(
                {"text": texts, "aspect": [aspect] * len(texts)}
            )
            (found,) = session.run(
                None, {x.name: features[x.name] for x in session.get_inputs()}
            )
            expected = keras.ops.convert_to_numpy(model({x: features[x] for x in specs}))
            if not np.allclose(found, expected, atol=1e-3):
                raise ValueError("its answers would differ")
    except Exception as error:  # The converter and the runtime have errors of their own.
        raise refusal(" ".join(str(error).split())[:300]) from error
    with replacing(path) as draft:
        draft.write_bytes(content)
