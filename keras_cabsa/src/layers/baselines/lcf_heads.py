from collections.abc import Mapping
from typing import Any, Self

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    aspect_bounds,
    built_dense,
    join_heads,
    masked_softmax,
    split_heads,
    weighted_sum,
)
from keras_cabsa.src.utils import migrations
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice
from keras_cabsa.src.utils.registration import serializable


@serializable
class LCFHeads(keras.layers.Layer):
    """Pools a backbone's tokens with a focus on the aspect's context, as LCF-ATEPC does.

    Maps `(batch, steps, width)` tokens and their `features` to `(batch, width)`.

    Args:
        focus: Words far from the aspect are zeroed ("cdm"), faded ("cdw"), or both
            side by side ("fusion").
        threshold: How many words to either side of the aspect count as near.
        pooling: What is classified: the "first" token after the last attention layer, as
            published, or the "aspect", whose own tokens are added to that layer's.
        has_tagger: Whether to hold the dense layer of an `AspectTagger` too, as in
            files of format 1.
        num_heads: The number of heads in each of its attention layers.
    """

    def __init__(
        self,
        num_heads: int,
        *,
        focus: str = "cdw",
        threshold: int = 5,
        has_tagger: bool = False,
        pooling: str = "aspect",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("focus", focus, ("cdm", "cdw", "fusion"))
        self.num_heads = num_heads
        self.focus = focus
        self.threshold = threshold
        check_choice("pooling", pooling, ("first", "aspect"))
        self.has_tagger = has_tagger
        self.pooling = pooling

    def build(self, tokens_shape: Any) -> None:
        width = tokens_shape[-1]
        if self.focus == "fusion":
            joined_width = 3 * width
        else:
            joined_width = 2 * width
            # An attention's one dense layer gives its queries, keys and values.
            self.local_attention = built_dense(self, "local", width, 3 * width)
        self.join = built_dense(self, "join", joined_width, width)
        self.joint_attention = built_dense(self, "joint", width, 3 * width)
        self.pooler = built_dense(self, "pooler", width, width, "tanh")
        if self.has_tagger:
            self.tagger = built_dense(self, "tagger", width, 3)

    def call(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        visible = ops.cast(features["padding_mask"], "bool")
        is_near, nearness = self.focus_weights(features)
        masked = tokens * ops.cast(is_near, tokens.dtype)[..., None]
        faded = tokens * ops.cast(nearness, tokens.dtype)[..., None]
        if self.focus == "fusion":
            local = [faded, masked]
        else:
            focused = masked if self.focus == "cdm" else faded
            local = [self._attend(self.local_attention(focused), visible)]
        joined = self.join(ops.concatenate([tokens, *local], axis=-1))
        attended = self._attend(self.joint_attention(joined), visible)
        if self.pooling == "first":
            return self.pooler(attended[:, 0])
        in_aspect = ops.cast(features["aspect_mask"], tokens.dtype)
        weights = in_aspect / ops.maximum(ops.sum(in_aspect, axis=1, keepdims=True), 1)
        pooled = self.pooler(weighted_sum(weights, attended))
        return pooled + weighted_sum(weights, tokens)

    def focus_weights(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Returns CDM and CDW weights for `features`: zero outside the sentence."""
        words = ops.cast(features["word_ids"], "float32")
        inside = ops.cast(features["padding_mask"], "bool") & (words >= 0)
        first, last = aspect_bounds(features["aspect_mask"], words)
        length = ops.max(ops.where(inside, words, 0.0), axis=1, keepdims=True) + 1
        beyond = ops.relu(ops.maximum(first - words, words - last) - self.threshold)
        is_near = inside & (beyond <= 0)
        nearness = ops.where(inside, 1 - beyond / length, 0.0)
        return is_near, nearness

    def _attend(self, projected: Tensor, visible: Tensor) -> Tensor:
        """Runs self-attention on queries, keys and values that stand side by side."""
        query, key, value = (
            split_heads(part, self.num_heads) for part in ops.split(projected, 3, -1)
        )
        scores = ops.matmul(query * query.shape[-1] ** -0.5, ops.swapaxes(key, 2, 3))
        weights = masked_softmax(scores, visible[:, None, None])
        return ops.tanh(join_heads(ops.matmul(weights, value)))

    def compute_mask(self, inputs: Tensor, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        return tokens_shape[0], tokens_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_heads": self.num_heads,
            "focus": self.focus,
            "threshold": self.threshold,
            "has_tagger": self.has_tagger,
            "pooling": self.pooling,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**migrations.upgraded_layer(cls, config))
