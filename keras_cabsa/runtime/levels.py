"""Tells how finely this CPU lets weights be rounded."""

import functools

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

_ALL_LEVELS = 127
# Without VNNI, x86 sums two products in 16 bits. With these levels, that overflows only
# where two neighbouring weights and their inputs are all large, which costs less than
# rounding to 64 levels does.
_FEWER_LEVELS = 96
_SIZE = 64


@functools.cache
def weight_levels() -> int:
    """Tries the largest products that int8 allows, and sees whether they overflow."""
    weights = np.full((_SIZE, _SIZE), _ALL_LEVELS, "int8")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weights"], ["y"])],
        "trial",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, weights.shape)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, weights.shape)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", 13)]
    )
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    (sums,) = session.run(None, {"x": np.full(weights.shape, 255, "uint8")})
    return _ALL_LEVELS if (sums == _SIZE * 255 * _ALL_LEVELS).all() else _FEWER_LEVELS
