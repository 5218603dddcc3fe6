from typing import Any, Self

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    built_dense,
    join_heads,
    mask_or_ones,
    masked_softmax,
    split_heads,
    unit_length,
    with_mask,
)
from keras_cabsa.src.utils import migrations
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice, check_positive
from keras_cabsa.src.utils.registration import serializable

# Lets a word find itself in a sentence from the first step on.
_SHARPNESS = 16.0


@serializable
class MultiHeadAdditiveAttention(keras.layers.Layer):
    """Attends as AEN does: scores are `tanh(w . [key; query])`, and keys are the values.

    Maps `keys` with their mask, and `queries`, to `(batch, query steps, units)`. It keeps
    the queries' mask.

    Args:
        units: The width of the output.
        num_heads: How many heads share that width.
        scoring: "additive" is that published formula. Its query adds one number to all
            of a row's scores, so without the `tanh` it would cancel in the softmax, and
            with it, it still cannot change which key ranks first. "cosine" projects keys
            and queries alike and takes their cosine, so a query finds the keys like it.
    """

    def __init__(
        self, units: int, *, num_heads: int = 8, scoring: str = "cosine", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_positive("num_heads", num_heads)
        check_choice("scoring", scoring, ("additive", "cosine"))
        self.units = units
        self.num_heads = num_heads
        self.scoring = scoring

    def build(self, keys_shape: Any, queries_shape: Any) -> None:
        depth = max(keys_shape[-1] // self.num_heads, 1)
        width = depth * self.num_heads
        self.key = built_dense(self, "key", keys_shape[-1], width)
        if self.scoring == "additive":
            self.query = built_dense(self, "query", queries_shape[-1], width)
            self.scorer = self.add_weight((2, depth), "glorot_uniform", name="scorer")
        self.join = built_dense(self, "join", width, self.units)

    def call(
        self,
        keys: Tensor,
        queries: Tensor,
        keys_mask: Tensor | None = None,
        queries_mask: Tensor | None = None,
    ) -> Tensor:
        visible = mask_or_ones(keys_mask, keys)[:, None, None]
        keys = split_heads(self.key(keys), self.num_heads)
        if self.scoring == "cosine":
            queries = split_heads(self.key(queries), self.num_heads)
            unit_queries = unit_length(queries, min_square=1e-8)
            unit_keys = unit_length(keys, min_square=1e-8)
            scores = ops.matmul(unit_queries * _SHARPNESS, ops.swapaxes(unit_keys, 2, 3))
        else:
            queries = split_heads(self.query(queries), self.num_heads)
            key_weights = self.scorer[0]
            query_weights = self.scorer[1]
            by_key = ops.sum(keys * key_weights, axis=-1)[:, :, None]
            by_query = ops.sum(queries * query_weights, axis=-1, keepdims=True)
            scores = ops.tanh(by_key + by_query)
        weights = masked_softmax(scores, visible)
        attended = self.join(join_heads(ops.matmul(weights, keys)))
        return with_mask(attended, queries_mask)

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, keys_shape: Shape, queries_shape: Shape) -> Shape:
        return (*queries_shape[:2], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "num_heads": self.num_heads,
            "scoring": self.scoring,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**migrations.upgraded_layer(cls, config))
