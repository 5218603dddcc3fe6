"""What several layers share: functions on masks, steps and complex pairs.

A complex tensor is a `(real, imaginary)` pair of float tensors.
"""

import functools
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.graphs import producer

Pair = Sequence[Tensor]
# A regularizer as Keras's layers take one: an object, its name or its config.
Regularizer = keras.regularizers.Regularizer | str | dict[str, Any] | None
# More than the steps of any row, so that adding it sorts a step after all others.
_PAST_ALL_STEPS = 2**20


def is_pair(shape: Any) -> bool:
    """Tells whether the shape that `build` gets is that of two tensors."""
    return len(shape) == 2 and all(isinstance(part, tuple | list) for part in shape)


def part_shape(shape: Any, name: str = "inputs") -> Shape:
    """Returns the shape that the two parts of a complex input share."""
    if not is_pair(shape) or tuple(shape[0]) != tuple(shape[1]):
        raise ValueError(
            f"`{name}` must be a (real, imaginary) pair of one shape, got {shape}. "
            "`ComplexProjection` makes such a pair from a real tensor."
        )
    return tuple(shape[0])


def one_mask(*masks: Any) -> Tensor | None:
    """Returns the first mask given. Keras passes one for each part of a pair."""
    for mask in keras.tree.flatten(masks):
        if mask is not None:
            return ops.cast(mask, "bool")
    return None


def mask_or_ones(mask: Tensor | None, inputs: Tensor) -> Tensor:
    """Returns `mask` as booleans, or without one, a mask that shows every step."""
    return ops.cast(ops.ones_like(inputs[..., 0]) if mask is None else mask, "bool")


def with_mask(outputs: Tensor, mask: Tensor | None) -> Tensor:
    """Attaches a Keras mask that `compute_mask` cannot see from the first argument."""
    return outputs if mask is None else _mask_carrier()(outputs, mask=one_mask(mask))


class _MaskCarrier(keras.layers.Identity):
    """Passes its input on, and so lets Keras attach the `mask` of the call to it."""

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return inputs


@functools.cache
def _mask_carrier() -> _MaskCarrier:
    return _MaskCarrier(autocast=False, name="mask")


def project(inputs: Tensor, kernel: Tensor) -> Tensor:
    """Multiplies the last axis, as one matrix product: TensorFlow's fastest form."""
    if len(inputs.shape) == 2:
        return ops.matmul(inputs, kernel)
    flat = ops.matmul(ops.reshape(inputs, (-1, kernel.shape[0])), kernel)
    return ops.reshape(flat, (*ops.shape(inputs)[:-1], kernel.shape[1]))


def complex_project(inputs: Pair, kernel: Pair) -> tuple[Tensor, Tensor]:
    """Multiplies the last axis of a complex tensor by a complex matrix."""
    real, imaginary = inputs
    real_kernel, imaginary_kernel = kernel
    return (
        project(real, real_kernel) - project(imaginary, imaginary_kernel),
        project(real, imaginary_kernel) + project(imaginary, real_kernel),
    )


def zero_masked(inputs: Tensor, mask: Tensor | None) -> Tensor:
    """Sets the vectors of masked steps to zero."""
    if mask is None:
        return inputs
    return ops.where(mask[..., None], inputs, ops.zeros((), inputs.dtype))


def masked_softmax(scores: Tensor, mask: Tensor | None, axis: int = -1) -> Tensor:
    """Gives masked steps no weight, and a row with no visible step none at all."""
    # Half precision can hold neither the fill value nor large scores.
    exact = ops.cast(scores, "float32")
    if mask is None:
        return ops.cast(ops.softmax(exact, axis), scores.dtype)
    weights = ops.softmax(ops.where(mask, exact, -1e9), axis)
    return ops.cast(ops.where(mask, weights, 0.0), scores.dtype)


def unit_length(vectors: Tensor, min_square: float = 1e-12) -> Tensor:
    """Scales the last axis to length 1. Unlike `ops.normalize`, it can train at zero."""
    exact = ops.cast(vectors, "float32")
    squares = ops.sum(ops.square(exact), axis=-1, keepdims=True)
    return ops.cast(exact * ops.rsqrt(ops.maximum(squares, min_square)), vectors.dtype)


def mean_crossentropy(ids: Tensor, logits: Tensor) -> Tensor:
    """Returns the mean cross-entropy of `logits` over the places whose id is not -1."""
    classes = ops.arange(ops.shape(logits)[-1], dtype="int32")
    truth = ops.cast(ops.equal(ops.cast(ids, "int32")[..., None], classes), "float32")
    return -ops.sum(truth * ops.log_softmax(logits)) / ops.maximum(ops.sum(truth), 1)


def weighted_sum(weights: Tensor, inputs: Tensor) -> Tensor:
    """Sums `(batch, steps, width)` over its steps, with a weight for each."""
    return ops.sum(weights[..., None] * inputs, axis=1)


def steps_like(inputs: Tensor) -> Tensor:
    """Returns 0, 1, 2 and so on along the second axis, as `(1, steps)`."""
    return ops.arange(ops.shape(inputs)[1], dtype="int32")[None]


def word_edges(word_ids: Tensor) -> tuple[Tensor, Tensor]:
    """Returns which tokens begin a word, and which end one."""
    padded = ops.pad(word_ids, ((0, 0), (1, 1)), constant_values=-1)
    differs_from_previous = ops.not_equal(word_ids, padded[:, :-2])
    differs_from_next = ops.not_equal(word_ids, padded[:, 2:])
    in_word = word_ids >= 0
    return differs_from_previous & in_word, differs_from_next & in_word


def selected_first(mask: Tensor, *, reverse: bool = False) -> Tensor:
    """Returns the order of steps that puts those in `mask` first, perhaps reversed."""
    steps = steps_like(mask)
    selected_keys = -steps if reverse else steps
    return ops.argsort(ops.where(mask, selected_keys, steps + _PAST_ALL_STEPS), axis=1)


def take_steps(inputs: Tensor, order: Tensor) -> Tensor:
    """Gathers `inputs[row, order[row]]`, as one lookup: TensorFlow's fastest form."""
    rows = ops.shape(inputs)[0]
    steps = ops.shape(inputs)[1]
    flat = ops.reshape(inputs, (-1, *inputs.shape[2:]))
    starts = ops.arange(rows, dtype="int32")[:, None] * steps
    return ops.take(flat, ops.cast(order, "int32") + starts, axis=0)


def aspect_bounds(aspect_mask: Tensor, word_ids: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the aspect's first and last word, each as `(batch, 1)` floats."""
    inside = ops.cast(aspect_mask, "bool")
    words = ops.cast(word_ids, "float32")
    last = ops.max(ops.where(inside, words, 0.0), axis=1, keepdims=True)
    first = ops.min(ops.where(inside, words, last), axis=1, keepdims=True)
    return first, last


def split_heads(inputs: Tensor, heads: int) -> Tensor:
    """Maps `(batch, steps, heads * depth)` to `(batch, heads, steps, depth)`."""
    shape = (*ops.shape(inputs)[:2], heads, inputs.shape[-1] // heads)
    return ops.transpose(ops.reshape(inputs, shape), (0, 2, 1, 3))


def join_heads(inputs: Tensor) -> Tensor:
    """Maps `(batch, heads, steps, depth)` to `(batch, steps, heads * depth)`."""
    rows, _, steps, _ = ops.shape(inputs)
    width = inputs.shape[1] * inputs.shape[3]
    return ops.reshape(ops.transpose(inputs, (0, 2, 1, 3)), (rows, steps, width))


def built_dense(
    owner: keras.layers.Layer, name: str, width: int, units: int, activation: Any = None
) -> keras.layers.Dense:
    """Returns a sublayer from `width` to `units`, with its owner's dtype policy."""
    dense = keras.layers.Dense(units, activation, dtype=owner.dtype_policy, name=name)
    dense.build((None, width))
    return dense


def regularizer_configs(layer: keras.layers.Layer, *kinds: str) -> dict[str, Any]:
    """Returns the config entries of a layer's `kernel_regularizer` and the like."""
    names = (f"{kind}_regularizer" for kind in kinds)
    return {name: keras.regularizers.serialize(getattr(layer, name)) for name in names}


_NOISE = (keras.layers.Dropout, keras.layers.GaussianDropout, keras.layers.GaussianNoise)


def refuse_noise_on_a_pair(layer: Any) -> None:
    """Refuses one of Keras's noise layers on a pair, where it fails in training."""
    if type(layer) in _NOISE and isinstance(layer.input, tuple | list):
        raise ValueError(
            f"keras.layers.{type(layer).__name__} ({layer.name!r}) cannot train on a "
            "(real, imaginary) pair. Use `keras_cabsa.layers.ComplexDropout`, the "
            "`dropout` of `DualLSTM`, or call it on each part."
        )


class PairLayer(keras.layers.Layer):
    """The base of the layers that take a complex pair.

    It reports a mistake in the wiring when the model is built, and not when it trains.
    """

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        for tensor in keras.tree.flatten((args, kwargs)):
            if isinstance(tensor, keras.KerasTensor):
                refuse_noise_on_a_pair(producer(tensor))
        return super().compute_output_spec(*args, **kwargs)
