from typing import Any

import keras

from keras_cabsa.src.layers.functions import mask_or_ones, zero_masked
from keras_cabsa.src.layers.masked_pooling import MaskedPooling
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class PooledConvolution(keras.layers.Layer):
    """Applies a convolution with ReLU, and pools it over the steps that `mask` shows.

    Maps `(batch, steps, width)` to `(batch, filters)`. Masked steps read as zeros,
    like those beyond either end.

    Args:
        filters, kernel_size: As in Keras's `Conv1D`.
        pooling: "max" or "mean".
    """

    def __init__(
        self, filters: int, kernel_size: int, *, pooling: str = "max", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.convolution = keras.layers.Conv1D(
            filters,
            kernel_size,
            padding="same",
            activation="relu",
            dtype=self.dtype_policy,
            name="convolution",
        )
        self.pooling = MaskedPooling(pooling, dtype=self.dtype_policy, name="pooling")

    def build(self, inputs_shape: Shape) -> None:
        self.convolution.build(inputs_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = mask_or_ones(mask, inputs)
        visible = zero_masked(inputs, mask)
        return self.pooling(self.convolution(visible), mask=mask)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape[0], self.filters

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "pooling": self.pooling.mode,
        }
