"""Low-rank adapters (Hu et al., 2021) on every matrix of a frozen block."""

import types
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.backbones.block import (
    DENSE_PARTS,
    block_parts,
    kernel_of,
    matrix_shape,
)
from keras_cabsa.src.utils.backends import Tensor


class BlockAdapter(keras.layers.Layer):
    """Makes each kernel `W` of a block act as `W + down @ up`, where `up` starts at zero.

    Training multiplies by the two thin matrices apart, so that no gradient as large as
    `W` is ever made. Prediction multiplies once, by a merged copy. `W` itself is never
    changed, which lets a preset leave it out.
    """

    def __init__(self, block: keras.Layer, width: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.rank = rank
        # Out of Keras's tracking, so that neither is stored as part of this layer.
        self._borrowed = types.SimpleNamespace(parts=block_parts(block), merged={})

    def build(self, input_shape: Any = None) -> None:
        self.down = {}
        self.up = {}
        for name in DENSE_PARTS:
            inputs, outputs = matrix_shape(self._borrowed.parts[name].kernel, self.width)
            self.down[name] = self.add_weight(
                (inputs, self.rank), "lecun_normal", name=f"{name}_down"
            )
            self.up[name] = self.add_weight(
                (self.rank, outputs), "zeros", name=f"{name}_up"
            )

    def _kernel(self, name: str) -> Tensor:
        return kernel_of(self._borrowed.parts[name], self.width)

    def tensors(self, merged: bool) -> dict[str, dict[str, Tensor]]:
        """Returns what `run_block` takes: the merged kernels, or else the thin ones."""
        if merged:
            return {name: {"kernel": self._borrowed.merged[name]} for name in DENSE_PARTS}
        return {
            name: {"down": self.down[name], "up": self.up[name]} for name in DENSE_PARTS
        }

    def merged_kernels(self) -> list[keras.Variable]:
        return list(self._borrowed.merged.values())

    def merge(self) -> None:
        """Brings the merged copies up to date."""
        for name in DENSE_PARTS:
            change = ops.matmul(self.down[name], self.up[name])
            kernel = ops.stop_gradient(
                ops.reshape(self._kernel(name), change.shape) + change
            )
            if name in self._borrowed.merged:
                self._borrowed.merged[name].assign(kernel)
            else:
                self._borrowed.merged[name] = keras.Variable(
                    kernel, dtype=self.variable_dtype, trainable=False, name=name
                )

    def fingerprint(self) -> Tensor:
        """Returns a few numbers that change when the merged copies go out of date."""
        # Summing whole kernels would take as long as answering a sentence.
        kernels = [self._borrowed.parts[name].kernel for name in DENSE_PARTS]
        sampled = [edge for x in kernels for edge in (x[:1], x[..., :1])]
        return ops.stack(
            [ops.sum(ops.cast(x, "float32")) for x in self.weights + sampled]
        )
