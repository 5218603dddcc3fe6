"""A KerasHub transformer block, computed faster from the same weights.

KerasHub's layer multiplies through `einsum` on 3-D tensors. Here the tokens stay in one
matrix, the products may run in a narrower type than the rest, adapters can join in, and
several sentences can share a row.

The int8 converter finds the GELU and the layer norm by the order of their operations. To
reorder those is to turn its fusions off, with no error.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Tensor, trace_once
from keras_cabsa.src.utils.graphs import sublayers

DENSE_PARTS = (
    "query",
    "key",
    "value",
    "attention_output",
    "feedforward_intermediate_dense",
    "feedforward_output_dense",
)
_NORM_PARTS = ("self_attention_layer_norm", "feedforward_layer_norm")
# By part, its tensors by name. A dense part has a `kernel` and a `bias`, and with an
# adapter, `down` and `up`. A norm has `gamma` and `beta`.
BlockWeights = Mapping[str, Mapping[str, Tensor]]
# Wider than a backbone, so that no token meets the same number twice. It is a multiple
# of 16, since TensorFlow slices without a copy only where memory stays aligned.
_MASK_SHIFT = 16 * 67


def block_parts(block: keras.Layer) -> dict[str, Any]:
    """Returns the layers within a KerasHub block, by name."""
    return {layer.name: layer for layer in sublayers(block)}


def check_quantization(modes: Iterable[str | None]) -> None:
    """Refuses any quantization that the block cannot undo."""
    others = set(modes) - {None, "int8"}
    if others:
        raise ValueError(f'Only "int8" quantization is supported, got {others.pop()!r}.')


def kernel_of(layer: keras.Layer, width: int) -> Tensor:
    """Returns a dense layer's kernel in floats, also once it has been quantized."""
    check_quantization([layer.quantization_mode])
    if not layer.quantization_mode:
        return layer.kernel
    matrix = ops.reshape(layer.kernel, matrix_shape(layer.kernel, width))
    scales = ops.reshape(layer.kernel_scale, (-1,))
    return ops.cast(matrix, scales.dtype) / scales


def matrix_shape(kernel: Tensor, width: int) -> tuple[int, int]:
    """Returns a kernel's inputs and outputs. Attention's have an axis for the heads."""
    inputs = width if len(kernel.shape) == 3 else kernel.shape[0]
    return inputs, math.prod(kernel.shape) // inputs


class SharedDropout:
    """Cuts the dropout masks of all blocks from one long mask, each from another start.

    One draw a step costs less than one for every tensor.

    Args:
        size: The most values in a tensor.
        uses: The most tensors.
    """

    def __init__(
        self, dropout: keras.layers.Dropout, size: Tensor, uses: int, dtype: str
    ) -> None:
        ones = ops.ones((size + uses * _MASK_SHIFT,), dtype)
        self._mask = dropout(ones, training=True)
        self._starts = itertools.count(0, _MASK_SHIFT)

    def mask(self, shape: Sequence[Tensor]) -> Tensor:
        """Returns the factors for the next tensor."""
        start = next(self._starts)
        return ops.reshape(self._mask[start : start + math.prod(shape)], shape)


class _Settings(NamedTuple):
    num_heads: int
    activation: Callable[[Tensor], Tensor]
    epsilon: float
    product_dtype: str
    fuse_attention: bool


def run_block(
    block: keras.Layer,
    tokens: Tensor,
    attention_bias: Tensor,
    *,
    product_dtype: str,
    dropout: SharedDropout | None = None,
    adapted: BlockWeights | None = None,
    training: bool = False,
) -> Tensor:
    """Maps `(rows * steps, width)` to the same.

    Args:
        attention_bias: Is added to the scores: `(rows, 1, steps or 1, steps)`.
        product_dtype: The type of the products with the kernels.
        adapted: An adapter's tensors, which join or replace the block's own.
    """
    parts = block_parts(block)
    weights = {}
    for name in DENSE_PARTS:
        kernel = kernel_of(parts[name], tokens.shape[-1])
        weights[name] = {"kernel": kernel, "bias": parts[name].bias}
        if adapted:
            weights[name].update(adapted[name])
    for name in _NORM_PARTS:
        weights[name] = {"gamma": parts[name].gamma, "beta": parts[name].beta}
    masks = {}
    if dropout:
        rows, _, _, steps = ops.shape(attention_bias)
        masks["attention"] = dropout.mask((rows, block.num_heads, steps, steps))
        masks["attention_output"] = dropout.mask(ops.shape(tokens))
        masks["feedforward_output"] = dropout.mask(ops.shape(tokens))
    settings = _Settings(
        block.num_heads,
        parts["feedforward_intermediate_dense"].activation,
        parts["feedforward_layer_norm"].epsilon,
        product_dtype,
        fuse_attention=not training
        and product_dtype == "bfloat16"
        and _has_fused_kernel(),
    )
    weights = keras.tree.map_structure(ops.convert_to_tensor, weights)
    return _block(weights, tokens, attention_bias, masks, settings=settings)


def _has_fused_kernel() -> bool:
    """Tells whether Keras's attention is faster here. On PyTorch it was not measured."""
    return keras.backend.backend() == "jax" and backends.has_gpu()


@trace_once("settings")
def _block(
    weights: BlockWeights,
    tokens: Tensor,
    attention_bias: Tensor,
    masks: Mapping[str, Tensor],
    settings: _Settings,
) -> Tensor:
    width = tokens.shape[-1]
    dtype = tokens.dtype
    depth = width // settings.num_heads
    heads_shape = (-1, ops.shape(attention_bias)[3], settings.num_heads, depth)

    def dense(x: Tensor, name: str) -> Tensor:
        x = ops.cast(x, settings.product_dtype)
        return ops.cast(_dense(x, weights[name]), dtype)

    def dropout(x: Tensor, name: str) -> Tensor:
        return x * masks[name] if masks else x

    def normalize(x: Tensor, name: str) -> Tensor:
        return ops.cast(_layer_norm(x, weights[name], settings.epsilon), dtype)

    narrow_tokens = ops.cast(tokens, settings.product_dtype)
    query, key, value = (
        ops.reshape(dense(narrow_tokens, name), heads_shape)
        for name in ("query", "key", "value")
    )
    if settings.fuse_attention:
        attended = _attend_fused(query, key, value, attention_bias)
    else:
        attended = _attend(query, key, value, attention_bias, masks.get("attention"))
    attended = ops.reshape(attended, (-1, width))
    attended = dropout(dense(attended, "attention_output"), "attention_output")
    tokens = normalize(tokens + attended, "self_attention_layer_norm")

    hidden = _activate(
        dense(tokens, "feedforward_intermediate_dense"), settings.activation
    )
    output = dropout(dense(hidden, "feedforward_output_dense"), "feedforward_output")
    return normalize(tokens + output, "feedforward_layer_norm")


def _attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout_mask: Tensor | None
) -> Tensor:
    """Maps three `(rows, steps, heads, depth)` to one, by scaled dot products."""
    query, key, value = (ops.transpose(x, (0, 2, 1, 3)) for x in (query, key, value))
    scores = ops.cast(ops.matmul(query, ops.swapaxes(key, 2, 3)), "float32")
    weights = ops.softmax(scores * query.shape[-1] ** -0.5 + bias)
    weights = ops.cast(weights, value.dtype)
    if dropout_mask is not None:
        weights = weights * dropout_mask
    return ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3))


def _attend_fused(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """Does the same in bfloat16, with cuDNN's kernel if Keras finds that it can."""
    rows, steps, _, _ = query.shape
    query, key, value = (ops.cast(x, "bfloat16") for x in (query, key, value))
    bias = ops.broadcast_to(bias, (rows, 1, steps, steps))
    return ops.dot_product_attention(query, key, value, bias=bias)


def _dense(x: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
    product = _multiply(x, weights["kernel"])
    if "down" in weights:
        product = product + _multiply(_multiply(x, weights["down"]), weights["up"])
    return product + ops.reshape(ops.cast(weights["bias"], x.dtype), (-1,))


def _multiply(x: Tensor, kernel: Tensor) -> Tensor:
    return ops.matmul(x, ops.reshape(ops.cast(kernel, x.dtype), (x.shape[-1], -1)))


def _layer_norm(x: Tensor, weights: Mapping[str, Tensor], epsilon: float) -> Tensor:
    x = ops.cast(x, "float32")
    gamma = ops.cast(weights["gamma"], "float32")
    beta = ops.cast(weights["beta"], "float32")
    if keras.backend.backend() == "torch":  # Only there is it one operation.
        return ops.layer_normalization(x, gamma, beta, epsilon=epsilon)
    x = x - ops.mean(x, axis=-1, keepdims=True)
    x = x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + epsilon)
    return x * gamma + beta


def _activate(x: Tensor, activation: Callable[[Tensor], Tensor]) -> Tensor:
    # TensorFlow's own GELU goes through `erfc`, which takes three times as long.
    if activation is keras.activations.gelu and keras.backend.backend() == "tensorflow":
        return x * ((ops.erf(x * math.sqrt(0.5)) + 1.0) * 0.5)
    return activation(x)
