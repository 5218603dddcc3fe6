from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    Pair,
    PairLayer,
    Regularizer,
    mask_or_ones,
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

# A gate's logit that makes its sigmoid exactly 0 or 1, and that half precision can hold.
_SATURATED = 2e4


class LSTMSettings(PairLayer):
    """Checks and stores the arguments that our LSTMs share with `keras.layers.LSTM`."""

    def __init__(
        self,
        units: int,
        *,
        return_sequences: bool = False,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        kernel_regularizer: Regularizer = None,
        recurrent_regularizer: Regularizer = None,
        bias_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive("units", units)
        check_share("dropout", dropout)
        check_share("recurrent_dropout", recurrent_dropout)
        self.units = units
        self.return_sequences = return_sequences
        self.dropout = dropout
        self.recurrent_dropout = recurrent_dropout
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.recurrent_regularizer = keras.regularizers.get(recurrent_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.supports_masking = True

    def _make_lstm(self, lstm_class: type[keras.Layer], name: str) -> keras.Layer:
        """Returns a sublayer with this layer's settings."""
        settings = self._settings() | {"dtype": self.dtype_policy, "name": name}
        if self.variable_dtype == "bfloat16":
            settings["recurrent_initializer"] = _orthogonal_in_float32
        return lstm_class(**settings)

    def _settings(self) -> dict[str, Any]:
        return {
            "units": self.units,
            "return_sequences": self.return_sequences,
            "dropout": self.dropout,
            "recurrent_dropout": self.recurrent_dropout,
            **regularizer_configs(self, "kernel", "recurrent", "bias"),
        }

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
        units: The width of the state.
        dropout, recurrent_dropout: The rates on the inputs, and on the state.
        kernel_regularizer, recurrent_regularizer, bias_regularizer: As in Keras's `LSTM`.
    """

    def build(self, inputs_shape: Shape, aspect_shape: Shape | None = None) -> None:
        width = inputs_shape[-1] or 0
        if aspect_shape is not None:
            width += aspect_shape[-1] or 0
        self.lstm = self._make_lstm(keras.layers.LSTM, "lstm")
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
        """Runs Keras's LSTM with masked steps last, since a mask rules out cuDNN."""
        if aspect is not None:
            repeated = aspect[:, None] + ops.zeros_like(inputs[..., :1])
            inputs = ops.concatenate([repeated, inputs], -1)
        mask = mask_or_ones(mask, inputs)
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
        """Runs the same weights in a loop that multiplies only the state."""
        cell = self.lstm.cell
        zeros = ops.zeros((ops.shape(inputs)[0], self.units), self.compute_dtype)
        drop_hidden = self._fixed_dropout(zeros, self.recurrent_dropout, training)
        drop_inputs = self._fixed_dropout(inputs[:, :1], self.dropout, training)
        kernel = ops.convert_to_tensor(cell.kernel, self.compute_dtype)
        recurrent_kernel = ops.convert_to_tensor(
            cell.recurrent_kernel, self.compute_dtype
        )
        bias = ops.convert_to_tensor(cell.bias, self.compute_dtype)
        if aspect is not None:
            # The kernel's first rows read the aspect, which is the same at every step.
            drop_aspect = self._fixed_dropout(aspect, self.dropout, training)
            aspect_width = aspect.shape[-1]
            bias = bias + ops.matmul(drop_aspect(aspect), kernel[:aspect_width])
            kernel = kernel[aspect_width:]
        steps_first = ops.transpose(drop_inputs(inputs), (1, 0, 2))
        gates = project(steps_first, kernel) + bias
        if mask is not None:
            # On TensorFlow, `scan` takes only one sequence of unknown length, so a
            # masked step is told by its gates: they let nothing in and forget nothing.
            skipping = ops.array([-_SATURATED, _SATURATED, 0, 0], gates.dtype)
            skipping = ops.repeat(skipping, self.units)
            gates = ops.where(ops.transpose(mask)[..., None], gates, skipping)

        def step(state: Pair, projected: Tensor) -> tuple[Pair, Pair]:
            hidden, memory = state
            logits = projected + ops.matmul(drop_hidden(hidden), recurrent_kernel)
            input_gate, forget_gate, cell_gate, output_gate = ops.split(logits, 4, axis=1)
            memory = ops.sigmoid(forget_gate) * memory
            memory = memory + ops.sigmoid(input_gate) * ops.tanh(cell_gate)
            output = ops.sigmoid(output_gate) * ops.tanh(memory)
            is_visible = input_gate > -_SATURATED / 2
            state = (ops.where(is_visible, output, hidden), memory)
            return state, state

        (last_hidden, _), (all_hidden, _) = ops.scan(step, (zeros, zeros), gates)
        if self.return_sequences:
            return ops.transpose(all_hidden, (1, 0, 2))
        return last_hidden

    def _fixed_dropout(
        self, like: Tensor, rate: float, training: bool
    ) -> Callable[[Tensor], Tensor]:
        """Returns a function that drops the same features at each step, as Keras does."""
        if not (training and rate):
            return lambda x: x
        seed = self.lstm.cell.seed_generator
        kept = keras.random.dropout(ops.ones_like(like), rate, seed=seed)
        return lambda x: x * kept

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> Any:
        return one_mask(previous_mask) if self.return_sequences else None

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        batch, steps, _ = inputs_shape
        return (
            (batch, steps, self.units) if self.return_sequences else (batch, self.units)
        )


def _orthogonal_in_float32(shape: Shape, dtype: str) -> Tensor:
    """Draws an orthogonal matrix for bfloat16, in which no backend can factorise one."""
    return ops.cast(keras.initializers.Orthogonal()(shape, "float32"), dtype)
