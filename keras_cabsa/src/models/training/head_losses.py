"""The forward pass of `fit` and `evaluate`, in which the heads add their losses."""

import keras
from keras import ops

from keras_cabsa.src.data.preprocessing.features import SENTENCE_SLOTS
from keras_cabsa.src.data.preprocessing.passages import SPAN_TARGETS
from keras_cabsa.src.models.prediction.network import Features
from keras_cabsa.src.models.training import batching
from keras_cabsa.src.utils.backends import Tensor


def outputs_with_losses(model: keras.Model, features: Features, training: bool) -> Tensor:
    """Returns the label's output. A head learns if its targets are among the features."""
    network, slots = model.predictor.network, features.get(SENTENCE_SLOTS)
    can_share = slots is not None or not batching.needs_few_shapes(model)
    shares = training and can_share and batching.shares_sentences(model)
    (first, *others), tokens = network(
        features, training, shares=shares, sentence_slots=slots
    )
    if features.keys() & {*SPAN_TARGETS}:
        model.span_finder.add_loss(model.span_finder.loss(tokens, features))
    for head, outputs in zip(network.heads, others, strict=True):
        if (targets := features.get(batching.target_name(head))) is not None:
            targets = ops.cast(targets, "float32")
            known = ops.cast(~ops.isnan(targets), "float32")
            losses = known * head.loss(ops.where(known > 0, targets, 0.0), outputs)
            head.add_loss(
                head.loss_weight * ops.sum(losses) / ops.maximum(ops.sum(known), 1)
            )
    return first
