from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    built_dense,
    mean_crossentropy,
    steps_like,
    word_edges,
)
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable

_NEVER = -1e4
# The cost of each tag after each other: only an aspect's word precedes an inside one.
_FOLLOWING = ((0.0, 0.0, _NEVER), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))


@serializable
class AspectTagger(keras.layers.Layer):
    """A head that finds aspects: pass it to `AspectClassifier` as `span_finder`.

    Maps an encoder's `(batch, steps, width)` tokens to `(batch, steps, 3)`, the logits
    for outside, beginning and inside of an aspect.

    Args:
        loss_weight: The factor on this head's loss, which is a mean over words.
    """

    def __init__(self, *, loss_weight: float = 10.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.loss_weight = loss_weight
        self.dense: Any = None
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.dense = self.dense or built_dense(self, "tagger", input_shape[-1] or 0, 3)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.cast(self.dense(inputs), "float32")

    def loss(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        """Returns the loss of encoded `tokens` against the targets among `features`."""
        return self.loss_weight * mean_crossentropy(features["tag_ids"], self(tokens))

    def find(self, tokens: Tensor, word_ids: Tensor) -> dict[str, Tensor]:
        """Returns three `(batch, steps)` integers on the span that a token begins.

        They are the `length` in tokens, or 0; whether it `is_opinion`; and its `owner`,
        the first token of an opinion's aspect, or else the token itself.

        Args:
            tokens: The encoder's output.
            word_ids: Each token's word, or -1.
        """
        begins_word, _ = word_edges(word_ids)
        steps = steps_like(word_ids) + ops.zeros_like(word_ids)
        tags = best_tags(self(tokens), begins_word)
        stops = (word_ids < 0) | (begins_word & ops.not_equal(tags, 2))
        later = stops[:, None] & (steps[:, None] > steps[..., None])
        stop = ops.min(ops.where(later, steps[:, None], ops.shape(steps)[1]), axis=2)
        length = ops.where(begins_word & ops.equal(tags, 1), stop - steps, 0)
        return {"length": length, "is_opinion": ops.zeros_like(steps), "owner": steps}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], 3)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"loss_weight": self.loss_weight}


def best_tags(logits: Tensor, counts: Tensor) -> Tensor:
    """Returns, at the steps that count, the valid tags with the highest sum of logits."""
    # Any other step lets an aspect go on, and begins none.
    logits = ops.where(counts[..., None], logits, ops.array([0.0, _NEVER, 0.0]))
    logits, costs = ops.transpose(logits, (1, 0, 2)), ops.array(_FOLLOWING)

    def best_sums(sequence: Tensor, costs: Tensor, first: Tensor) -> Tensor:
        def step(sums: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
            sums = scores + ops.max(sums[..., None] + costs, axis=1)
            return sums, sums

        return ops.scan(step, ops.zeros_like(sequence[0]) + first, sequence)[1]

    up_to = best_sums(logits, costs, ops.array([0.0, _NEVER, _NEVER]))
    onward = best_sums(ops.flip(logits, 0), ops.transpose(costs), 0.0)
    return ops.transpose(ops.argmax(up_to + ops.flip(onward, 0) - logits, axis=-1))
