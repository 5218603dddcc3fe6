from typing import Any

import keras

from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f


@f.serializable
class ComplexDense(keras.layers.Layer):
    """Computes `activation(z W + b)` with complex `z`, `W` and `b`.

    Maps a pair of `(..., width)` to a pair of `(..., units)`, and keeps the mask.
    The activation acts on each part, since the complex `tanh` has poles.

    Example:
        >>> z = keras.ops.ones((2, 5)), keras.ops.zeros((2, 5))
        >>> real, imaginary = ComplexDense(3)(z)
        >>> tuple(real.shape)
        (2, 3)
    """

    def __init__(
        self, units: int, *, activation: Any = None, use_bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        f.check_positive("units", units)
        self.units, self.use_bias = units, use_bias
        self.activation = keras.activations.get(activation)
        self.supports_masking = True

    def build(self, input_shape: Any) -> None:
        shape = (f.part_shape(input_shape)[-1], self.units)
        self.real_kernel, self.imaginary_kernel = complex_weight(self, "kernel", shape)
        if self.use_bias:
            self.real_bias, self.imaginary_bias = (
                self.add_weight((self.units,), "zeros", name=f"{part}_bias")
                for part in ("real", "imaginary")
            )

    def call(self, inputs: f.Pair) -> tuple[Tensor, Tensor]:
        kernel = self.real_kernel, self.imaginary_kernel
        real, imaginary = f.complex_project(inputs, kernel)
        if self.use_bias:
            real, imaginary = real + self.real_bias, imaginary + self.imaginary_bias
        return self.activation(real), self.activation(imaginary)

    def compute_output_shape(self, input_shape: Any) -> tuple[Shape, Shape]:
        shape = (*f.part_shape(input_shape)[:-1], self.units)
        return shape, shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
        }


def complex_weight(layer: keras.layers.Layer, name: str, shape: Shape) -> list[Tensor]:
    """Adds the two parts of a kernel, which share Glorot's variance."""
    return [
        layer.add_weight(
            shape,
            keras.initializers.VarianceScaling(0.5, "fan_avg", "uniform"),
            name=f"{part}_{name}",
        )
        for part in ("real", "imaginary")
    ]
