import math
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import project
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice, check_positive
from keras_cabsa.src.utils.registration import serializable


@serializable
class ComplexProjection(keras.layers.Layer):
    """Makes real vectors complex: `(..., width)` to a pair of `(..., units)`.

    Args:
        units: The output's width; by default the input's.
        form: "linear" is `x U_r + i x U_m` with two bias-free maps, which start at
            the identity if they are square. "polar" is `x exp(i phase)`, with one
            trainable phase that starts at pi/4.
    """

    def __init__(
        self, units: int | None = None, *, form: str = "linear", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_choice("form", form, ("linear", "polar"))
        if units is not None:
            check_positive("units", units)
            if form == "polar":
                raise ValueError(f"The polar form takes no `units`, got {units!r}.")
        self.units = units
        self.form = form
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if self.form == "polar":
            start = keras.initializers.Constant(math.pi / 4)
            self.phase = self.add_weight((1,), start, name="phase")
            return
        width = input_shape[-1]
        units = self.units or width
        shape = (width, units)
        initializer = "identity" if units == width else "glorot_uniform"
        self.real_map = self.add_weight(shape, initializer, name="real_map")
        self.imaginary_map = self.add_weight(shape, initializer, name="imaginary_map")

    def call(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        if self.form == "polar":
            return inputs * ops.cos(self.phase), inputs * ops.sin(self.phase)
        return project(inputs, self.real_map), project(inputs, self.imaginary_map)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> list[Any]:
        return [previous_mask, previous_mask]

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, Shape]:
        shape = (*input_shape[:-1], self.units or input_shape[-1])
        return shape, shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "form": self.form}
