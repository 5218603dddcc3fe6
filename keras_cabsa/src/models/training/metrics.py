"""Metrics that take label ids, and skip the unlabelled rows that fill a batch."""

from typing import Any

import keras
from keras import ops

from keras_cabsa.src.models.training.loss import label_rows
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.registration import serializable


class ConfusionMetric(keras.metrics.Metric):
    """Counts true against predicted labels. Rows labelled -1 do not count."""

    default_name: str

    def __init__(self, num_classes: int, *, name: str | None = None, **kwargs: Any):
        super().__init__(name=name or self.default_name, **kwargs)
        self.num_classes = num_classes
        self.counts = self.add_variable(
            (num_classes, num_classes), "zeros", name="counts"
        )
        self._direction = "up"  # EarlyStopping's mode="auto" asks for this.

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        y_true = ops.convert_to_tensor(y_true)
        y_pred = ops.convert_to_tensor(y_pred)
        truth = label_rows(y_true, y_pred)
        if sample_weight is not None:
            truth = truth * ops.reshape(ops.cast(sample_weight, "float32"), (-1, 1))
        predicted = label_rows(ops.argmax(y_pred, axis=-1), y_pred)
        self.counts.assign_add(ops.matmul(ops.transpose(truth), predicted))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"num_classes": self.num_classes}


@serializable
class Accuracy(ConfusionMetric):
    """The share of rows whose most probable label is right.

    Args:
        num_classes: How many labels the model has.
        name: Its key in the logs.
    """

    default_name = "accuracy"

    def result(self) -> Tensor:
        return ops.divide_no_nan(ops.sum(ops.diagonal(self.counts)), ops.sum(self.counts))


@serializable
class MacroF1(ConfusionMetric):
    """The mean F1 of the labels that occur or are predicted, as in scikit-learn.

    Args:
        num_classes: How many labels the model has.
        name: Its key in the logs.
    """

    default_name = "macro_f1"

    def result(self) -> Tensor:
        predicted_and_true = ops.sum(self.counts, axis=0) + ops.sum(self.counts, axis=1)
        f1_scores = ops.divide_no_nan(2 * ops.diagonal(self.counts), predicted_and_true)
        labels_seen = ops.sum(ops.cast(predicted_and_true > 0, "float32"))
        return ops.divide_no_nan(ops.sum(f1_scores), labels_seen)


def gives_one_label(metrics: list[Any]) -> bool:
    """Tells whether the metrics counted one predicted label for several true ones."""
    for metric in metrics:
        if isinstance(metric, ConfusionMetric):
            counts = ops.convert_to_numpy(metric.counts)
            predicted_labels = counts.any(axis=0).sum()
            true_labels = counts.any(axis=1).sum()
            return predicted_labels == 1 and true_labels > 1
        if gives_one_label(getattr(metric, "metrics", [])):
            return True
    return False


# Keras's metrics that compare a row of truth with a row of probabilities.
_ONE_HOT_METRICS = (
    keras.metrics.AUC,
    keras.metrics.CategoricalAccuracy,
    keras.metrics.CategoricalCrossentropy,
    keras.metrics.FBetaScore,
    keras.metrics.Precision,
    keras.metrics.Recall,
    keras.metrics.TopKCategoricalAccuracy,
)


@serializable
class OnLabelledRows(keras.metrics.Metric):
    """Feeds a metric the rows not labelled -1, as one-hot rows if it needs those.

    `AspectClassifier.compile` puts it round a metric such as `keras.metrics.F1Score`.

    Args:
        metric: Any Keras metric.
    """

    def __init__(self, metric: Any, **kwargs: Any) -> None:
        metric = keras.metrics.get(metric)
        if not isinstance(metric, keras.metrics.Metric):
            metric = keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
        super().__init__(**{"name": metric.name} | kwargs)
        self.metric = metric
        self._direction = getattr(metric, "_direction", None)  # For EarlyStopping.

    def update_state(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> None:
        rows = label_rows(ops.convert_to_tensor(y_true), y_pred)
        weights = ops.sum(rows, axis=-1)
        if sample_weight is not None:
            weights = weights * ops.reshape(ops.cast(sample_weight, "float32"), (-1,))
        truth = (
            rows if isinstance(self.metric, _ONE_HOT_METRICS) else ops.maximum(y_true, 0)
        )
        self.metric.update_state(truth, y_pred, sample_weight=weights)

    def result(self) -> Tensor:
        return self.metric.result()

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "metric": keras.metrics.serialize(self.metric)}


def for_label_ids(metrics: Any, num_classes: int, *, has_unlabelled_rows: bool) -> Any:
    """Returns a user's metrics, wrapped where our batches would mislead them."""

    def suited(metric: Any) -> Any:
        if metric in ("accuracy", "acc"):
            return Accuracy(num_classes, name=metric) if has_unlabelled_rows else metric
        if metric in ("crossentropy", "ce"):
            return metric
        found = keras.metrics.get(metric)
        if isinstance(found, ConfusionMetric | OnLabelledRows):
            return found
        if has_unlabelled_rows or isinstance(found, _ONE_HOT_METRICS):
            return OnLabelledRows(found)
        return metric

    if not isinstance(metrics, list | tuple):
        return metrics
    return [suited(metric) for metric in metrics]
