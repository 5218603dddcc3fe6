"""`prediction.finding` for the `analyze` signature: the same heads, in graph loops."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from keras_cabsa.src.data.findings.fields import Field, FieldType
from keras_cabsa.src.models.prediction.span_finding import (
    find_spans,
    label_spans,
)
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.batches import BYTES_AT_ONCE, in_batches
from keras_cabsa.src.serving.graph.passages import GraphPassages
from keras_cabsa.src.utils.devices import CPU_TOKENS

# Every answer is this wide, since TF Serving must join the parts of a split request.
MAX_FINDINGS = 100


def analyze(
    model: keras.Model,
    read: Callable[[tf.Tensor], GraphPassages],
    text: tf.Tensor,
    tables: Callable[..., dict],
) -> dict[str, tf.Tensor]:
    """Returns the texts' findings. `read` decodes and tokenises some for `tables`."""
    ends = tf.cumsum(tf.cast(tf.strings.length(text), tf.int64) + 1)

    def run(done: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        stop = tf.searchsorted(ends, [ends[done] + BYTES_AT_ONCE])[0]
        return stop - done, tables(model, read(text[done:stop]), stop - done)

    empty = {x.name: graph_fields.no_rows(x, MAX_FINDINGS) for x in by_finding(model)}
    for name in ("opinion_start", "opinion_end", "opinion_finding"):
        empty[name] = tf.zeros([0, MAX_FINDINGS], tf.int32)
    empty |= {name: tf.zeros([0], tf.int32) for name in ("count", "opinion_count")}
    empty |= {name: tf.zeros([0], tf.bool) for name in ("capped", "usable")}
    return in_batches(tf.size(text), run, empty)


def by_finding(model: keras.Model) -> list[Field]:
    """Returns the fields with one value a finding. Opinions have tables of their own."""
    fields = graph_fields.served(model.fields.finding)
    return [field for field in fields if field.type is not FieldType.SPANS]


def tables(model: keras.Model, passages: GraphPassages, count: tf.Tensor) -> dict:
    spans, answers = _find_and_label(model, passages)
    first, last, is_opinion, owner = tf.unstack(spans, 4, axis=1)
    text, start = tf.gather(passages.texts, first), tf.gather(passages.starts, first)
    end = tf.gather(passages.ends, last)

    leads = graph_text.indices(owner == first)
    findings = Table(tf.gather(text, leads), count)
    implicit = tf.gather(is_opinion, leads) > 0
    # Which of its text's findings each span belongs to.
    rank = tf.searchsorted(tf.gather(first, leads), owner) - tf.gather(
        findings.first, text
    )
    shown = graph_text.indices((is_opinion > 0) & (rank < MAX_FINDINGS))
    opinions = Table(tf.gather(text, shown), count)
    values = graph_fields.decoded(model.fields, tf.gather(answers, leads))
    values["start"] = tf.where(implicit, -1, tf.gather(start, leads))
    values["end"] = tf.where(implicit, -1, tf.gather(end, leads))
    return {
        field.name: findings.pad(values[field.name], graph_fields.BLANKS[field.type])
        for field in by_finding(model)
    } | {
        "count": findings.counts,
        "opinion_count": opinions.counts,
        "opinion_start": opinions.pad(tf.gather(start, shown), -1),
        "opinion_end": opinions.pad(tf.gather(end, shown), -1),
        "opinion_finding": opinions.pad(tf.gather(rank, shown), -1),
        "capped": findings.capped | opinions.capped,
        "usable": passages.usable,
    }


class Table:
    """Lays out values, which come in the order of their texts, as one row a text."""

    def __init__(self, texts: tf.Tensor, count: tf.Tensor) -> None:
        totals = graph_text.count_by(tf.ones_like(texts), texts, count)
        self.first = tf.cumsum(totals, exclusive=True)
        self.counts, self.capped = tf.minimum(totals, MAX_FINDINGS), totals > MAX_FINDINGS
        slots = tf.range(MAX_FINDINGS)
        filled = slots < self.counts[:, None]
        self._source = tf.where(filled, self.first[:, None] + slots, tf.size(texts))

    def pad(self, values: tf.Tensor, padding: Any) -> tf.Tensor:
        return tf.gather(tf.concat([values, [padding]], 0), self._source)


def _find_and_label(model: keras.Model, passages: GraphPassages) -> list[tf.Tensor]:
    """Returns all spans in order, as first piece, last, `is_opinion` and owner's first.

    With them come their answers, which are zero for an opinion of an aspect.
    """
    order = graph_text.argsort(-passages.sizes)
    columns = len(model.labels) + len(model.fields.predicted)

    def find(done: tf.Tensor) -> tuple[tf.Tensor, Any]:
        size = tf.maximum(CPU_TOKENS // (passages.sizes[order[done]] + 2), 1)
        features, source = passages.pad(order[done : done + size])
        tokens, found = find_spans(model, features)
        places = tf.cast(tf.where(found["length"] > 0), tf.int32)
        length, is_opinion, owner = (
            tf.gather_nd(found[name], places)
            for name in ("length", "is_opinion", "owner")
        )
        leads = graph_text.indices(owner == places[:, 1])
        wanted = tf.gather(tf.concat([places, length[:, None]], 1), leads)

        def label(done: tf.Tensor) -> tuple[tf.Tensor, Any]:
            part = wanted[done : done + size]
            return size, label_spans(model, features, tokens, part)

        labelled = in_batches(tf.size(leads), label, tf.zeros([0, columns]))
        first = tf.gather_nd(source, places)
        spans = [first, first + length - 1, is_opinion, first + owner - places[:, 1]]
        answers = tf.math.unsorted_segment_sum(labelled, leads, tf.size(first))
        return size, [tf.stack(spans, axis=1), answers]

    empty = [tf.zeros([0, 4], tf.int32), tf.zeros([0, columns])]
    spans, answers = in_batches(tf.size(order), find, empty)
    return [tf.gather(x, graph_text.argsort(spans[:, 0])) for x in (spans, answers)]
