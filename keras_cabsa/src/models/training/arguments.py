"""Reads the rows, labels and weights that `fit` and `evaluate` are given."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES
from keras_cabsa.src.utils import tf_data

ClassWeight = Mapping[Any, float] | str | None


class Data(NamedTuple):
    """The `x`, `y` and `sample_weight` of Keras's methods."""

    x: Any
    y: Any = None
    sample_weight: Any = None

    @classmethod
    def unpack(cls, given: Any) -> "Data":
        """Reads a tuple of the three, or `x` alone. It gathers a `tf.data` of texts."""
        data = cls(*given) if isinstance(given, tuple) else cls(given)
        columns = tf_data.gather_strings(data.x)
        if columns is None:
            return data
        return cls(*keras.utils.unpack_x_y_sample_weight(columns))

    @property
    def is_raw(self) -> bool:
        """Whether `x` is rows of text, and not tensors, which go to Keras as they are."""
        x = self.x
        if isinstance(x, Mapping):
            has_matrix = any(len(getattr(each, "shape", ())) > 1 for each in x.values())
            return not has_matrix and x.keys().isdisjoint(TOKEN_FEATURES)
        if isinstance(x, list):
            return not x or isinstance(x[0], Mapping | str)
        is_frame = hasattr(x, "itertuples")
        return is_frame or isinstance(x, AspectDataset | str | os.PathLike)


@dataclasses.dataclass(frozen=True)
class WeightedRows:
    """Labelled rows, with any weights and any probabilities to learn."""

    rows: AspectDataset
    weights: np.ndarray | None
    soft_labels: np.ndarray | None

    @classmethod
    def read(
        cls,
        data: Data,
        labels: Sequence[str],
        categories: Sequence[str],
        class_weight: ClassWeight = None,
    ) -> "WeightedRows":
        rows = labelled_rows(data.x, data.y, labels, categories)
        weights = _row_weights(rows, labels, data.sample_weight, class_weight)
        return cls(rows, weights, _soft_labels(data.y, rows, labels))

    def split(self, fraction: float) -> tuple["WeightedRows", "WeightedRows"]:
        """Holds out whole sentences. Those are scored without weights or soft labels."""
        kept, held_out = self.rows.split(fraction)
        kept_texts = set(kept.texts)
        is_kept = [text in kept_texts for text in self.rows.texts]
        weights = None if self.weights is None else self.weights[is_kept]
        soft_labels = None if self.soft_labels is None else self.soft_labels[is_kept]
        return WeightedRows(kept, weights, soft_labels), WeightedRows(
            held_out, None, None
        )


def labelled_rows(
    x: Any, y: Any, labels: Sequence[str], categories: Sequence[str] = ()
) -> AspectDataset:
    """Reads `x`, and takes its labels from any `y`: names, ids or probabilities."""
    rows = as_dataset(x, labelled=y is None, categories=categories)
    probabilities = _soft_labels(y, rows, labels)
    if probabilities is not None:
        y = probabilities.argmax(axis=1)
    if y is not None:
        y = _one_value_a_row("y", y, rows)
        if y.dtype.kind in "iu":
            if (y < 0).any() or (y >= len(labels)).any():
                raise ValueError(f"The ids in `y` must index the labels {tuple(labels)}.")
            y = np.array(labels)[y]
        rows = rows.with_labels([str(label) for label in y])
    if not rows:
        raise ValueError("There are no rows with an aspect and a label.")
    return rows


def _soft_labels(y: Any, rows: AspectDataset, labels: Sequence[str]) -> np.ndarray | None:
    """Returns `y` if it gives each row a probability for each label, and else None."""
    if np.ndim(y) != 2:
        return None
    y = np.asarray(y)
    shape = (len(rows), len(labels))
    if y.shape != shape:
        raise ValueError(
            f"`y` must have one label for each of the {len(rows)} rows kept, or be their "
            f"probabilities, of shape {shape}. Got shape {y.shape}."
        )
    is_numeric = y.dtype.kind in "biuf"
    if not is_numeric or (y < 0).any() or not np.allclose(y.sum(axis=1), 1, rtol=0.01):
        raise ValueError("Each row of `y` must hold probabilities that add up to 1.")
    return y.astype("float32")


def _row_weights(
    rows: AspectDataset,
    labels: Sequence[str],
    sample_weight: Any,
    class_weight: ClassWeight,
) -> np.ndarray | None:
    """Returns each row's own weight times that of its label, or None without either."""
    if sample_weight is None and class_weight is None:
        return None
    label_ids = rows.label_ids(labels)
    weights = _label_weights(label_ids, labels, class_weight or {})[label_ids]
    if sample_weight is not None:
        weights *= _one_value_a_row("sample_weight", sample_weight, rows)
    return weights.astype("float32")


def _label_weights(
    label_ids: np.ndarray, labels: Sequence[str], class_weight: Mapping[Any, float] | str
) -> np.ndarray:
    """Returns each label's weight. "balanced" gives all labels one total weight."""
    if isinstance(class_weight, str):
        if class_weight != "balanced":
            raise ValueError(
                f'`class_weight` must be a dict or "balanced", got {class_weight!r}.'
            )
        counts = np.bincount(label_ids, minlength=len(labels))
        fair_count = len(label_ids) / np.count_nonzero(counts)
        return fair_count / np.maximum(counts, 1)
    weights = np.ones(len(labels))
    for key, weight in class_weight.items():
        if key in labels:
            weights[labels.index(key)] *= weight
        elif key in range(len(labels)):
            weights[int(key)] *= weight
        else:
            raise ValueError(
                f"`class_weight` must be keyed by {tuple(labels)} or their indices, "
                f"got {key!r}."
            )
    return weights


def _one_value_a_row(name: str, values: Any, rows: AspectDataset) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (len(rows),):
        raise ValueError(
            f"`{name}` must have one value for each of the {len(rows)} rows kept, got "
            f"shape {values.shape}."
        )
    return values
