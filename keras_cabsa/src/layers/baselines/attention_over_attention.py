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
        # Each of these is `(batch, sentence steps, aspect steps)`.
        in_sentence = mask_or_ones(sentence_mask, sentence)[:, :, None]
        in_both = in_sentence & mask_or_ones(aspect_mask, aspect)[:, None]
        scores = ops.matmul(sentence, ops.swapaxes(aspect, 1, 2))
        over_sentence = masked_softmax(scores, in_both, axis=1)
        over_aspect = masked_softmax(scores, in_both, axis=2)

        length = ops.maximum(ops.sum(ops.cast(in_sentence, scores.dtype), axis=1), 1)
        aspect_weights = ops.sum(over_aspect, axis=1) / length
        sentence_weights = ops.sum(over_sentence * aspect_weights[:, None], axis=2)
        return weighted_sum(sentence_weights, sentence)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, sentence_shape: Shape) -> Shape:
        return sentence_shape[0], sentence_shape[-1]
