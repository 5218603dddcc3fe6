"""The signatures of a model of categories."""

import keras
import tensorflow as tf

from keras_cabsa._core.devices import CPU_TOKENS
from keras_cabsa.findings import FieldType
from keras_cabsa.prediction.detecting import detect, with_suffix
from keras_cabsa.serving import graph_fields, graph_text
from keras_cabsa.serving.graph_batches import by_length, in_batches
from keras_cabsa.serving.graph_finding import MAX_FINDINGS, Table, by_finding
from keras_cabsa.serving.graph_passages import GraphPassages
from keras_cabsa.serving.graph_preprocessor import GraphPreprocessor


def _key(names: tf.Tensor) -> tf.Tensor:
    # The pattern would fail on bytes that are not UTF-8.
    names = tf.strings.unicode_transcode(names, "UTF-8", "UTF-8")
    spaced = tf.strings.regex_replace(tf.strings.strip(names), r"\s+", " ")
    return tf.strings.lower(spaced, "utf-8")


def classify(
    model: keras.Model,
    preprocessor: GraphPreprocessor,
    text: tf.Tensor,
    aspect: tf.Tensor,
) -> dict:
    """A row whose `aspect` is none of the model's categories is not found."""
    matches = _key(aspect)[:, None] == _key(tf.constant(model.categories))
    category = tf.argmax(tf.cast(matches, tf.int32), axis=1, output_type=tf.int32)
    is_known = tf.reduce_any(matches, axis=1) & (tf.strings.strip(text) != "")
    fields = graph_fields.served(model.fields.answer)

    def run(rows: tf.Tensor) -> dict:
        texts = graph_text.GraphText.shared().decode(tf.gather(text, rows))
        nowhere, found = (
            tf.zeros_like(rows),
            tf.gather(is_known, rows) & (texts.lengths > 0),
        )
        features = preprocessor(texts, nowhere, nowhere)
        batch = with_suffix(model.preprocessor, features, tf.gather(category, rows))
        values = graph_fields.decoded(model.fields, model.predictor.forward(batch))
        values |= {"start": nowhere - 1, "end": nowhere - 1, "inside_word": nowhere > 0}
        values |= {"found": found, "truncated": features["truncated"]}
        return graph_fields.where_found(fields, values)

    empty = {field.name: graph_fields.no_rows(field) for field in fields}
    return by_length(tf.strings.length(text), run, empty)


def tables(model: keras.Model, passages: GraphPassages, count: tf.Tensor) -> dict:
    """Is `graph_finding.tables`, with a `category` in place of each span."""
    order, longer = (
        graph_text.argsort(-passages.sizes),
        len(model.preprocessor.suffixes[0]),
    )
    shape = 0, len(model.categories), len(model.labels) + len(model.fields.predicted)

    def run(done: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        size = tf.maximum(CPU_TOKENS // (passages.sizes[order[done]] + longer), 1)
        return size, [*detect(model, passages.pad(order[done : done + size])[0])]

    outputs = in_batches(
        tf.size(order), run, [tf.zeros(shape[:2], tf.bool), tf.zeros(shape)]
    )
    present, answers = (tf.gather(x, graph_text.argsort(order)) for x in outputs)
    places = tf.cast(tf.where(present), tf.int32)
    findings = Table(
        tf.gather(passages.texts, tf.gather(passages.first, places[:, 0])), count
    )
    values = graph_fields.decoded(model.fields, tf.gather_nd(answers, places))
    values["category"] = tf.gather([*model.categories], places[:, 1])
    values["start"] = values["end"] = tf.zeros_like(places[:, 0]) - 1
    blank = tf.fill([count, MAX_FINDINGS], graph_fields.BLANKS[FieldType.OFFSET])
    return {
        **{
            x.name: findings.pad(values[x.name], graph_fields.BLANKS[x.type])
            for x in by_finding(model)
        },
        **dict.fromkeys(("opinion_start", "opinion_end", "opinion_finding"), blank),
        "count": findings.counts,
        "opinion_count": tf.zeros_like(findings.counts),
        "capped": findings.capped,
        "usable": passages.usable,
    }
