"""A trial run of a user's graph, which shows what its layers do not declare."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.preprocessing.features import is_by_token, padding_of
from keras_cabsa.src.models.prediction.network import Network
from keras_cabsa.src.utils.sound import SAMPLE_RATE

PADDING_FAULT = (
    "The network's answer changes with padding, so one row's answer would depend on the "
    "other rows of its batch. Give every layer that mixes steps the padding's mask, as "
    'in `ComplexAttention()(z, mask=inputs["padding_mask"])`. `BackboneEncoder` and '
    "`ComplexEmbedding` hand their mask on, but a stock backbone and `keras.ops` do not."
)
_IS_LOADING = contextvars.ContextVar("is_loading", default=False)
_ROWS = 4
_LENGTH = 6
_PADDED_LENGTH = 16


class Trial:
    """Runs a network on a few made-up rows, with and without padding.

    Weights that start at zero, or that have not been loaded yet, would hide what the
    graph does. So the run has stand-ins for them, and changes no weight.
    """

    def __init__(self, model: keras.Model, network: Network) -> None:
        self._model = model
        self._network = network
        is_float32 = all(x.compute_dtype == "float32" for x in network.graph.layers)
        self._rounding = 1e-5 if is_float32 else 2e-2
        with _stand_in_weights(model):
            self._outputs = self._run(_LENGTH)
            self._padded_outputs = self._run(_PADDED_LENGTH)

    def ends_in_logits(self) -> bool:
        """Tells whether the first output is logits, as opposed to probabilities."""
        activation = getattr(self._model.layers[-1], "activation", None)
        if activation is keras.activations.sigmoid:
            return False
        scores = self._outputs[0]
        sums_to_one = np.allclose(scores.sum(axis=1), 1, rtol=0, atol=self._rounding)
        return not sums_to_one or bool((scores < 0).any())

    def depends_on_padding(self) -> bool:
        """Tells whether padding moves an output by a share of what the words do."""
        for plain, padded in zip(self._outputs, self._padded_outputs, strict=True):
            by_words = np.ptp(plain, axis=0).max()
            rounding = self._rounding * abs(plain).max()
            if abs(padded - plain).max() > 0.02 * by_words + rounding:
                return True
        return False

    def _run(self, width: int) -> list[np.ndarray]:
        features = {x.name: _made_up(x, width) for x in self._network.inputs}
        scores, of_heads, _ = self._network(features)
        return [ops.convert_to_numpy(ops.cast(x, "float32")) for x in (scores, *of_heads)]


def check_padding(trial: Trial) -> None:
    """Refuses a new network that depends on padding, and warns of a stored one."""
    if not trial.depends_on_padding():
        return
    if not _IS_LOADING.get():
        raise ValueError(PADDING_FAULT)
    warnings.warn(
        f"{PADDING_FAULT} Until then, give this stored model one row at a time. It "
        "cannot be exported.",
        stacklevel=2,
    )


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Marks the models that are made inside as stored ones, which must open."""
    token = _IS_LOADING.set(True)
    try:
        yield
    finally:
        _IS_LOADING.reset(token)


def _made_up(tensor: keras.KerasTensor, width: int) -> np.ndarray:
    """Returns one input's values for the made-up rows, padded to `width`."""
    if tensor.name == "waveform":
        return np.sin(np.arange(_ROWS * SAMPLE_RATE, dtype="float32")).reshape(_ROWS, -1)
    if tensor.name == "waveform_length":
        return np.full(_ROWS, SAMPLE_RATE, "int32")
    if not is_by_token(tensor.name):
        return np.ones([_ROWS, *(size or 1 for size in tensor.shape[1:])], "int32")
    row, step = np.indices((_ROWS, _LENGTH))
    usual = {
        "token_ids": 1 + step * row // 4 % 2,  # Every vocabulary has the ids 1 and 2.
        "aspect_mask": step == row + 1,
        "word_ids": step,
        "position_ids": step,
        "segment_ids": step == _LENGTH - 1,
    }
    values = usual.get(tensor.name, np.ones_like(step)).astype("int32")
    padding = padding_of(tensor.name)
    return np.pad(values, ((0, 0), (0, width - _LENGTH)), constant_values=padding)


@contextlib.contextmanager
def _stand_in_weights(model: keras.Model) -> Iterator[None]:
    """Fills each matrix of zeros with noise, and shifts each vector, for a while."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=10_007).astype("float32")  # A prime, so no two rows agree.
    stand_ins = []
    for weight in model.weights:
        if "float" not in weight.dtype:
            continue
        if weight.ndim == 1:
            shift = rng.uniform(0.05, 0.15, weight.shape)
            stand_ins.append((weight, weight.numpy() + shift))
        elif weight.ndim > 1 and not weight.numpy().any():
            values = np.resize(noise, weight.shape) / np.sqrt(weight.shape[0])
            stand_ins.append((weight, values))
    with keras.StatelessScope(stand_ins):
        yield
