"""The forward pass of `fit` and `evaluate`, in which the heads add their losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from keras import ops

from keras_cabsa.src.data.preprocessing.passages import SPAN_TARGETS
from keras_cabsa.src.layers.heads.head import Head
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.models.training.batching import target_name
from keras_cabsa.src.utils.backends import Tensor, to_device

if TYPE_CHECKING:
    from keras_cabsa.src.models.aspect_classifier import AspectClassifier


def call_with_losses(
    model: AspectClassifier, features: Features, training: bool
) -> Tensor:
    """Returns the label's output. A head learns if its targets are among the features."""
    network = model.predictor.network
    features = to_device(dict(features))  # `train_on_batch` hands on NumPy's arrays.
    outputs = network(features, training=training)
    if not features.keys().isdisjoint(SPAN_TARGETS):
        model.span_finder.add_loss(model.span_finder.loss(outputs.tokens, features))
    for head, head_outputs in zip(network.heads, outputs.of_heads, strict=True):
        if target_name(head) in features:
            head.add_loss(_mean_loss(head, features[target_name(head)], head_outputs))
    return outputs.scores


def _mean_loss(head: Head, targets: Tensor, outputs: Tensor) -> Tensor:
    """Averages a head's loss over the rows whose target is not NaN."""
    targets = ops.cast(targets, "float32")
    is_known = ~ops.isnan(targets)
    losses = head.loss(ops.where(is_known, targets, 0.0), outputs)
    total = ops.sum(ops.where(is_known, losses, 0.0))
    count = ops.sum(ops.cast(is_known, "float32"))
    return head.loss_weight * total / ops.maximum(count, 1.0)
