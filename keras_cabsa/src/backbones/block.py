"""A KerasHub transformer block, computed faster from the same weights.

KerasHub's layer multiplies through `einsum` on 3-D tensors. Here the tokens stay
in one matrix, and the products may run in a narrower type than the rest.

Dropout for a stack of blocks, from one draw of random numbers.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.graphs import sublayers

DENSE_PARTS = (
    "query",
    "key",
    "value",
    "attention_output",
    "feedforward_intermediate_dense",
    "feedforward_output_dense",
)
# Multiplies tokens by the kernel of one dense part of a block, given by name.
Product = Callable[[Tensor, str], Tensor]


def block_parts(block: keras.Layer) -> dict[str, Any]:
    return {layer.name: layer for layer in sublayers(block)}


def check_quantization(modes: Iterable[str | None]) -> None:
    if others := set(modes) - {None, "int8"}:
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


def multiply(x: Tensor, kernel: Tensor) -> Tensor:
    return ops.matmul(x, ops.reshape(ops.cast(kernel, x.dtype), (x.shape[-1], -1)))


def _activate(x: Tensor, activation: Callable[[Tensor], Tensor]) -> Tensor:
    # TensorFlow's own GELU goes through `erfc`, which takes three times as long.
    if activation is keras.activations.gelu and keras.backend.backend() == "tensorflow":
        return x * ((ops.erf(x * math.sqrt(0.5)) + 1.0) * 0.5)
    return activation(x)


def run_block(
    block: keras.Layer,
    tokens: Tensor,
    visible: Tensor,
    *,
    dropout: Callable[[Tensor], Tensor],
    product_dtype: str,
    product: Product | None = None,
) -> Tensor:
    """Maps `(batch * steps, width)` to the same; `visible` is `(batch, _, steps)`.

    `product` replaces the plain multiplication by each kernel, as adapters do.
    """
    parts = block_parts(block)
    width, dtype = tokens.shape[-1], tokens.dtype
    depth = width // block.num_heads
    heads_shape = (-1, ops.shape(visible)[2], block.num_heads, depth)

    def dense(x: Tensor, name: str) -> Tensor:
        x, layer = ops.cast(x, product_dtype), parts[name]
        x = product(x, name) if product else multiply(x, kernel_of(layer, width))
        x = x + ops.reshape(ops.cast(layer.bias, product_dtype), (-1,))
        return _activate(ops.cast(x, dtype), layer.activation)

    def normalize(x: Tensor, name: str) -> Tensor:
        x, layer = ops.cast(x, "float32"), parts[name]
        gamma, beta = ops.cast(layer.gamma, "float32"), ops.cast(layer.beta, "float32")
        if keras.backend.backend() == "torch":  # Only there is it one operation.
            x = ops.layer_normalization(x, gamma, beta, epsilon=layer.epsilon)
            return ops.cast(x, dtype)
        x = x - ops.mean(x, axis=-1, keepdims=True)
        x = x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + layer.epsilon)
        return ops.cast(x * gamma + beta, dtype)

    narrow = ops.cast(tokens, product_dtype)
    query, key, value = (
        ops.transpose(ops.reshape(dense(narrow, name), heads_shape), (0, 2, 1, 3))
        for name in ("query", "key", "value")
    )
    scores = ops.cast(ops.matmul(query, ops.swapaxes(key, 2, 3)), "float32")
    scores = scores * depth**-0.5 + ops.where(visible[:, None], 0.0, -1e9)
    attended = ops.matmul(dropout(ops.cast(ops.softmax(scores), dtype)), value)
    attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, width))
    tokens = tokens + dropout(dense(attended, "attention_output"))
    tokens = normalize(tokens, "self_attention_layer_norm")
    hidden = dense(tokens, "feedforward_intermediate_dense")
    tokens = tokens + dropout(dense(hidden, "feedforward_output_dense"))
    return normalize(tokens, "feedforward_layer_norm")


# Wider than a backbone, so that no token meets the same number twice. It is a multiple
# of 16, since TensorFlow slices without a copy only where memory stays aligned.
_SHIFT = 16 * 67


class SharedDraw:
    """Drops from each tensor by another stretch of one long mask.

    On a CPU, drawing a mask for every tensor would take a tenth of a training step.

    Args:
        size: The most values in a tensor.
        uses: The most tensors.
    """

    def __init__(
        self, dropout: keras.layers.Dropout, size: Tensor, uses: int, dtype: str
    ) -> None:
        self._mask = dropout(ops.ones((size + uses * _SHIFT,), dtype), training=True)
        self._starts = itertools.count(0, _SHIFT)

    def __call__(self, x: Tensor) -> Tensor:
        start, shape = next(self._starts), ops.shape(x)
        return x * ops.reshape(self._mask[start : start + math.prod(shape)], shape)
