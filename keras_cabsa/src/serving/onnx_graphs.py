"""Converts a Keras model's functions to ONNX."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx import helper, numpy_helper

_OPSET = 18


def to_onnx(
    function: Callable[..., Any], specs: list[Any], opset: int | None = None
) -> onnx.ModelProto:
    traced = tf.function(function, autograph=False)
    model, _ = tf2onnx.convert.from_function(traced, specs, opset or _OPSET)
    _complete(model)
    return model


def _complete(model: onnx.ModelProto) -> None:
    """Stands in for two operations of TensorFlow's that the converter lacks."""
    nodes = []
    for node in model.graph.node:
        step = f"{node.name}/step"
        if node.op_type == "Erfc":
            one = numpy_helper.from_array(np.array(1, "float32"), f"{node.name}/one")
            model.graph.initializer.append(one)
            nodes.append(helper.make_node("Erf", node.input, [step]))
            nodes.append(helper.make_node("Sub", [one.name, step], node.output))
        elif node.op_type == "Bitcast":  # Keras's `argmax` reads only the sign from it.
            nodes.append(helper.make_node("Sign", node.input, [step]))
            nodes.append(
                helper.make_node("Cast", [step], node.output, to=onnx.TensorProto.INT32)
            )
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
