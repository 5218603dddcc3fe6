from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import mask_or_ones, zero_masked
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.registration import serializable

# Below any activation, and still a number in half precision.
_LOWEST = -6e4


@serializable
class MaskedPooling(keras.layers.Layer):
    """Pools the steps that `mask` selects, such as an aspect's.

    Maps `(batch, steps, width)` to `(batch, width)`; no step gives zeros.

    Args:
        mode: The "mean", the "max", the "first" or the "last" of those steps.
    """

    def __init__(self, mode: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_choice("mode", mode, ("mean", "max", "first", "last"))
        self.mode = mode
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = mask_or_ones(mask, inputs)
        selected_so_far = ops.cumsum(ops.cast(mask, "int32"), axis=1)
        count = selected_so_far[:, -1:]
        if self.mode == "max":
            lowest = ops.convert_to_tensor(_LOWEST, inputs.dtype)
            largest = ops.max(ops.where(mask[..., None], inputs, lowest), axis=1)
            return ops.where(count > 0, largest, ops.zeros_like(largest))
        if self.mode == "mean":
            total = ops.sum(zero_masked(inputs, mask), axis=1)
            return total / ops.cast(ops.maximum(count, 1), inputs.dtype)
        wanted = 1 if self.mode == "first" else count
        is_chosen = mask & ops.equal(selected_so_far, wanted)
        return ops.sum(zero_masked(inputs, is_chosen), axis=1)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mode": self.mode}
