"""Converts to ONNX, and checks an ONNX export against Python.

Keras's other export formats are refused, each with its reason.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.utils.atomic import AnyPath, replacing
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.graphs import sublayers

if TYPE_CHECKING:
    import onnx

_FORMATS = ("tf_saved_model", "onnx", "litert", "openvino", "torch")
_DEFAULT_OPSET = 18
_TRIAL_TEXTS = ["Great food, but the service was slow.", "We liked the food."]


def export_other(
    model: AspectClassifier, path: AnyPath, format: str, opset_version: int | None = None
) -> None:
    """Writes a graph from the features in `model.feature_names` to `model.output`."""

    def refusal(cause: str) -> ValueError:
        return ValueError(
            f"{model.name} cannot be exported as {format!r}: {cause}. Use the default, "
            '"tf_saved_model", which also takes raw text.'
        )

    check_choice("format", format, _FORMATS)
    obstacle = _obstacle(model, format)
    if obstacle:
        raise refusal(obstacle)
    import tensorflow as tf

    specs = {
        name: tf.TensorSpec([None, None], "int32", name) for name in model.feature_names
    }
    try:
        graph = to_onnx(lambda inputs: {"output": model(inputs)}, [specs], opset_version)
        content = graph.SerializeToString()
        _check_answers(model, content)
    except ImportError:
        raise
    except Exception as error:  # The converter and the runtime have errors of their own.
        raise refusal(" ".join(str(error).split())[:300]) from error
    with replacing(path) as draft:
        draft.write_bytes(content)


def _obstacle(model: AspectClassifier, format: str) -> str | None:
    """Says why the model cannot be exported in this format, if it cannot."""
    if format == "litert":
        return "LiteRT lacks operations that our models use, such as the exact GELU"
    if format != "onnx":
        return "we cannot check that such a file answers as Python does"
    if keras.backend.backend() != "tensorflow":
        return "the converter needs the TensorFlow backend"
    if any(isinstance(layer, keras.layers.RNN) for layer in sublayers(model)):
        return "the converter cannot follow an LSTM's loop over any length"
    return None


def _check_answers(model: AspectClassifier, content: bytes) -> None:
    """Raises unless an ONNX file answers as `model` does, in batches of two shapes."""
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    aspect = model.categories[0] if model.categories else "food"
    for texts in (_TRIAL_TEXTS, _TRIAL_TEXTS[1:]):
        features = model.preprocessor({"text": texts, "aspect": [aspect] * len(texts)})
        feed = {each.name: features[each.name] for each in session.get_inputs()}
        (found,) = session.run(None, feed)
        expected = model({name: features[name] for name in model.feature_names})
        if not np.allclose(found, keras.ops.convert_to_numpy(expected), atol=1e-3):
            raise ValueError("its answers would differ")


def to_onnx(
    function: Callable[..., Any], specs: list[Any], opset: int | None = None
) -> "onnx.ModelProto":
    """Traces a function of TensorFlow's tensors, and returns it as an ONNX model."""
    import tensorflow as tf
    import tf2onnx

    traced = tf.function(function, autograph=False)
    model, _ = tf2onnx.convert.from_function(traced, specs, opset or _DEFAULT_OPSET)
    _replace_unconverted_nodes(model.graph)
    return model


def _replace_unconverted_nodes(graph: "onnx.GraphProto") -> None:
    """Spells out two operations of TensorFlow's that the converter lacks."""
    from onnx import TensorProto, helper, numpy_helper

    nodes = []
    for node in graph.node:
        step = f"{node.name}/step"
        if node.op_type == "Erfc":
            one = numpy_helper.from_array(np.array(1, "float32"), f"{node.name}/one")
            graph.initializer.append(one)
            nodes.append(helper.make_node("Erf", node.input, [step]))
            nodes.append(helper.make_node("Sub", [one.name, step], node.output))
        elif node.op_type == "Bitcast":  # Keras's `argmax` reads only the sign from it.
            nodes.append(helper.make_node("Sign", node.input, [step]))
            nodes.append(
                helper.make_node("Cast", [step], node.output, to=TensorProto.INT32)
            )
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
