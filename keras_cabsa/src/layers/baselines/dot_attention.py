from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import masked_softmax, one_mask, weighted_sum
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class DotAttention(keras.layers.Layer):
    """Averages `(batch, steps, width)` states by `softmax(state . query)`."""

    def call(self, states: Tensor, query: Tensor, states_mask: Any = None) -> Tensor:
        scores = ops.sum(states * query[:, None], axis=-1)
        return weighted_sum(masked_softmax(scores, one_mask(states_mask)), states)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape[0], states_shape[-1]
