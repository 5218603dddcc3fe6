from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    built_dense,
    mean_crossentropy,
    project,
    steps_like,
    word_edges,
)
from keras_cabsa.src.utils import migrations
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable

# The three pointers, in the order in which the weights hold them: from an aspect's first
# token to its last, the same for an opinion, and from an opinion to its aspect.
_ASPECT = 0
_OPINION = 1
_LINK = 2
_NUM_POINTERS = 3
# The width of each pointer's queries and keys.
_KEY_DIM = 32
# Beside those, a token has a score as a source, as a target, and inside a span.
_NUM_SCORES = 3
# Tokens further apart than this share one learned bias for their distance.
_MAX_DISTANCE = 24
# A table of single numbers would barely move at a network's learning rate.
_DISTANCE_GAIN = 10.0
# Few words begin a span. This bias also keeps an untrained head from finding any.
_NO_SPAN_BIAS = 5.0
# An opinion starts out as more likely to have no aspect than any one given aspect.
_NO_LINK_BIAS = 2.0
# `force_best_opinion` applies where the opinions' probabilities add up to more than this.
_MIN_EXPECTED_OPINIONS = 0.5
_MASKED_LOGIT = -1e9


class _Pointer(NamedTuple):
    """What one pointer knows of each token. A score has the shape `(batch, steps)`."""

    queries: Tensor
    keys: Tensor
    source_scores: Tensor
    target_scores: Tensor
    inside_scores: Tensor

    @classmethod
    def unpack(cls, packed: Tensor) -> Self:
        """Names the parts of one of the tensors that `OpinionFinder.call` returns."""
        queries = packed[..., :_KEY_DIM]
        keys = packed[..., _KEY_DIM : 2 * _KEY_DIM]
        scores = [packed[..., 2 * _KEY_DIM + index] for index in range(_NUM_SCORES)]
        return cls(queries, keys, *scores)


@serializable
class OpinionFinder(keras.layers.Layer):
    """A head that finds aspects and opinion words, and ties each opinion to an aspect.

    Pass it to `AspectClassifier` as `span_finder`. It is three pointer networks. For
    aspects, and again for opinions, each word chooses between beginning no span and the
    words at which one could end. Each opinion then chooses between no aspect and the
    words at which one could begin.

    Args:
        units: The width of the layer between the encoder and those choices.
        loss_weight: The factor on the spans' losses, which are means over words.
        force_best_opinion: Whether a passage that likely holds an opinion, though no one
            span is likely enough, gets its likeliest. It is for a head that has learned
            opinions.

    Attributes:
        thresholds: A weight: how probable an aspect and an opinion must be to count.
    """

    def __init__(
        self,
        units: int = 256,
        *,
        loss_weight: float = 10.0,
        force_best_opinion: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.loss_weight = loss_weight
        self.force_best_opinion = force_best_opinion
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1] or 0
        self.hidden = built_dense(self, "hidden", width, self.units, "gelu")
        self.keys = built_dense(self, "keys", self.units, _NUM_POINTERS * _KEY_DIM)
        self.queries = self.add_weight(
            (self.units, _NUM_POINTERS * _KEY_DIM), "zeros", name="queries"
        )
        self.scores = self.add_weight(
            (self.units, _NUM_POINTERS * _NUM_SCORES), "zeros", name="scores"
        )
        self.distances = self.add_weight(
            (_NUM_POINTERS, 2 * _MAX_DISTANCE + 1), "zeros", name="distances"
        )
        self.thresholds = self.add_weight(
            (2,), keras.initializers.Constant(0.3), trainable=False, name="thresholds"
        )

    def call(self, inputs: Tensor) -> list[Tensor]:
        """Returns for each pointer every token's query, key and scores, side by side."""
        hidden = self.hidden(inputs)
        queries = ops.split(project(hidden, self.queries), _NUM_POINTERS, axis=-1)
        keys = ops.split(self.keys(hidden), _NUM_POINTERS, axis=-1)
        scores = ops.split(project(hidden, self.scores), _NUM_POINTERS, axis=-1)
        return [
            ops.cast(ops.concatenate(parts, axis=-1), "float32")
            for parts in zip(queries, keys, scores, strict=True)
        ]

    def loss(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        """Returns the loss of encoded `tokens` against the targets among `features`."""
        aspects, opinions, links = self(tokens)
        begins_word, ends_word = word_edges(features["word_ids"])
        aspect_logits = self._span_logits(_ASPECT, aspects, ends_word)
        aspect_loss = mean_crossentropy(features["aspect_ends"], aspect_logits)
        opinion_logits = self._span_logits(_OPINION, opinions, ends_word)
        opinion_loss = mean_crossentropy(features["opinion_ends"], opinion_logits)
        # A target counts tokens from 1, since 0 stands for none.
        opinion_ends = features["opinion_ends"] - 1
        link_logits = self._link_logits(links, opinion_ends, begins_word)
        link_loss = mean_crossentropy(features["opinion_owners"], link_logits)
        return self.loss_weight * (aspect_loss + opinion_loss) + link_loss

    def find(self, tokens: Tensor, word_ids: Tensor) -> dict[str, Tensor]:
        """Returns the span that each token begins. If two overlap, the likelier wins.

        The result has the `length`, `is_opinion` and `owner` of `AspectTagger.find`.

        Args:
            tokens: The encoder's output.
            word_ids: Each token's word, or -1.
        """
        aspects, opinions, links = self(tokens)
        begins_word, ends_word = word_edges(word_ids)
        aspect_spans = self._span_probabilities(_ASPECT, aspects, begins_word, ends_word)
        opinion_spans = self._span_probabilities(
            _OPINION, opinions, begins_word, ends_word
        )
        aspect_scores = self._above_threshold(_ASPECT, aspect_spans)
        opinion_scores = self._above_threshold(_OPINION, opinion_spans)
        if self.force_best_opinion:
            opinion_scores = _with_best_opinion(
                opinion_spans, opinion_scores, aspect_scores
            )

        is_aspect = aspect_scores >= opinion_scores
        ends = ops.where(is_aspect, _argmax(aspect_spans), _argmax(opinion_spans))
        is_kept = _suppress_overlaps(ops.maximum(aspect_scores, opinion_scores), ends)
        link_logits = self._link_logits(links, ends, is_kept & is_aspect)
        owners = _argmax(link_logits) - 1  # So -1 for no aspect.
        starts = steps_like(word_ids)
        return {
            "length": ops.where(is_kept, ends - starts + 1, 0),
            "is_opinion": ops.cast(is_kept & ~is_aspect, "int32"),
            "owner": ops.where(is_aspect | (owners < 0), starts, owners),
        }

    def _pair_scores(self, pointer: int, sources: _Pointer, targets: _Pointer) -> Tensor:
        """Returns `(batch, steps, steps)`: each source's score for each target."""
        matches = ops.matmul(sources.queries, ops.swapaxes(targets.keys, 1, 2))
        matches = matches * _KEY_DIM**-0.5
        own_scores = sources.source_scores[:, :, None] + targets.target_scores[:, None]
        steps = steps_like(sources.queries)
        offsets = ops.clip(steps - ops.transpose(steps), -_MAX_DISTANCE, _MAX_DISTANCE)
        distance_table = ops.cast(self.distances, "float32")[pointer]
        distance_bias = ops.take(distance_table, offsets + _MAX_DISTANCE)
        return matches + own_scores + _DISTANCE_GAIN * distance_bias

    def _span_logits(self, pointer: int, packed: Tensor, ends_word: Tensor) -> Tensor:
        """Returns `(batch, steps, 1 + steps)`: no span, or one that ends at a token."""
        tokens = _Pointer.unpack(packed)
        logits = self._pair_scores(pointer, tokens, tokens) - _NO_SPAN_BIAS
        # A span also gets the sum of its tokens' scores, as a difference of running sums.
        sum_through = ops.cumsum(tokens.inside_scores, axis=1)
        sum_before = sum_through - tokens.inside_scores
        logits = logits + sum_through[:, None] - sum_before[..., None]
        steps = steps_like(ends_word)
        is_valid = ends_word[:, None] & (steps >= ops.transpose(steps))
        return _prepend_none(ops.where(is_valid, logits, _MASKED_LOGIT))

    def _span_probabilities(
        self, pointer: int, packed: Tensor, begins_word: Tensor, ends_word: Tensor
    ) -> Tensor:
        """Returns `(batch, steps, steps)`: a span's probability, by start and end."""
        with_none = ops.softmax(self._span_logits(pointer, packed, ends_word))
        return ops.where(begins_word[..., None], with_none[..., 1:], 0.0)

    def _above_threshold(self, pointer: int, spans: Tensor) -> Tensor:
        """Returns the probability of each start's best span, or 0 if it is too low."""
        best = ops.max(spans, axis=-1)
        threshold = ops.cast(self.thresholds, "float32")[pointer]
        return ops.where(best > threshold, best, 0.0)

    def _link_logits(self, packed: Tensor, ends: Tensor, candidates: Tensor) -> Tensor:
        """Returns `(batch, steps, 1 + steps)`: no aspect, or one that begins at a token.

        Args:
            ends: The last token of the opinion that each token begins.
            candidates: Whether an aspect may begin at each token.
        """
        steps = steps_like(ends)
        in_opinion = (steps >= ops.transpose(steps)) & (steps[None] <= ends[..., None])
        in_opinion = ops.cast(in_opinion, "float32")
        lengths = ops.maximum(ops.sum(in_opinion, axis=2, keepdims=True), 1)
        opinion_means = _Pointer.unpack(ops.matmul(in_opinion, packed) / lengths)
        logits = self._pair_scores(_LINK, opinion_means, _Pointer.unpack(packed))
        logits = logits - _NO_LINK_BIAS
        return _prepend_none(ops.where(candidates[:, None], logits, _MASKED_LOGIT))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "loss_weight": self.loss_weight,
            "force_best_opinion": self.force_best_opinion,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**migrations.upgraded_layer(cls, config))


def _prepend_none(logits: Tensor) -> Tensor:
    """Adds the choice of nothing, with a logit of 0, before the others."""
    return ops.pad(logits, ((0, 0), (0, 0), (1, 0)))


def _argmax(scores: Tensor) -> Tensor:
    return ops.cast(ops.argmax(scores, axis=-1), "int32")


def _with_best_opinion(
    opinion_spans: Tensor, opinion_scores: Tensor, aspect_scores: Tensor
) -> Tensor:
    """Lets the best opinion count in each row that expects one and has no span at all."""
    top_score = ops.max(ops.maximum(aspect_scores, opinion_scores), axis=1)
    expected_opinions = ops.sum(opinion_spans, axis=(1, 2))
    is_forced = ops.equal(top_score, 0.0) & (expected_opinions > _MIN_EXPECTED_OPINIONS)
    best = ops.max(opinion_spans, axis=-1)
    is_best_of_row = ops.equal(best, ops.max(best, axis=1, keepdims=True))
    return ops.where(is_forced[:, None] & is_best_of_row, best, opinion_scores)


def _suppress_overlaps(scores: Tensor, ends: Tensor) -> Tensor:
    """Tells which spans have a score, and overlap no better one. The earlier wins a tie.

    Each pair of spans is compared in a `(batch, steps, steps)` tensor, with a span along
    the second axis and its rival along the third.
    """
    starts = steps_like(scores)[..., None]
    rival_starts = steps_like(scores)[None]
    overlaps = (rival_starts <= ends[..., None]) & (starts <= ends[:, None])
    rival_is_likelier = scores[:, None] > scores[..., None]
    is_tie = ops.equal(scores[:, None], scores[..., None])
    rival_wins = rival_is_likelier | (is_tie & (rival_starts < starts))
    return (scores > 0) & ~ops.any(overlaps & rival_wins, axis=-1)
