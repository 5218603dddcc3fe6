from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    mask_or_ones,
    one_mask,
    selected_first,
    take_steps,
)
from keras_cabsa.src.layers.sequence_lstm import SequenceLSTM
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class BidirectionalLSTM(keras.layers.Layer):
    """Runs a `SequenceLSTM` in each direction, and puts their states side by side.

    Maps `(batch, steps, width)` and a `mask` to `(batch, steps, 2 * units)`.

    Args:
        units: The width of each direction's state.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.onward = SequenceLSTM(
            units, return_sequences=True, dtype=self.dtype_policy, name="onward"
        )
        self.backward = SequenceLSTM(
            units, return_sequences=True, dtype=self.dtype_policy, name="backward"
        )

    def build(self, inputs_shape: Shape) -> None:
        self.onward.build(inputs_shape)
        self.backward.build(inputs_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = mask_or_ones(mask, inputs)
        order = selected_first(mask, reverse=True)
        backward = self.backward(take_steps(inputs, order), mask=take_steps(mask, order))
        backward = take_steps(backward, ops.argsort(order, axis=1))  # Undoes that order.
        onward = self.onward(inputs, mask=mask)
        return ops.concatenate([onward, backward], axis=-1)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> Any:
        return one_mask(previous_mask)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[:2], 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
