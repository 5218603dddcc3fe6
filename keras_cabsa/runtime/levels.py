"""Tells how finely this CPU lets weights be rounded."""

import functools

import numpy as np
import onnxruntime

_ALL_LEVELS = 127
# Without VNNI, x86 sums two products in 16 bits. With these levels, that overflows only
# where two neighbouring weights and their inputs are all large, which costs less than
# rounding to 64 levels does.
_FEWER_LEVELS = 96
# The graph `y = MatMulInteger(x, w)`, ready made, since importing `onnx` is slow.
_PRODUCT = bytes.fromhex(
    "08073a640a1a0a01780a0177120179220d4d61744d756c496e74656765723a001201675a150a0178"
    "12100a0e0802120a0a0312014e0a0312014e5a150a017712100a0e0803120a0a0312014e0a031201"
    "4e62150a017912100a0e0806120a0a0312014e0a0312014e42040a00100d"
)
_SIZE = 64


@functools.cache
def weight_levels() -> int:
    """Tries the largest products that int8 allows, and sees whether they overflow."""
    session = onnxruntime.InferenceSession(_PRODUCT, providers=["CPUExecutionProvider"])
    x = np.full((_SIZE, _SIZE), 255, "uint8")
    (sums,) = session.run(None, {"x": x, "w": np.full(x.shape, _ALL_LEVELS, "int8")})
    return _ALL_LEVELS if (sums == _SIZE * 255 * _ALL_LEVELS).all() else _FEWER_LEVELS
