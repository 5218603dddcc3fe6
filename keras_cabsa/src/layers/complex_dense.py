from typing import Any

import keras

from keras_cabsa.src.layers.functions import (
    Pair,
    PairLayer,
    Regularizer,
    complex_project,
    part_shape,
    regularizer_configs,
)
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.registration import serializable


@serializable
class ComplexDense(PairLayer):
    """Computes `activation(z W + b)` with complex `z`, `W` and `b`.

    Maps a pair of `(..., width)` to a pair of `(..., units)`, and keeps the mask.
    The activation acts on each part, since the complex `tanh` has poles. So do
    the regularisers.

    Args:
        units: The width of each part of the output.
        use_bias, kernel_regularizer, bias_regularizer: As in Keras's `Dense`, for both
            parts.

    Example:
        >>> z = keras.ops.ones((2, 5)), keras.ops.zeros((2, 5))
        >>> real, imaginary = ComplexDense(3)(z)
        >>> tuple(real.shape)
        (2, 3)
    """

    def __init__(
        self,
        units: int,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_regularizer: Regularizer = None,
        bias_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive("units", units)
        self.units = units
        self.use_bias = use_bias
        self.activation = keras.activations.get(activation)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.supports_masking = True

    def build(self, input_shape: Any) -> None:
        shape = (part_shape(input_shape)[-1], self.units)
        self.real_kernel, self.imaginary_kernel = complex_weight(self, "kernel", shape)
        if self.use_bias:
            self.real_bias = self._add_bias("real_bias")
            self.imaginary_bias = self._add_bias("imaginary_bias")

    def _add_bias(self, name: str) -> keras.Variable:
        return self.add_weight(
            (self.units,), "zeros", regularizer=self.bias_regularizer, name=name
        )

    def call(self, inputs: Pair) -> tuple[Tensor, Tensor]:
        kernel = self.real_kernel, self.imaginary_kernel
        real, imaginary = complex_project(inputs, kernel)
        if self.use_bias:
            real = real + self.real_bias
            imaginary = imaginary + self.imaginary_bias
        return self.activation(real), self.activation(imaginary)

    def compute_output_shape(self, input_shape: Any) -> tuple[Shape, Shape]:
        shape = (*part_shape(input_shape)[:-1], self.units)
        return shape, shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            **regularizer_configs(self, "kernel", "bias"),
        }


def complex_weight(layer: keras.layers.Layer, name: str, shape: Shape) -> list[Tensor]:
    """Adds the two parts of a kernel, which share Glorot's variance."""
    return [
        layer.add_weight(
            shape,
            keras.initializers.VarianceScaling(0.5, "fan_avg", "uniform"),
            regularizer=layer.kernel_regularizer,
            name=f"{part}_{name}",
        )
        for part in ("real", "imaginary")
    ]
