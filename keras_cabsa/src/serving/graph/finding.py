"""The `analyze` signature: a model's own finder and classifier, in graph loops."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from keras_cabsa.src.data.findings.fields import Field, FieldType
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.span_finding import (
    find_spans,
    label_spans,
)
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.batches import BYTES_AT_ONCE, in_batches
from keras_cabsa.src.serving.graph.passages import GraphPassages
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.utils.devices import CPU_TOKENS

# Every answer is this wide, since TF Serving must join the parts of a split request.
MAX_FINDINGS = 100
OPINION_OUTPUTS = ("opinion_start", "opinion_end", "opinion_finding")
# A client turns these into a finding's `sentence`.
_SENTENCE_FIELDS = (
    Field("sentence_start", FieldType.OFFSET),
    Field("sentence_end", FieldType.OFFSET),
)
Outputs = dict[str, tf.Tensor]


def analyze(
    model: AspectClassifier,
    preprocessor: GraphPreprocessor,
    text: tf.Tensor,
    find: Callable[[AspectClassifier, GraphPassages, tf.Tensor], Outputs],
) -> Outputs:
    """Returns the texts' findings, reading a bounded number of bytes at a time.

    Args:
        find: Gives the outputs for the passages of so many texts, as `find_aspects` does.
    """
    byte_ends = tf.cumsum(tf.cast(tf.strings.length(text), tf.int64) + 1)

    def run(done: tf.Tensor) -> tuple[tf.Tensor, Outputs]:
        stop = tf.searchsorted(byte_ends, [byte_ends[done] + BYTES_AT_ONCE])[0]
        passages = GraphPassages(preprocessor, text[done:stop])
        return stop - done, find(model, passages, stop - done)

    empty = {
        field.name: graph_fields.no_rows(field, MAX_FINDINGS)
        for field in _finding_fields(model)
    }
    empty |= {name: tf.zeros([0, MAX_FINDINGS], tf.int32) for name in OPINION_OUTPUTS}
    empty |= {name: tf.zeros([0], tf.int32) for name in ("count", "opinion_count")}
    empty |= {name: tf.zeros([0], tf.bool) for name in ("capped", "usable")}
    return in_batches(tf.size(text), run, empty)


def _finding_fields(model: AspectClassifier) -> list[Field]:
    """Returns the fields with one value a finding. Opinions have tables of their own."""
    fields = [*model.fields.finding, *_SENTENCE_FIELDS]
    return [x for x in fields if x.type not in (FieldType.SPANS, FieldType.QUOTE)]


class Table:
    """Lays out values, which come in the order of their texts, as one row a text.

    Attributes:
        first: The index of each text's first value.
        counts: How many values each row holds.
        capped: Whether a text had more than `MAX_FINDINGS`.
    """

    def __init__(self, texts: tf.Tensor, num_texts: tf.Tensor) -> None:
        totals = graph_text.count_by(tf.ones_like(texts), texts, num_texts)
        self.first = tf.cumsum(totals, exclusive=True)
        self.counts = tf.minimum(totals, MAX_FINDINGS)
        self.capped = totals > MAX_FINDINGS
        slots = tf.range(MAX_FINDINGS)
        is_filled = slots < self.counts[:, None]
        self._sources = tf.where(is_filled, self.first[:, None] + slots, tf.size(texts))

    def pad(self, values: tf.Tensor, padding: Any) -> tf.Tensor:
        return tf.gather(tf.concat([values, [padding]], 0), self._sources)

    def pad_fields(self, model: AspectClassifier, values: Outputs) -> Outputs:
        """Lays out each field of the findings, with its blank as padding."""
        padded = {}
        for field in _finding_fields(model):
            blank: Any = graph_fields.BLANKS[field.type]
            if field.type is FieldType.BY_CHOICE:
                blank = [blank] * len(field.choices)
            elif field in _SENTENCE_FIELDS:
                blank = 0  # In gRPC, -1 takes ten bytes.
            padded[field.name] = self.pad(values[field.name], blank)
        return padded


class _Spans(NamedTuple):
    """Aspects and opinions, by the indices of a batch's pieces.

    Attributes:
        first, last: Each span's first and last piece.
        is_opinion: 1 for an opinion, and 0 for an aspect.
        owner: The first piece of the span that leads its finding: an opinion's aspect,
            or else the span itself.
        answers: The classifier's, for a span that leads, and zeros for any other.
    """

    first: tf.Tensor
    last: tf.Tensor
    is_opinion: tf.Tensor
    owner: tf.Tensor
    answers: tf.Tensor


def find_aspects(
    model: AspectClassifier, passages: GraphPassages, num_texts: tf.Tensor
) -> Outputs:
    """Returns the outputs of `analyze` for a model that finds spans."""
    spans = _find_and_label(model, passages)
    texts = tf.gather(passages.texts, spans.first)
    starts = tf.gather(passages.starts, spans.first)
    ends = tf.gather(passages.ends, spans.last)

    leading = graph_text.indices(spans.owner == spans.first)
    findings = Table(tf.gather(texts, leading), num_texts)
    is_implicit = tf.gather(spans.is_opinion, leading) > 0
    values = graph_fields.decoded(model.fields, tf.gather(spans.answers, leading))
    values["start"] = tf.where(is_implicit, -1, tf.gather(starts, leading))
    values["end"] = tf.where(is_implicit, -1, tf.gather(ends, leading))
    values |= passages.places(passages.holding(tf.gather(spans.first, leading)))

    finding_in_batch = tf.searchsorted(tf.gather(spans.first, leading), spans.owner)
    finding_in_text = finding_in_batch - tf.gather(findings.first, texts)
    shown = graph_text.indices((spans.is_opinion > 0) & (finding_in_text < MAX_FINDINGS))
    opinions = Table(tf.gather(texts, shown), num_texts)
    return findings.pad_fields(model, values) | {
        "count": findings.counts,
        "opinion_count": opinions.counts,
        "opinion_start": opinions.pad(tf.gather(starts, shown), -1),
        "opinion_end": opinions.pad(tf.gather(ends, shown), -1),
        "opinion_finding": opinions.pad(tf.gather(finding_in_text, shown), -1),
        "capped": findings.capped | opinions.capped,
        "usable": passages.usable,
    }


def _find_and_label(model: AspectClassifier, passages: GraphPassages) -> _Spans:
    """Returns the spans of all the passages, in the order of the texts."""
    longest_first = graph_text.argsort(-passages.sizes)
    no_answers = tf.zeros([0, len(model.labels) + len(model.fields.predicted)])

    def find(done: tf.Tensor) -> tuple[tf.Tensor, _Spans]:
        width = passages.sizes[longest_first[done]] + 2  # With the start and end tokens.
        batch_size = tf.maximum(CPU_TOKENS // width, 1)
        features, pieces = passages.pad(longest_first[done : done + batch_size])
        tokens, found = find_spans(model, features)
        cells = tf.cast(tf.where(found["length"] > 0), tf.int32)
        rows, steps = tf.unstack(cells, 2, axis=1)
        lengths = tf.gather_nd(found["length"], cells)
        owner_steps = tf.gather_nd(found["owner"], cells)
        leading = graph_text.indices(owner_steps == steps)
        to_label = tf.gather(tf.stack([rows, steps, lengths], axis=1), leading)

        def label(done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = to_label[done : done + batch_size]
            return batch_size, label_spans(model, features, tokens, batch)

        answers = in_batches(tf.size(leading), label, no_answers)
        first = tf.gather_nd(pieces, cells)
        return batch_size, _Spans(
            first=first,
            last=first + lengths - 1,
            is_opinion=tf.gather_nd(found["is_opinion"], cells),
            owner=first + owner_steps - steps,
            answers=tf.math.unsorted_segment_sum(answers, leading, tf.size(first)),
        )

    none = tf.zeros([0], tf.int32)
    empty = _Spans(first=none, last=none, is_opinion=none, owner=none, answers=no_answers)
    spans = in_batches(tf.size(longest_first), find, empty)
    order = graph_text.argsort(spans.first)
    return tf.nest.map_structure(lambda x: tf.gather(x, order), spans)
