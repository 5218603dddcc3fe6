from typing import Any

import keras
from keras import ops

from keras_cabsa.backends import Tensor
from keras_cabsa.layers.functions import serializable
from keras_cabsa.training.loss import label_rows


class ConfusionMetric(keras.metrics.Metric):
    """Counts true against predicted labels. Rows labelled -1 do not count."""

    default_name: str

    def __init__(self, num_classes: int, *, name: str | None = None, **kwargs: Any):
        super().__init__(name=name or self.default_name, **kwargs)
        self.num_classes = num_classes
        self.counts = self.add_variable((num_classes,) * 2, "zeros", name="counts")
        self._direction = "up"  # EarlyStopping's mode="auto" asks for this.

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        y_true, y_pred = ops.convert_to_tensor(y_true), ops.convert_to_tensor(y_pred)
        truth = label_rows(y_true, y_pred)
        if sample_weight is not None:
            truth = truth * ops.reshape(ops.cast(sample_weight, "float32"), (-1, 1))
        predicted = label_rows(ops.argmax(y_pred, axis=-1), y_pred)
        self.counts.assign_add(ops.matmul(ops.transpose(truth), predicted))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_classes": self.num_classes}


@serializable
class Accuracy(ConfusionMetric):
    """The share of rows whose most probable label is right."""

    default_name = "accuracy"

    def result(self) -> Tensor:
        return ops.divide_no_nan(ops.sum(ops.diagonal(self.counts)), ops.sum(self.counts))


@serializable
class MacroF1(ConfusionMetric):
    """The mean F1 of the labels that occur or are predicted, as in scikit-learn."""

    default_name = "macro_f1"

    def result(self) -> Tensor:
        seen = ops.sum(self.counts, axis=0) + ops.sum(self.counts, axis=1)
        scores = ops.divide_no_nan(2 * ops.diagonal(self.counts), seen)
        return ops.divide_no_nan(ops.sum(scores), ops.sum(ops.cast(seen > 0, "float32")))
