"""The signatures of a model of categories."""

import functools
import unicodedata

import numpy as np
import tensorflow as tf

from keras_cabsa.src.data.datasets.labels import WHOLE_NUMBER, fold_label, label_key
from keras_cabsa.src.data.findings.fields import FieldType
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.category_detection import detect
from keras_cabsa.src.models.prediction.second_segment import with_category
from keras_cabsa.src.serving.graph import fields as graph_fields
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.batches import by_length, in_batches
from keras_cabsa.src.serving.graph.finding import (
    MAX_FINDINGS,
    OPINION_OUTPUTS,
    Outputs,
    Table,
)
from keras_cabsa.src.serving.graph.passages import GraphPassages
from keras_cabsa.src.serving.graph.preprocessor import GraphPreprocessor
from keras_cabsa.src.utils.devices import CPU_TOKENS


class _LabelKeys:
    """Folds names for comparing, as `labels.label_key` does, but leaves them in NFD."""

    def __init__(self) -> None:
        every = graph_text.every_character()
        folded = [fold_label.rule(character) for character in every]
        changes = np.array([new != old for new, old in zip(folded, every, strict=True)])
        # The first entry stands for each character that stays as it is.
        entries = ["?", *(folded[index] for index in np.flatnonzero(changes))]
        self._entry = graph_text.step_function(np.where(changes, changes.cumsum(), 0))
        self._codes = np.array(
            [ord(character) for character in "".join(entries)], "int32"
        )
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
        positions, sources = graph_text.spread(
            tf.gather(self._starts, entries), tf.gather(self._lengths, entries)
        )
        codes = tf.where(
            tf.gather(entries, sources) > 0,
            tf.gather(self._codes, positions),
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


def _preprocessor_of(model: AspectClassifier) -> CategoryPreprocessor:
    assert isinstance(model.preprocessor, CategoryPreprocessor)
    return model.preprocessor


def classify(
    model: AspectClassifier,
    preprocessor: GraphPreprocessor,
    text: tf.Tensor,
    aspect: tf.Tensor,
) -> Outputs:
    """Answers `serving_default`. A row whose `aspect` is no category is not found."""
    keys = [unicodedata.normalize("NFD", label_key(name)) for name in model.categories]
    matches = _LabelKeys.shared()(aspect)[:, None] == tf.constant(keys)
    category = tf.argmax(tf.cast(matches, tf.int32), axis=1, output_type=tf.int32)
    is_known = tf.reduce_any(matches, axis=1) & (tf.strings.strip(text) != "")
    fields = graph_fields.served(model.fields.answer)

    def run(rows: tf.Tensor) -> Outputs:
        texts = graph_text.GraphText.shared().decode(tf.gather(text, rows))
        zeros = tf.zeros_like(rows)
        features = preprocessor(texts, start=zeros, end=zeros)
        batch = with_category(
            _preprocessor_of(model), features, tf.gather(category, rows)
        )
        values = graph_fields.decoded(
            model.fields, model.predictor.forward(batch, deduplicate_rows=True)
        )
        values |= {
            "start": zeros - 1,
            "end": zeros - 1,
            "inside_word": tf.zeros_like(rows, tf.bool),
            "found": tf.gather(is_known, rows) & (texts.lengths > 0),
            "truncated": features["truncated"],
        }
        return graph_fields.where_found(fields, values)

    empty = {field.name: graph_fields.no_rows(field) for field in fields}
    return by_length(tf.strings.length(text), run, empty)


def find_categories(
    model: AspectClassifier, passages: GraphPassages, num_texts: tf.Tensor
) -> Outputs:
    """Returns the outputs of `analyze`, with a `category` in place of each span."""
    longest_first = graph_text.argsort(-passages.sizes)
    suffix_length = len(_preprocessor_of(model).suffixes[0])

    def run(done: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        width = passages.sizes[longest_first[done]] + suffix_length
        batch_size = tf.maximum(CPU_TOKENS // width, 1)
        features, _ = passages.pad(longest_first[done : done + batch_size])
        return batch_size, list(detect(model, features))

    num_categories = len(model.categories)
    answer_width = len(model.labels) + len(model.fields.predicted)
    empty = [
        tf.zeros([0, num_categories], tf.bool),
        tf.zeros([0, num_categories, answer_width]),
    ]
    is_present, answers = in_batches(tf.size(longest_first), run, empty)
    text_order = graph_text.argsort(longest_first)
    cells = tf.cast(tf.where(tf.gather(is_present, text_order)), tf.int32)
    answers = tf.gather_nd(tf.gather(answers, text_order), cells)
    passage_ids, category_ids = tf.unstack(cells, 2, axis=1)

    texts = tf.gather(passages.texts, tf.gather(passages.first, passage_ids))
    findings = Table(texts, num_texts)
    no_offset = graph_fields.BLANKS[FieldType.OFFSET]
    values = graph_fields.decoded(model.fields, answers)
    values["category"] = tf.gather(list(model.categories), category_ids)
    values["start"] = tf.fill(tf.shape(texts), no_offset)
    values["end"] = values["start"]
    values |= passages.places(passage_ids)
    no_opinions = tf.fill([num_texts, MAX_FINDINGS], no_offset)
    return {
        **findings.pad_fields(model, values),
        **dict.fromkeys(OPINION_OUTPUTS, no_opinions),
        "count": findings.counts,
        "opinion_count": tf.zeros_like(findings.counts),
        "capped": findings.capped,
        "usable": passages.usable,
    }
