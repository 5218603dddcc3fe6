from typing import Any

import keras
from keras import ops

from keras_cabsa.backends import Tensor
from keras_cabsa.layers.functions import serializable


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
    """Cross-entropy of probabilities against label ids. A label of -1 costs nothing.

    Args:
        label_smoothing: The share of each target that is spread over all labels.
    """

    def __init__(self, label_smoothing: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", "name": "crossentropy"} | kwargs)
        if not 0 <= label_smoothing < 1:
            raise ValueError(
                f"`label_smoothing` must be from 0 to below 1, got {label_smoothing!r}."
            )
        self.label_smoothing = label_smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        rows = label_rows(y_true, y_pred)
        spread = ops.mean(rows, axis=-1, keepdims=True)
        targets = rows + self.label_smoothing * (spread - rows)
        # Adding, unlike clipping, leaves a gradient on confident mistakes.
        return -ops.sum(targets * ops.log(y_pred + 1e-20), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"label_smoothing": self.label_smoothing}
