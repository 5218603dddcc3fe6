"""A KerasHub transformer block, computed faster from the same weights.

KerasHub's layer multiplies through `einsum` on 3-D tensors. Here the tokens stay
in one matrix, and the products may run in a narrower type than the rest.
"""

from collections.abc import Callable
from typing import Any

from keras import ops

from keras_cabsa.backends import Tensor

_PARTS = {
    "query": ("kernel", "bias"),
    "key": ("kernel", "bias"),
    "value": ("kernel", "bias"),
    "attention_output": ("kernel", "bias"),
    "self_attention_layer_norm": ("gamma", "beta"),
    "feedforward_intermediate_dense": ("kernel", "bias"),
    "feedforward_output_dense": ("kernel", "bias"),
    "feedforward_layer_norm": ("gamma", "beta"),
}
_EXPECTED = {(part, name) for part, names in _PARTS.items() for name in names}


def plain_weights(block: Any) -> dict[tuple[str, ...], Any] | None:
    """Returns a block's weights by name, or None if LoRA or the like changed them."""
    weights = {tuple(weight.path.split("/")[-2:]): weight for weight in block.weights}
    return weights if weights.keys() == _EXPECTED else None


def run_block(
    block: Any,
    tokens: Tensor,
    visible: Tensor,
    *,
    dropout: Callable[[Tensor], Tensor],
    product_dtype: str,
) -> Tensor:
    """Maps `(batch * steps, width)` to the same; `visible` is `(batch, _, steps)`."""
    weights = plain_weights(block)
    assert weights is not None
    width, dtype = tokens.shape[-1], tokens.dtype
    depth = width // block.num_heads
    heads_shape = (-1, ops.shape(visible)[2], block.num_heads, depth)

    def dense(x: Tensor, part: str) -> Tensor:
        kernel, bias = (ops.cast(weights[part, n], product_dtype) for n in _PARTS[part])
        kernel = ops.reshape(kernel, (x.shape[-1], -1))
        product = ops.matmul(ops.cast(x, product_dtype), kernel)
        return ops.cast(product + ops.reshape(bias, (-1,)), dtype)

    def normalize(x: Tensor, part: str) -> Tensor:
        gamma, beta = (ops.cast(weights[part, n], "float32") for n in _PARTS[part])
        x = ops.cast(x, "float32")
        x = x - ops.mean(x, axis=-1, keepdims=True)
        variance = ops.mean(x * x, axis=-1, keepdims=True)
        x = x * ops.rsqrt(variance + block.layer_norm_epsilon)
        return ops.cast(x * gamma + beta, dtype)

    narrow = ops.cast(tokens, product_dtype)
    query, key, value = (
        ops.transpose(ops.reshape(dense(narrow, part), heads_shape), (0, 2, 1, 3))
        for part in ("query", "key", "value")
    )
    scores = ops.cast(ops.matmul(query, ops.swapaxes(key, 2, 3)), "float32")
    scores = scores * depth**-0.5 + ops.where(visible[:, None], 0.0, -1e9)
    attended = ops.matmul(dropout(ops.cast(ops.softmax(scores), dtype)), value)
    attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, width))
    tokens = tokens + dropout(dense(attended, "attention_output"))
    tokens = normalize(tokens, "self_attention_layer_norm")
    hidden = block.activation(dense(tokens, "feedforward_intermediate_dense"))
    tokens = tokens + dropout(dense(hidden, "feedforward_output_dense"))
    return normalize(tokens, "feedforward_layer_norm")
