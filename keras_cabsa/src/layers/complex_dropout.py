from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import Pair, part_shape
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class ComplexDropout(keras.layers.Dropout):
    """Drops numbers from a complex pair, as Keras's `Dropout` does from a real tensor.

    A number's two parts are dropped together, so those that stay keep their phase.

    Args:
        rate, noise_shape, seed: As in Keras's `Dropout`.

    Example:
        >>> z = ops.ones((2, 8)), ops.ones((2, 8))
        >>> real, imaginary = ComplexDropout(0.5)(z, training=True)
        >>> bool(ops.all(real == imaginary))
        True
    """

    def call(self, inputs: Pair, training: bool = False) -> tuple[Tensor, Tensor]:
        real, imaginary = inputs
        if not training:
            return real, imaginary
        kept = super().call(ops.ones_like(real), training=True)
        return real * kept, imaginary * kept

    def compute_output_shape(self, input_shape: Any) -> tuple[Shape, Shape]:
        return part_shape(input_shape), part_shape(input_shape)
