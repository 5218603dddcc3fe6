"""Takes texts out of a `tf.data.Dataset`, and runs a preprocessor inside one."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.utils.backends import Tensor

_ROWS_AT_ONCE = 1024


def gather_strings(dataset: Any) -> Any:
    """Returns a `tf.data.Dataset` that holds strings as whole columns, and else None."""
    specs = keras.tree.flatten(getattr(dataset, "element_spec", None))
    if not any(getattr(spec, "dtype", None) == "string" for spec in specs):
        return None
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("A tf.data.Dataset of texts must end. Drop its `repeat`.")
    rows, _, _ = keras.utils.unpack_x_y_sample_weight(dataset.element_spec)
    if not isinstance(rows, Mapping):
        raise ValueError(
            "A tf.data.Dataset of texts must give dicts with `text` and `aspect`, or "
            f"pairs of such a dict and a label, got {dataset.element_spec}."
        )
    if any(spec.shape.rank == 0 for spec in rows.values()):
        dataset = dataset.batch(_ROWS_AT_ONCE)
    batches = list(dataset.as_numpy_iterator())
    if not batches:
        raise ValueError("The tf.data.Dataset is empty.")
    return keras.tree.map_structure(lambda *x: _decoded(np.concatenate(x)), *batches)


def _decoded(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "OS":
        return values
    return np.array([each.decode() for each in values], object)


def map_rows(
    function: Callable[..., Any],
    rows: Mapping[str, Tensor],
    names: Collection[str],
    width: int,
) -> dict[str, Tensor]:
    """Runs a function from columns to int32 features inside a TensorFlow graph.

    A single row is padded to `width`, so that `batch` can follow.
    """
    import tensorflow as tf

    is_single = rows["text"].shape.rank == 0

    def run(*columns: np.ndarray) -> list[np.ndarray]:
        table = dict(zip(rows, map(_decoded, columns), strict=True))
        features = function(table, width if is_single else None)
        return [features[name].astype("int32") for name in names]

    columns = [tf.reshape(column, [-1]) for column in rows.values()]
    outputs = tf.numpy_function(run, columns, [tf.int32] * len(names), stateful=False)
    if is_single:
        outputs = [tf.reshape(output, [width]) for output in outputs]
    else:
        outputs = [tf.ensure_shape(output, [None, None]) for output in outputs]
    return dict(zip(names, outputs, strict=True))
