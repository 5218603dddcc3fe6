"""Turns raw rows into the batches that a model's `fit` and `evaluate` run on."""

import warnings
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.marks import implicit_rows, marks_by_text
from keras_cabsa.src.data.files.errors import DataError
from keras_cabsa.src.data.preprocessing.features import NO_LABEL, Encoded
from keras_cabsa.src.data.preprocessing.passages import (
    SPAN_TARGETS,
    passages_with_targets,
)
from keras_cabsa.src.data.text.language import OTHER_LANGUAGES, teaches_other_languages
from keras_cabsa.src.layers.heads.head import Head
from keras_cabsa.src.models.training import arguments
from keras_cabsa.src.models.training.batches import Batches
from keras_cabsa.src.utils import backends


def needs_few_shapes(model: keras.Model) -> bool:
    return bool(model.jit_compile) or backends.has_gpu()


def shares_sentences(model: keras.Model) -> bool:
    encoder = model.predictor.network.encoder
    return bool(encoder and encoder.share_sentences and encoder.posce is None)


def target_name(head: Head) -> str:
    return f"{head.name}_target"


def for_fit(model: keras.Model, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of `fit`, with batches in place of raw rows."""
    held = given["validation_data"]
    held = held if isinstance(held, tuple) else (held,)
    held = (*arguments.from_strings(*held).values(),)
    if arguments.is_raw(given["x"]):
        rows, weights, soft = arguments.weighted_rows(
            model, *map(given.get, ("x", "y", "sample_weight", "class_weight"))
        )
        if given["validation_split"] and held[0] is None:
            valid, rows, weights, soft = arguments.held_out(
                rows, given["validation_split"], weights, soft
            )
            held = (valid,)
        size = given["batch_size"] or model.default_batch_size
        order = "shuffled" if given["shuffle"] else "given"
        x = batches(model, rows, weights, batch_size=size, order=order, targets=soft)
        for name, numbers in x.head_targets.items():
            if np.isnan(numbers).all() and not model.training_data:
                column = name.removesuffix("_target")
                warnings.warn(
                    f"No row has a {column!r}, so that head learns nothing.", stacklevel=3
                )
        model.training_data = (*model.training_data, arguments.describe(rows))
        if model.reads_english_only and teaches_other_languages(rows.texts):
            model.training_data = (*model.training_data, OTHER_LANGUAGES)
        given = given | dict.fromkeys(
            ("y", "sample_weight", "class_weight", "batch_size")
        )
        given |= {"x": x, "validation_split": 0.0, "shuffle": False}
    if arguments.is_raw(held[0]):
        size = given["validation_batch_size"]
        given = given | {"validation_data": for_scoring(model, *held, batch_size=size)}
    return given


def for_scoring(
    model: keras.Model,
    x: Any,
    y: Any = None,
    weights: Any = None,
    *,
    batch_size: int | None,
) -> Batches:
    rows, weights, soft = arguments.weighted_rows(model, x, y, weights, None)
    size = batch_size or 32
    scored = batches(model, rows, weights, batch_size=size, order="sorted", targets=soft)
    scored.scored_rows = rows
    return scored


def batches(
    model: keras.Model, rows: AspectDataset, weights: np.ndarray | None, **options: Any
) -> Batches:
    names, is_scored = model.feature_names, options.get("order") == "sorted"
    if model.finds_aspects and model.categories and not is_scored:
        encoded, names = model.preprocessor.with_targets(rows), (*names, "aspect_ends")
        if weights is not None:
            weights = np.pad(weights, (0, len(encoded) - len(rows)))
    elif model.finds_aspects and not is_scored:
        passages = _passages(model, rows)
        rows, weights = _with_implicit_rows(model, rows, weights)
        encoded = model.preprocessor.encode(rows).followed_by(passages)
        names += ("word_ids", *SPAN_TARGETS)
        # `batch_size` and the mean loss count only the rows that have a label.
        growth = len(encoded) / len(rows)
        options["batch_size"] = round(options.get("batch_size", 16) * growth)
        weights = np.pad(weights * growth, (0, len(passages))).astype("float32")
    else:
        rows.label_ids(model.labels)
        encoded = model.preprocessor.encode(rows)
    unlabelled, devices = (0, len(encoded) - len(rows)), backends.batch_divisor(model)
    few_shapes = needs_few_shapes(model)
    return Batches(
        encoded,
        np.pad(rows.label_ids(model.labels), unlabelled, constant_values=NO_LABEL),
        sample_weight=weights,
        head_targets={
            target_name(head): np.pad(
                _targets(head, rows), unlabelled, constant_values=np.nan
            )
            for head in model.predictor.network.heads
        },
        names=names,
        few_shapes=few_shapes,
        # In scoring and across devices, each row of a batch of fixed size is encoded.
        together=shares_sentences(model)
        and not (few_shapes and (devices > 1 or is_scored)),
        devices=devices,
        **options,
    )


def _with_implicit_rows(
    model: keras.Model, rows: AspectDataset, weights: np.ndarray | None
) -> tuple[AspectDataset, np.ndarray]:
    """Adds the opinions that name no aspect, which are labelled by their own words."""
    ids, implicit = rows.label_ids(model.labels), implicit_rows(rows)
    weights = np.ones(len(rows)) if weights is None else weights
    # Each weighs what the rows of its label do, as `class_weight` asks.
    by_label = [
        weights[ids == at].mean() if at in ids else 1 for at in range(len(model.labels))
    ]
    more = np.take(by_label, implicit.label_ids(model.labels))
    return rows + implicit, np.r_[weights, more]


def _passages(model: keras.Model, rows: AspectDataset) -> Encoded:
    """Returns each passage once, with the finder's targets.

    What a trained model finds in a text that is not fully marked may well be right, so
    it is not taught to miss that.
    """
    marks = marks_by_text(rows)
    partial = [x for x in marks if model.training_data and not marks[x].fully_marked]
    unchecked = {
        text: [
            (part["start"], part["end"])
            for finding in findings
            for part in (finding, *finding["opinions"])
            if part["start"] is not None
            and not marks[text].holds(part["start"], part["end"])
        ]
        for text, findings in zip(
            partial, model.analyze(partial) if partial else [], strict=True
        )
    }
    return passages_with_targets(model.preprocessor, marks, unchecked)


def _targets(head: Head, rows: AspectDataset) -> np.ndarray:
    numbers = np.zeros(len(rows), "float32")
    for at, row in enumerate(rows):
        try:
            numbers[at] = head.target(row.cells)
        except ValueError as error:
            raise DataError(f"{row.place}: {error}.") from None
    return numbers
