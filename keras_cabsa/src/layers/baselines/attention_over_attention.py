from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import mask_or_ones, masked_softmax, weighted_sum
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class AttentionOverAttention(keras.layers.Layer):
    """Pools a sentence by each aspect word's attention, weighted by attention to it.

    Maps `(batch, steps, width)` states of a sentence and of an aspect, with their
    masks, to `(batch, width)`.
    """

    def call(
        self,
        sentence: Tensor,
        aspect: Tensor,
        sentence_mask: Tensor | None = None,
        aspect_mask: Tensor | None = None,
    ) -> Tensor:
        rows = mask_or_ones(sentence_mask, sentence)[:, :, None]
        both = rows & mask_or_ones(aspect_mask, aspect)[:, None]
        scores = ops.matmul(sentence, ops.swapaxes(aspect, 1, 2))
        alpha, beta = (masked_softmax(scores, both, axis) for axis in (1, 2))
        count = ops.maximum(ops.sum(ops.cast(rows, beta.dtype), axis=1), 1)
        gamma = ops.sum(alpha * (ops.sum(beta, axis=1) / count)[:, None], axis=2)
        return weighted_sum(gamma, sentence)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, sentence_shape: Shape) -> Shape:
        return sentence_shape[0], sentence_shape[-1]
