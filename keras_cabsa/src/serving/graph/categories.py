"""The signatures of a model of categories."""

import functools
import unicodedata

import keras
import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.datasets.labels import WHOLE_NUMBER, fold_label, label_key
from keras_cabsa.src.data.findings.fields import FieldType
from keras_cabsa.src.models.prediction.category_detection import detect
from keras_cabsa.src.models.prediction.second_segment import with_category
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.batches import by_length, in_batches
from keras_cabsa.src.serving.graph.finding import MAX_FINDINGS, Table, by_finding
from keras_cabsa.src.serving.graph.passages import GraphPassages
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.utils.devices import CPU_TOKENS


class _LabelKeys:
    """Is `labels.label_key`, but leaves its keys decomposed."""

    def __init__(self) -> None:
        every = graph_text.every_character()
        folded = [fold_label.rule(character) for character in every]
        changes = np.array([new != old for new, old in zip(folded, every, strict=True)])
        # The first entry stands for each character that stays as it is.
        entries = ["?", *(folded[at] for at in np.flatnonzero(changes))]
        self._entry = graph_text.step_function(np.where(changes, changes.cumsum(), 0))
        self._codes = np.array([ord(x) for x in "".join(entries)], "int32")
        self._lengths = np.array([len(entry) for entry in entries], "int32")
        self._starts = self._lengths.cumsum(dtype="int32") - self._lengths
        self._combining_class = graph_text.tabulated(unicodedata.combining)

    @staticmethod
    @functools.cache
    def shared() -> "_LabelKeys":
        """Returns one instance, since tabulating Unicode takes a second."""
        return _LabelKeys()

    def __call__(self, names: tf.Tensor) -> tf.Tensor:
        texts = graph_text.GraphText.shared().decode(names)
        _, rows = graph_text.spread(texts.starts, texts.lengths)
        entries = self._entry(texts.codes)
        at, sources = graph_text.spread(
            tf.gather(self._starts, entries), tf.gather(self._lengths, entries)
        )
        codes = tf.where(
            tf.gather(entries, sources) > 0,
            tf.gather(self._codes, at),
            tf.gather(texts.codes, sources),
        )
        rows = tf.gather(rows, sources)
        lengths = graph_text.count_by(tf.ones_like(rows), rows, tf.size(names))
        keys = graph_text.encode(self._in_canonical_order(codes, rows), lengths)
        edits = (" +", " "), ("^ | $", ""), (WHOLE_NUMBER, r"\1"), (r"\.$", "")
        for pattern, replacement in edits:
            keys = tf.strings.regex_replace(keys, pattern, replacement)
        return keys

    def _in_canonical_order(self, codes: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Sorts the accents of each letter by their class, as Unicode's forms do."""
        classes = self._combining_class(codes)
        letters = tf.cumsum(tf.cast(classes == 0, tf.int32)) + rows
        by_class = graph_text.argsort(classes)
        order = tf.gather(by_class, graph_text.argsort(tf.gather(letters, by_class)))
        return tf.gather(codes, order)


def classify(
    model: keras.Model,
    preprocessor: GraphPreprocessor,
    text: tf.Tensor,
    aspect: tf.Tensor,
) -> dict:
    """A row whose `aspect` is none of the model's categories is not found."""
    keys = [unicodedata.normalize("NFD", label_key(name)) for name in model.categories]
    matches = _LabelKeys.shared()(aspect)[:, None] == tf.constant(keys)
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
        batch = with_category(model.preprocessor, features, tf.gather(category, rows))
        values = graph_fields.decoded(
            model.fields, model.predictor.forward(batch, deduplicate_rows=True)
        )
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
