from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import aspect_bounds, built_dense, masked_softmax
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.registration import serializable


@serializable
class AspectTransform(keras.layers.Layer):
    """Mixes the aspect into each state, and fades it with distance, as TNet does.

    Keeps the shape and the mask of `sentence`. `span_mask` and `word_ids` say where
    the aspect stands in it, and `aspect_mask` which of the `aspect` states are real.

    Args:
        gated: Whether a gate mixes old and new states (AS), or they add up (LF).
        reach: The distance in words at which a state has faded to zero.
    """

    def __init__(self, *, gated: bool = False, reach: int = 40, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive("reach", reach)
        self.gated = gated
        self.reach = reach
        self.supports_masking = True

    def build(self, sentence_shape: Any) -> None:
        width = sentence_shape[-1]
        activation = "tanh" if self.gated else "relu"
        self.transform = built_dense(self, "transform", 2 * width, width, activation)
        if self.gated:
            self.gate = built_dense(self, "gate", width, width, "sigmoid")

    def call(
        self,
        sentence: Tensor,
        aspect: Tensor,
        aspect_mask: Tensor,
        span_mask: Tensor,
        word_ids: Tensor,
    ) -> Tensor:
        scores = ops.matmul(sentence, ops.swapaxes(aspect, 1, 2))
        weights = masked_softmax(scores, ops.cast(aspect_mask, "bool")[:, None])
        attended = ops.matmul(weights, aspect)
        change = self.transform(ops.concatenate([sentence, attended], -1))
        if self.gated:
            change = self.gate(sentence) * (change - sentence)
        first, last = aspect_bounds(span_mask, word_ids)
        words = ops.cast(word_ids, "float32")
        distance = ops.where(words < first, last - words, words - first)
        nearness = ops.relu(1 - distance / self.reach)
        return (sentence + change) * ops.cast(nearness, change.dtype)[..., None]

    def compute_output_shape(self, sentence_shape: Shape) -> Shape:
        return sentence_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"gated": self.gated, "reach": self.reach}
