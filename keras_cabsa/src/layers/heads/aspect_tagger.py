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

# The tags are outside, beginning and inside of an aspect, in this order.
_BEGIN = 1
_INSIDE = 2
_NUM_TAGS = 3
_FORBIDDEN = -1e4
# The score of each tag (column) after each other (row): inside cannot follow outside.
_TRANSITIONS = ((0.0, 0.0, _FORBIDDEN), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
_ONLY_OUTSIDE = (0.0, _FORBIDDEN, _FORBIDDEN)
_ANY_BUT_BEGIN = (0.0, _FORBIDDEN, 0.0)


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
        self.dense: keras.layers.Dense = None  # Unless another layer lends its own.
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        if self.dense is None:
            self.dense = built_dense(self, "tagger", input_shape[-1] or 0, _NUM_TAGS)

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
        # A span runs up to the next word that is not inside one, or the text's end.
        is_stop = (word_ids < 0) | (begins_word & ops.not_equal(tags, _INSIDE))
        is_later_stop = is_stop[:, None] & (steps[:, None] > steps[..., None])
        later_stops = ops.where(is_later_stop, steps[:, None], ops.shape(steps)[1])
        next_stop = ops.min(later_stops, axis=2)
        length = ops.where(begins_word & ops.equal(tags, _BEGIN), next_stop - steps, 0)
        return {"length": length, "is_opinion": ops.zeros_like(steps), "owner": steps}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], _NUM_TAGS)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"loss_weight": self.loss_weight}


def best_tags(logits: Tensor, begins_word: Tensor) -> Tensor:
    """Returns the valid sequence of tags whose words have the highest sum of logits.

    This is Viterbi's algorithm, run from both ends in place of keeping back-pointers.
    """
    # A token that begins no word lets an aspect go on, and begins none.
    logits = ops.where(begins_word[..., None], logits, ops.array(_ANY_BUT_BEGIN))
    logits = ops.transpose(logits, (1, 0, 2))  # `scan` runs along the first axis.
    transitions = ops.array(_TRANSITIONS)
    forward = _best_sums(logits, transitions, ops.array(_ONLY_OUTSIDE))
    backward = _best_sums(ops.flip(logits, 0), ops.transpose(transitions), 0.0)
    # Both sums hold the step's own logit.
    best_through_tag = forward + ops.flip(backward, 0) - logits
    return ops.transpose(ops.argmax(best_through_tag, axis=-1))


def _best_sums(logits: Tensor, transitions: Tensor, initial: Tensor) -> Tensor:
    """Returns for each step and tag the best sum of a sequence that ends there."""

    def step(sums: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        sums = scores + ops.max(sums[..., None] + transitions, axis=1)
        return sums, sums

    _, all_sums = ops.scan(step, ops.zeros_like(logits[0]) + initial, logits)
    return all_sums
