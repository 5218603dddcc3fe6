from typing import Any

import keras
from keras import ops

from keras_cabsa import backends
from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f

_SHUT = 2e4


@f.serializable
class SequenceLSTM(keras.layers.Layer):
    """An ordinary LSTM that may read one `aspect` vector before each step's input.

    Maps `(batch, steps, width)` to the last visible step's state, `(batch, units)`,
    or with `return_sequences` to all states, which are zero on masked steps.

    On a CPU, the inputs are projected outside the loop, and the aspect once a row.
    On a GPU, it runs `keras.layers.LSTM`, and so cuDNN.
    """

    def __init__(
        self, units: int, *, return_sequences: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        f.check_positive("units", units)
        self.units, self.return_sequences = units, return_sequences
        self.supports_masking = True

    def build(self, inputs_shape: Shape, aspect_shape: Shape | None = None) -> None:
        width = sum(shape[-1] or 0 for shape in (inputs_shape, aspect_shape) if shape)
        self.lstm = keras.layers.LSTM(
            self.units,
            return_sequences=self.return_sequences,
            dtype=self.dtype_policy,
            name="lstm",
        )
        self.lstm.build((*inputs_shape[:-1], width))

    def call(
        self,
        inputs: Tensor,
        aspect: Tensor | None = None,
        mask: Tensor | None = None,
        inputs_mask: Tensor | None = None,
    ) -> Tensor:
        mask = f.one_mask(mask, inputs_mask)
        if backends.has_gpu():
            if aspect is not None:
                repeated = aspect[:, None] + ops.zeros_like(inputs[..., :1])
                inputs = ops.concatenate([repeated, inputs], -1)
            states = self.lstm(inputs, mask=mask)
        else:
            states = self._scan(inputs, aspect, mask)
        return f.zero_masked(states, mask) if self.return_sequences else states

    def _scan(self, inputs: Tensor, aspect: Tensor | None, mask: Tensor | None) -> Tensor:
        cell = self.lstm.cell
        kernel, recurrent, bias = (
            ops.convert_to_tensor(weight, self.compute_dtype)
            for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
        )
        if aspect is not None:
            bias = bias + ops.matmul(aspect, kernel[: aspect.shape[-1]])
            kernel = kernel[aspect.shape[-1] :]
        gates = f.project(ops.transpose(inputs, (1, 0, 2)), kernel) + bias
        if mask is not None:
            # On TensorFlow, `scan` takes only one sequence of unknown length, so a
            # masked step is told by its gates: they let nothing in and forget nothing.
            shut = ops.repeat(ops.array([-_SHUT, _SHUT, 0, 0], gates.dtype), self.units)
            gates = ops.where(ops.transpose(mask)[..., None], gates, shut)

        def step(state: f.Pair, projected: Tensor) -> tuple[f.Pair, f.Pair]:
            hidden, memory = state
            total = projected + ops.matmul(hidden, recurrent)
            write, keep, candidate, show = ops.split(total, 4, axis=1)
            memory = ops.sigmoid(keep) * memory + ops.sigmoid(write) * ops.tanh(candidate)
            shown = ops.sigmoid(show) * ops.tanh(memory)
            state = ops.where(write > -_SHUT / 2, shown, hidden), memory
            return state, state

        zeros = ops.zeros((ops.shape(inputs)[0], self.units), self.compute_dtype)
        (last, _), (states, _) = ops.scan(step, (zeros, zeros), gates)
        return ops.transpose(states, (1, 0, 2)) if self.return_sequences else last

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> Any:
        return f.one_mask(previous_mask) if self.return_sequences else None

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[: 1 + self.return_sequences], self.units)

    def get_config(self) -> dict[str, Any]:
        settings = {"units": self.units, "return_sequences": self.return_sequences}
        return super().get_config() | settings
