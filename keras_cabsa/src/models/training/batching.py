"""Turns a model's raw rows into batches, with the targets of all its heads."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import Marks, implicit_rows, marks_by_text
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, Encoded
from keras_cabsa.src.data.preprocessing.passages import (
    SPAN_TARGETS,
    passages_with_targets,
)
from keras_cabsa.src.data.text.language import OTHER_LANGUAGES, teaches_other_languages
from keras_cabsa.src.data.text.spans import Span
from keras_cabsa.src.layers.heads.head import Head
from keras_cabsa.src.models.training.arguments import WeightedRows
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.utils import backends, distribution

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier

_SCORING_BATCH_SIZE = 32


def target_name(head: Head) -> str:
    """Returns the name of the feature that holds a head's targets."""
    return f"{head.name}_target"


def for_training(
    model: AspectClassifier,
    data: WeightedRows,
    *,
    batch_size: int | None,
    shuffle: bool,
    whole_epochs: bool,
) -> Batches:
    """Returns the batches of `fit`, and notes the rows among the model's training data.

    Args:
        whole_epochs: Whether each epoch of `fit` is one pass over the batches.
    """
    batches = make_batches(
        model,
        data.rows,
        data.weights,
        batch_size=batch_size or model.default_batch_size,
        order="shuffled" if shuffle else "given",
        targets=data.soft_labels,
        group_by_sentence=_sentence_sharing(model, may_change=whole_epochs),
    )
    for head in model.predictor.network.heads:
        has_targets = not np.isnan(batches.head_targets[target_name(head)]).all()
        if not has_targets and not model.training_data:
            warnings.warn(
                f"No row has a {head.name!r}, so that head learns nothing.", stacklevel=3
            )
    model.training_data = (*model.training_data, _describe(data.rows))
    if model.reads_english_only and teaches_other_languages(data.rows.texts):
        model.training_data = (*model.training_data, OTHER_LANGUAGES)
    return batches


def for_scoring(
    model: AspectClassifier, data: WeightedRows, batch_size: int | None
) -> Batches:
    """Returns the batches of `evaluate`, and of the validation in `fit`."""
    batches = make_batches(
        model,
        data.rows,
        data.weights,
        batch_size=batch_size or _SCORING_BATCH_SIZE,
        order="sorted",
        targets=data.soft_labels,
    )
    batches.scored_rows = data.rows
    return batches


def make_batches(
    model: AspectClassifier,
    rows: AspectDataset,
    weights: np.ndarray | None,
    *,
    batch_size: int = 16,
    order: str = "shuffled",
    **options: Any,
) -> Batches:
    """Returns `Batches` in the shapes that suit the model's backend and device.

    In training, a head that finds aspects gets more rows, which have no label.
    """
    rows.label_ids(model.labels)  # An unknown label is refused before the slow part.
    preprocessor = model.preprocessor
    names = model.feature_names
    if not model.finds_aspects or order == "sorted":
        encoded = preprocessor.encode(rows)
    elif isinstance(preprocessor, CategoryPreprocessor):
        encoded = preprocessor.with_targets(rows)
        names += ("aspect_ends",)
    else:
        passages = _passages_to_learn_from(model, rows)
        rows, weights = _with_implicit_rows(model, rows, weights)
        encoded = preprocessor.encode(rows).followed_by(passages)
        names += ("word_ids", *SPAN_TARGETS)
        # `batch_size` and the mean loss count only the rows that have a label.
        growth = len(encoded) / len(rows)
        batch_size = round(batch_size * growth)
        weights = weights * growth

    def extended(values: np.ndarray, filling: float) -> np.ndarray:
        return np.pad(values, (0, len(encoded) - len(rows)), constant_values=filling)

    network = model.predictor.network
    static_shapes = _has_static_shapes(model)
    shares = options.pop("group_by_sentence", _sentence_sharing(model, may_change=False))
    # `tf.distribute` cuts a batch by its rows, which would part them from their slots.
    can_pack = network.can_pack and not distribution.splits_batches_by_row(model)
    return Batches(
        encoded,
        extended(rows.label_ids(model.labels), NO_LABEL),
        sample_weight=None if weights is None else extended(weights, 0),
        head_targets={
            target_name(head): extended(_head_targets(head, rows), math.nan)
            for head in network.heads
        },
        batch_size=batch_size,
        names=names,
        order=order,
        static_shapes=static_shapes,
        packed=can_pack and (static_shapes or bool(shares)),
        group_by_sentence=shares,
        devices=distribution.device_count(model),
        **options,
    )


def _has_static_shapes(model: AspectClassifier) -> bool:
    """Tells whether the model's step is compiled or recorded anew for each shape."""
    if distribution.splits_batches_by_row(model):
        return bool(model.jit_compile)
    return bool(model.jit_compile) or backends.has_gpu()


def _sentence_sharing(
    model: AspectClassifier, *, may_change: bool
) -> bool | Callable[[], bool]:
    """Tells whether a sentence's rows can be encoded once, or returns how to tell."""
    network = model.predictor.network
    encoder = network.encoder
    if encoder is None or not encoder.share_sentences or not network.can_pack:
        return False
    if encoder.posce is None:
        return not network.encoder_sees_aspect
    if may_change and not _has_static_shapes(model):
        # Until its first update, PosCE adds nothing that depends on the aspect.
        return encoder.posce.is_empty
    return False


def _describe(rows: AspectDataset) -> str:
    """Returns a note of training rows that holds none of their text."""
    counts = ", ".join(f"{count:,} {label}" for label, count in rows.label_counts.items())
    sources = f" of {', '.join(rows.sources)}" if rows.sources else ""
    return f"{len(rows):,} rows{sources} ({counts})"


def _with_implicit_rows(
    model: AspectClassifier, rows: AspectDataset, weights: np.ndarray | None
) -> tuple[AspectDataset, np.ndarray]:
    """Adds the opinions that name no aspect, which are labelled by their own words."""
    implicit = implicit_rows(rows)
    label_ids = rows.label_ids(model.labels)
    if weights is None:
        weights = np.ones(len(rows))
    # Each weighs what the rows of its label do, as `class_weight` asks.
    label_weights = np.ones(len(model.labels))
    for label_id in np.unique(label_ids):
        label_weights[label_id] = weights[label_ids == label_id].mean()
    implicit_weights = label_weights[implicit.label_ids(model.labels)]
    return rows + implicit, np.concatenate([weights, implicit_weights])


def _passages_to_learn_from(model: AspectClassifier, rows: AspectDataset) -> Encoded:
    """Returns each passage once, with the finder's targets.

    What a trained model finds in a text that is not fully marked may well be right, so
    it is not taught to miss that.
    """
    marks = marks_by_text(rows)
    partly_marked = [text for text in marks if not marks[text].fully_marked]
    unchecked = {}
    if model.training_data and partly_marked:
        found = model.analyze(partly_marked)
        for text, findings in zip(partly_marked, found, strict=True):
            unchecked[text] = _unmarked_spans(findings, marks[text])
    return passages_with_targets(model.preprocessor, marks, unchecked)


def _unmarked_spans(findings: list[Any], marks: Marks) -> list[Span]:
    """Returns the spans of the aspects and opinions in `findings` that `marks` lacks."""
    parts = [part for finding in findings for part in (finding, *finding["opinions"])]
    spans = [(part["start"], part["end"]) for part in parts if part["start"] is not None]
    return [span for span in spans if not marks.holds(*span)]


def _head_targets(head: Head, rows: AspectDataset) -> np.ndarray:
    targets = np.zeros(len(rows), "float32")
    for at, row in enumerate(rows):
        try:
            targets[at] = head.target(row.cells)
        except ValueError as error:
            raise DataError(f"{row.place}: {error}.") from None
    return targets
