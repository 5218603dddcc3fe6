from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import built_dense, mean_crossentropy
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class CategoryDetector(keras.layers.Layer):
    """A head that tells which categories a text has, from their names' encoded tokens.

    Pass it to `AspectClassifier` as `span_finder`, with a `CategoryPreprocessor` that
    `lists_all`. It maps `(batch, steps, width)` to two logits a step: absent and present.

    Args:
        loss_weight: The factor on its loss, which is a mean over texts and categories.
    """

    def __init__(self, *, loss_weight: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.loss_weight = loss_weight
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.dense = built_dense(self, "dense", input_shape[-1] or 0, 2)

    def call(self, inputs: Tensor) -> Tensor:
        return ops.cast(self.dense(inputs), "float32")

    def loss(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        """Returns the loss of encoded `tokens` against the targets among `features`."""
        return self.loss_weight * mean_crossentropy(features["aspect_ends"], self(tokens))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"loss_weight": self.loss_weight}
