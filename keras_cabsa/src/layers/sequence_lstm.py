from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    Pair,
    PairLayer,
    one_mask,
    project,
    regularizer_configs,
    selected_first,
    take_steps,
    zero_masked,
)
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_positive, check_share
from keras_cabsa.src.utils.registration import serializable

_SHUT = 2e4


class LSTMSettings(PairLayer):
    """Checks and stores the arguments that our LSTMs share with `keras.layers.LSTM`."""

    def __init__(
        self,
        units: int,
        *,
        return_sequences: bool = False,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive("units", units)
        check_share("dropout", dropout)
        check_share("recurrent_dropout", recurrent_dropout)
        self.units, self.return_sequences = units, return_sequences
        self.dropout, self.recurrent_dropout = dropout, recurrent_dropout
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.recurrent_regularizer = keras.regularizers.get(recurrent_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.supports_masking = True

    def _inner(self, kind: Any, name: str) -> Any:
        settings = self._settings() | {"dtype": self.dtype_policy, "name": name}
        if self.variable_dtype == "bfloat16":  # No backend factorises a matrix in it.
            settings["recurrent_initializer"] = lambda shape, dtype: ops.cast(
                keras.initializers.Orthogonal()(shape, "float32"), dtype
            )
        return kind(**settings)

    def _settings(self) -> dict[str, Any]:
        names = ("units", "return_sequences", "dropout", "recurrent_dropout")
        settings = {name: getattr(self, name) for name in names}
        return settings | regularizer_configs(self, "kernel", "recurrent", "bias")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._settings()


@serializable
class SequenceLSTM(LSTMSettings):
    """An ordinary LSTM that may read one `aspect` vector before each step's input.

    Maps `(batch, steps, width)` to the last visible step's state, `(batch, units)`,
    or with `return_sequences` to all states, which are zero on masked steps. Dropout
    and the regularisers are those of `keras.layers.LSTM`.

    On a CPU, the inputs are projected outside the loop, and the aspect once a row.
    On a GPU, it runs `keras.layers.LSTM`, and so cuDNN.

    Args:
        units, dropout, recurrent_dropout: As in Keras's `LSTM`.
        kernel_regularizer, recurrent_regularizer, bias_regularizer: The same.
    """

    def build(self, inputs_shape: Shape, aspect_shape: Shape | None = None) -> None:
        width = sum(shape[-1] or 0 for shape in (inputs_shape, aspect_shape) if shape)
        self.lstm = self._inner(keras.layers.LSTM, "lstm")
        self.lstm.return_sequences = True
        self.lstm.build((*inputs_shape[:-1], width))

    def call(
        self,
        inputs: Tensor,
        aspect: Tensor | None = None,
        mask: Tensor | None = None,
        inputs_mask: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        mask = one_mask(mask, inputs_mask)
        run = self._with_keras_lstm if backends.has_gpu() else self._scan
        states = run(inputs, aspect, mask, training)
        return zero_masked(states, mask) if self.return_sequences else states

    def _with_keras_lstm(
        self, inputs: Tensor, aspect: Tensor | None, mask: Tensor | None, training: bool
    ) -> Tensor:
        """Moves the masked steps to the end, since a mask would rule out cuDNN."""
        if aspect is not None:
            repeated = aspect[:, None] + ops.zeros_like(inputs[..., :1])
            inputs = ops.concatenate([repeated, inputs], -1)
        mask = ops.cast(ops.ones_like(inputs[..., 0]) if mask is None else mask, "bool")
        order = selected_first(mask)
        states = self.lstm(take_steps(inputs, order), training=training)
        if self.return_sequences:
            return take_steps(states, ops.argsort(order, axis=1))
        count = ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True)
        last = take_steps(states, ops.maximum(count - 1, 0))
        return zero_masked(last, count > 0)[:, 0]

    def _scan(
        self, inputs: Tensor, aspect: Tensor | None, mask: Tensor | None, training: bool
    ) -> Tensor:
        cell = self.lstm.cell

        def dropping(like: Tensor, rate: float) -> Callable[[Tensor], Tensor]:
            """As in Keras, a row loses the same features at every step."""
            if not (training and rate):
                return lambda x: x
            kept = keras.random.dropout(
                ops.ones_like(like), rate, seed=cell.seed_generator
            )
            return lambda x: x * kept

        zeros = ops.zeros((ops.shape(inputs)[0], self.units), self.compute_dtype)
        drop_hidden = dropping(zeros, self.recurrent_dropout)
        inputs = dropping(inputs[:, :1], self.dropout)(inputs)
        kernel, recurrent, bias = (
            ops.convert_to_tensor(weight, self.compute_dtype)
            for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
        )
        if aspect is not None:
            aspect = dropping(aspect, self.dropout)(aspect)
            bias = bias + ops.matmul(aspect, kernel[: aspect.shape[-1]])
            kernel = kernel[aspect.shape[-1] :]
        gates = project(ops.transpose(inputs, (1, 0, 2)), kernel) + bias
        if mask is not None:
            # On TensorFlow, `scan` takes only one sequence of unknown length, so a
            # masked step is told by its gates: they let nothing in and forget nothing.
            shut = ops.repeat(ops.array([-_SHUT, _SHUT, 0, 0], gates.dtype), self.units)
            gates = ops.where(ops.transpose(mask)[..., None], gates, shut)

        def step(state: Pair, projected: Tensor) -> tuple[Pair, Pair]:
            hidden, memory = state
            total = projected + ops.matmul(drop_hidden(hidden), recurrent)
            write, keep, candidate, show = ops.split(total, 4, axis=1)
            memory = ops.sigmoid(keep) * memory + ops.sigmoid(write) * ops.tanh(candidate)
            shown = ops.sigmoid(show) * ops.tanh(memory)
            state = ops.where(write > -_SHUT / 2, shown, hidden), memory
            return state, state

        (last, _), (states, _) = ops.scan(step, (zeros, zeros), gates)
        return ops.transpose(states, (1, 0, 2)) if self.return_sequences else last

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> Any:
        return one_mask(previous_mask) if self.return_sequences else None

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return (*inputs_shape[: 1 + self.return_sequences], self.units)
