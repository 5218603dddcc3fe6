"""Reads the rows, labels and weights that `fit` and `evaluate` are given."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.utils import backends


def is_raw(x: Any) -> bool:
    """Tells rows of text from tensors, which go to Keras as they are."""
    if isinstance(x, Mapping):
        has_matrix = any(len(getattr(each, "shape", ())) > 1 for each in x.values())
        return not (has_matrix or x.keys() & TOKEN_FEATURES.keys())
    if isinstance(x, list):
        return all(isinstance(row, Mapping | str) for row in x[:1])
    return isinstance(x, AspectDataset | str | os.PathLike) or hasattr(x, "itertuples")


def from_strings(x: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
    """Returns these arguments, with a `tf.data.Dataset` of texts gathered into rows."""
    if (parts := backends.gather_strings(x)) is not None:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(parts)
    return {"x": x, "y": y, "sample_weight": sample_weight}


def labelled_rows(
    x: Any, y: Any, labels: Sequence[str], categories: Any = False
) -> AspectDataset:
    """Reads `x`, and takes its labels from any `y`: names, ids or probabilities."""
    rows = as_dataset(x, labelled=y is None, categories=categories)
    if (probabilities := soft_labels(y, rows, labels)) is not None:
        y = probabilities.argmax(axis=1)
    if y is not None:
        y = _one_a_row("y", y, rows)
        if y.dtype.kind in "iu":
            if not ((y >= 0) & (y < len(labels))).all():
                raise ValueError(f"The ids in `y` must index the labels {tuple(labels)}.")
            y = np.array(labels)[y]
        rows = rows.with_labels([str(label) for label in y])
    if not rows:
        raise ValueError("There are no rows with an aspect and a label.")
    return rows


def soft_labels(y: Any, rows: AspectDataset, labels: Sequence[str]) -> np.ndarray | None:
    """Returns `y` if it gives each row a probability for each label, and else None."""
    if np.ndim(y) != 2:
        return None
    y, shape = np.asarray(y), (len(rows), len(labels))
    if y.shape != shape:
        raise ValueError(
            f"`y` must have one label for each of the {len(rows)} rows kept, or be their "
            f"probabilities, of shape {shape}. Got shape {y.shape}."
        )
    if y.dtype.kind not in "biuf" or (y < 0).any() or not np.allclose(y.sum(1), 1, 0.01):
        raise ValueError("Each row of `y` must hold probabilities that add up to 1.")
    return y.astype("float32")


def weighted_rows(
    model: Any, x: Any, y: Any, sample_weight: Any, class_weight: Any
) -> tuple[AspectDataset, np.ndarray | None, np.ndarray | None]:
    """Returns the labelled rows, their weights, and any probabilities to learn."""
    labels = model.labels
    rows = labelled_rows(x, y, labels, model.categories)
    weights = row_weights(rows, labels, sample_weight, class_weight)
    return rows, weights, soft_labels(y, rows, labels)


def describe(rows: AspectDataset) -> str:
    """Returns a note of training rows that holds none of their text."""
    counts = ", ".join(f"{count:,} {label}" for label, count in rows.label_counts.items())
    sources = f" of {', '.join(rows.sources)}" if rows.sources else ""
    return f"{len(rows):,} rows{sources} ({counts})"


def held_out(rows: AspectDataset, fraction: float, *columns: Any) -> tuple[Any, ...]:
    """Returns the held-out rows, those left to train on, and their part of each array."""
    kept, valid = rows.split(fraction)
    texts = set(kept.texts)
    is_kept = [text in texts for text in rows.texts]
    return valid, kept, *(None if each is None else each[is_kept] for each in columns)


def row_weights(
    rows: AspectDataset, labels: Sequence[str], sample_weight: Any, class_weight: Any
) -> np.ndarray | None:
    """Multiplies the two. `class_weight` is keyed by label or id, or is "balanced"."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(rows), "float32")
    if sample_weight is not None:
        weights *= _one_a_row("sample_weight", sample_weight, rows)
    ids = rows.label_ids(labels)
    if class_weight == "balanced":
        return weights * (len(ids) / len(set(ids)) / np.bincount(ids)[ids]).astype("f")
    for key, weight in (class_weight or {}).items():
        if key not in labels and key not in range(len(labels)):
            raise ValueError(
                f"`class_weight` must be keyed by {tuple(labels)} or their indices, "
                f"got {key!r}."
            )
        weights[ids == (labels.index(key) if key in labels else key)] *= weight
    return weights


def _one_a_row(name: str, values: Any, rows: AspectDataset) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (len(rows),):
        raise ValueError(
            f"`{name}` must have one value for each of the {len(rows)} rows kept, got "
            f"shape {values.shape}."
        )
    return values


@contextlib.contextmanager
def already_sharded(applies: bool) -> Iterator[None]:
    """Tells `keras.distribution` that each process's batches are its own share."""
    distribution = keras.distribution.distribution()
    if distribution is None or not applies:
        yield
        return
    before, distribution.auto_shard_dataset = distribution.auto_shard_dataset, False
    try:
        yield
    finally:
        distribution.auto_shard_dataset = before
