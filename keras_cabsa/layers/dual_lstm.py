from typing import Any

import keras

from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f
from keras_cabsa.layers.sequence_lstm import SequenceLSTM


@f.serializable
class DualLSTM(keras.layers.Layer):
    """One LSTM for the real part, one for the imaginary (Eq. 11-33).

    Maps a pair of `(batch, steps, width)` to the last visible step's states, a pair
    of `(batch, units)`, or with `return_sequences` to all states. If the call is
    given an `aspect`, a pair of `(batch, width)`, each step reads it too.

    Example:
        >>> z = keras.ops.ones((2, 5, 4)), keras.ops.ones((2, 5, 4))
        >>> real, imaginary = DualLSTM(3)(z)
        >>> tuple(real.shape)
        (2, 3)
    """

    def __init__(
        self, units: int, *, return_sequences: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.return_sequences = units, return_sequences
        self.real, self.imaginary = (
            SequenceLSTM(
                units, return_sequences=return_sequences, dtype=self.dtype_policy, name=n
            )
            for n in ("real", "imaginary")
        )
        self.supports_masking = True

    def build(self, inputs_shape: Any, aspect_shape: Any = None) -> None:
        aspect_shape = aspect_shape and f.part_shape(aspect_shape, "aspect")
        for lstm in (self.real, self.imaginary):
            lstm.build(f.part_shape(inputs_shape), aspect_shape)

    def call(
        self,
        inputs: f.Pair,
        aspect: f.Pair | None = None,
        mask: Any = None,
        inputs_mask: Any = None,
    ) -> tuple[Tensor, Tensor]:
        mask, aspect = f.one_mask(mask, inputs_mask), aspect or (None, None)
        return (
            self.real(inputs[0], aspect[0], mask=mask),
            self.imaginary(inputs[1], aspect[1], mask=mask),
        )

    def compute_mask(self, inputs: f.Pair, previous_mask: Any) -> Any:
        return [f.one_mask(previous_mask)] * 2 if self.return_sequences else None

    def compute_output_shape(self, inputs_shape: Any) -> tuple[Shape, Shape]:
        shape = self.real.compute_output_shape(f.part_shape(inputs_shape))
        return shape, shape

    def get_config(self) -> dict[str, Any]:
        settings = {"units": self.units, "return_sequences": self.return_sequences}
        return super().get_config() | settings
