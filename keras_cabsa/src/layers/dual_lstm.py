from typing import Any

from keras_cabsa.src.layers.functions import Pair, one_mask, part_shape
from keras_cabsa.src.layers.sequence_lstm import LSTMSettings, SequenceLSTM
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class DualLSTM(LSTMSettings):
    """Runs one LSTM on the real part, and another on the imaginary (Eq. 11-33).

    Maps a pair of `(batch, steps, width)` to the last visible step's states, a pair
    of `(batch, units)`, or with `return_sequences` to all states. If the call is
    given an `aspect`, a pair of `(batch, width)`, each step reads it too.

    `dropout`, `recurrent_dropout` and the three regularisers are those of
    `keras.layers.LSTM`, and apply to each of the two.

    Args:
        units: The width of each part's state.
        kernel_regularizer, recurrent_regularizer, bias_regularizer: As in Keras's `LSTM`.

    Example:
        >>> import keras
        >>> z = keras.ops.ones((2, 5, 4)), keras.ops.ones((2, 5, 4))
        >>> real, imaginary = DualLSTM(3)(z)
        >>> tuple(real.shape)
        (2, 3)
    """

    def build(self, inputs_shape: Any, aspect_shape: Any = None) -> None:
        if aspect_shape is not None:
            aspect_shape = part_shape(aspect_shape, "aspect")
        self.real = self._make_lstm(SequenceLSTM, "real")
        self.imaginary = self._make_lstm(SequenceLSTM, "imaginary")
        for lstm in (self.real, self.imaginary):
            lstm.build(part_shape(inputs_shape), aspect_shape)

    def call(
        self,
        inputs: Pair,
        aspect: Pair | None = None,
        mask: Any = None,
        inputs_mask: Any = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        mask = one_mask(mask, inputs_mask)
        real, imaginary = inputs
        real_aspect, imaginary_aspect = aspect or (None, None)
        return (
            self.real(real, real_aspect, mask=mask, training=training),
            self.imaginary(imaginary, imaginary_aspect, mask=mask, training=training),
        )

    def compute_mask(self, inputs: Pair, previous_mask: Any) -> Any:
        if not self.return_sequences:
            return None
        mask = one_mask(previous_mask)
        return [mask, mask]

    def compute_output_shape(self, inputs_shape: Any) -> tuple[Shape, Shape]:
        shape = self.real.compute_output_shape(part_shape(inputs_shape))
        return shape, shape
