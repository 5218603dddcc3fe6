from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    built_dense,
    mean_crossentropy,
    project,
    steps_like,
    word_edges,
)
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable

_DEPTH, _REACH, _NEVER = 32, 24, -1e9
# Few words begin a span. It also keeps a head that was never trained from finding any.
_NO_SPAN = 5.0
# A table of single numbers would barely move at a network's learning rate.
_TABLE_GAIN = 10.0
_EXPECTED_OPINIONS = 0.5


@serializable
class OpinionFinder(keras.layers.Layer):
    """A head that finds aspects and opinion words, and ties each opinion to an aspect.

    Pass it to `AspectClassifier` as `span_finder`. For each of the two kinds of span,
    each word chooses between beginning none and the words at which one could end. Each
    opinion then chooses between no aspect and the words at which one could begin.

    Args:
        units: The width of the layer between the encoder and those choices.
        loss_weight: The factor on the spans' losses, which are means over words.
        insists: Whether a passage that likely holds an opinion, though no one span is
            likely enough, gets its likeliest. It is for a head that learned opinions.

    Attributes:
        thresholds: A weight: how probable an aspect and an opinion must be to count.
    """

    def __init__(
        self,
        units: int = 256,
        *,
        loss_weight: float = 10.0,
        insists: bool = False,
        **kwargs: Any,
    ):
        super().__init__(**kwargs)
        self.units, self.loss_weight, self.insists = units, loss_weight, insists
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.hidden = built_dense(
            self, "hidden", input_shape[-1] or 0, self.units, "gelu"
        )
        # For aspects, opinions and ties: a vector to match, and one or two plain scores.
        self.keys = built_dense(self, "keys", self.units, 3 * _DEPTH)
        self.queries = self.add_weight((self.units, 3 * _DEPTH), "zeros", name="queries")
        self.scores = self.add_weight((self.units, 3 * 3), "zeros", name="scores")
        self.distances = self.add_weight((3, 2 * _REACH + 1), "zeros", name="distances")
        self.thresholds = self.add_weight(
            (2,), keras.initializers.Constant(0.3), trainable=False, name="thresholds"
        )

    def call(self, inputs: Tensor) -> list[Tensor]:
        """Returns for the three choices each token's query, key and three scores."""
        hidden = self.hidden(inputs)
        parts = (
            project(hidden, self.queries),
            self.keys(hidden),
            project(hidden, self.scores),
        )
        by_choice = zip(*(ops.split(x, 3, axis=-1) for x in parts), strict=True)
        return [ops.cast(ops.concatenate(x, axis=-1), "float32") for x in by_choice]

    def _pairs(self, choice: int, sources: Tensor, targets: Tensor) -> Tensor:
        """Returns `(batch, steps, steps)`: each source's score for each target."""
        queries, keys = sources[..., :_DEPTH], targets[..., _DEPTH : 2 * _DEPTH]
        steps = steps_like(sources)
        distance = ops.clip(steps - ops.transpose(steps), -_REACH, _REACH) + _REACH
        by_distance = ops.take(ops.cast(self.distances, "float32")[choice], distance)
        matches = ops.matmul(queries, ops.swapaxes(keys, 1, 2)) * _DEPTH**-0.5
        plain = sources[..., -3, None] + targets[:, None, :, -2]
        return matches + plain + _TABLE_GAIN * by_distance

    def _span_logits(self, choice: int, heads: Tensor, word_ids: Tensor) -> Tensor:
        """Returns `(batch, steps, 1 + steps)`: no span, or one that ends at a token."""
        inside = ops.cumsum(heads[..., -1], axis=1)
        logits = self._pairs(choice, heads, heads) - _NO_SPAN
        logits = logits + inside[:, None] - (inside - heads[..., -1])[..., None]
        steps, (_, ends_word) = steps_like(word_ids), word_edges(word_ids)
        allowed = ends_word[:, None] & (steps >= ops.transpose(steps))
        return _after_none(ops.where(allowed, logits, _NEVER))

    def _tie_logits(self, heads: Tensor, ends: Tensor, candidates: Tensor) -> Tensor:
        """Returns `(batch, steps, 1 + steps)` for the opinions that end at `ends`."""
        steps = steps_like(ends)
        within = (steps >= ops.transpose(steps)) & (steps[None] <= ends[..., None])
        within = ops.cast(within, "float32")
        means = ops.matmul(within, heads) / ops.maximum(ops.sum(within, 2, True), 1)
        logits = self._pairs(2, means, heads) - 2.0
        return _after_none(ops.where(candidates[:, None], logits, _NEVER))

    def loss(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        """Returns the loss of encoded `tokens` against the targets among `features`."""
        heads, word_ids = self(tokens), features["word_ids"]
        spans = sum(
            mean_crossentropy(features[name], self._span_logits(at, heads[at], word_ids))
            for at, name in enumerate(("aspect_ends", "opinion_ends"))
        )
        ends, (begins_word, _) = features["opinion_ends"] - 1, word_edges(word_ids)
        ties = self._tie_logits(heads[2], ends, begins_word)
        return self.loss_weight * spans + mean_crossentropy(
            features["opinion_owners"], ties
        )

    def find(self, tokens: Tensor, word_ids: Tensor) -> dict[str, Tensor]:
        """Is as `AspectTagger.find`. Where spans overlap, the surest wins.

        Args:
            tokens: The encoder's output.
            word_ids: Each token's word, or -1.
        """
        heads, (begins_word, _) = self(tokens), word_edges(word_ids)
        chances, ends = [], []
        for at in range(2):
            by_end = ops.softmax(self._span_logits(at, heads[at], word_ids))[..., 1:]
            best = ops.max(by_end, axis=-1)
            counts = begins_word & (best > ops.cast(self.thresholds, "float32")[at])
            chances.append(ops.where(counts, best, 0.0))
            ends.append(ops.cast(ops.argmax(by_end, axis=-1), "int32"))
        if self.insists:  # `by_end` and `best` are those of opinions.
            best = ops.where(begins_word, best, 0.0)
            expected = ops.sum(
                ops.where(begins_word[..., None], by_end, 0.0), axis=(1, 2)
            )
            is_silent = ops.equal(ops.max(ops.maximum(*chances), axis=1), 0.0)
            is_doubtful = (is_silent & (expected > _EXPECTED_OPINIONS))[:, None]
            is_best = ops.equal(best, ops.max(best, axis=1, keepdims=True))
            chances[1] = ops.where(is_doubtful & is_best, best, chances[1])
        chance, is_aspect = ops.maximum(*chances), chances[0] >= chances[1]
        end, steps = ops.where(is_aspect, *ends), steps_like(word_ids)
        starts, others = steps[..., None], steps[None]
        overlap = (others <= end[..., None]) & (starts <= end[:, None])
        surer = chance[:, None] > chance[..., None]
        surer |= ops.equal(chance[:, None], chance[..., None]) & (others < starts)
        kept = (chance > 0) & ~ops.any(overlap & surer, axis=-1)
        ties = self._tie_logits(heads[2], end, kept & is_aspect)
        owner = ops.cast(ops.argmax(ties, axis=-1), "int32") - 1
        return {
            "length": ops.where(kept, end - steps + 1, 0),
            "is_opinion": ops.cast(kept & ~is_aspect, "int32"),
            "owner": ops.where(is_aspect | (owner < 0), steps, owner),
        }

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "loss_weight": self.loss_weight,
            "insists": self.insists,
        }


def _after_none(logits: Tensor) -> Tensor:
    return ops.pad(logits, ((0, 0), (0, 0), (1, 0)))
