"""The classifier's loss, which takes label ids and skips unlabelled rows."""

from typing import Any

import keras
from keras import ops

from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_share
from keras_cabsa.src.utils.registration import serializable


def label_rows(labels: Tensor, probabilities: Tensor) -> Tensor:
    """Returns labels as one-hot rows, if they are not yet. -1 gives zeros."""
    count = probabilities.shape[-1]
    if len(labels.shape) == len(probabilities.shape):
        if labels.shape[-1] == count:
            return ops.cast(labels, "float32")
        labels = labels[..., 0]
    ids = ops.cast(labels, "int32")[..., None]
    return ops.cast(ops.equal(ids, ops.arange(count, dtype="int32")), "float32")


@serializable
class SmoothedCrossentropy(keras.losses.Loss):
    """Computes the cross-entropy against label ids. A label of -1 costs nothing.

    Args:
        label_smoothing: The share of each target that is spread over all labels.
        from_logits: Whether the model's outputs are logits instead.
    """

    def __init__(
        self, label_smoothing: float = 0.0, *, from_logits: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", "name": "crossentropy"} | kwargs)
        check_share("label_smoothing", label_smoothing)
        self.label_smoothing = label_smoothing
        self.from_logits = from_logits

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        rows = label_rows(y_true, y_pred)
        spread = ops.mean(rows, axis=-1, keepdims=True)
        targets = rows + self.label_smoothing * (spread - rows)
        if self.from_logits:
            return -ops.sum(targets * ops.log_softmax(y_pred), axis=-1)
        # Adding, unlike clipping, leaves a gradient on confident mistakes.
        return -ops.sum(targets * ops.log(y_pred + 1e-20), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "label_smoothing": self.label_smoothing,
            "from_logits": self.from_logits,
        }


def needs_one_hot(loss: Any, num_classes: int) -> bool:
    """Tells whether a loss needs one-hot labels, by trying it on label ids."""
    loss = next(iter(keras.tree.flatten(loss)), None)
    if loss is None or isinstance(loss, SmoothedCrossentropy):
        return False
    rows = num_classes + 1  # With as many rows as classes, ids would broadcast.
    ids = ops.zeros((rows,), "int32")
    probabilities = ops.full((rows, num_classes), 1 / num_classes)
    try:
        keras.losses.get(loss)(ids, probabilities)
    except Exception:  # Each backend has its own error for shapes that do not match.
        return True
    return False
