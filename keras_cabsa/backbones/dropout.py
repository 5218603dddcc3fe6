"""Dropout for a stack of blocks, from one draw of random numbers."""

import itertools
import math

import keras
from keras import ops

from keras_cabsa._core.backends import Tensor

# Wider than a backbone, so that no token meets the same number twice. It is a multiple
# of 16, since TensorFlow slices without a copy only where memory stays aligned.
_SHIFT = 16 * 67


class SharedDraw:
    """Drops from each tensor by another stretch of one long mask.

    On a CPU, drawing a mask for every tensor would take a tenth of a training step.

    Args:
        size: The most values in a tensor.
        uses: The most tensors.
    """

    def __init__(
        self, dropout: keras.layers.Dropout, size: Tensor, uses: int, dtype: str
    ) -> None:
        self._mask = dropout(ops.ones((size + uses * _SHIFT,), dtype), training=True)
        self._starts = itertools.count(0, _SHIFT)

    def __call__(self, x: Tensor) -> Tensor:
        start, shape = next(self._starts), ops.shape(x)
        return x * ops.reshape(self._mask[start : start + math.prod(shape)], shape)
