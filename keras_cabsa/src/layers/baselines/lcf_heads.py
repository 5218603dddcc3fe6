from collections.abc import Mapping
from typing import Any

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
    """LCF-ATEPC's polarity head on a backbone's `(batch, steps, width)` tokens.

    Calling it gives `(batch, width)` features.

    Args:
        focus: Words far from the aspect are zeroed ("cdm"), faded ("cdw"), or both
            side by side ("fusion").
        threshold: How many words to either side of the aspect count as near.
        pooling: What is classified: the "first" token after the last attention layer, as
            published, or the "aspect", whose own tokens are added to that layer's.
        has_tagger: Whether to hold the dense layer of an `AspectTagger` too.
        num_heads: Of each of its attention layers.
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
        self.num_heads, self.focus, self.threshold = num_heads, focus, threshold
        check_choice("pooling", pooling, ("first", "aspect"))
        self.has_tagger, self.pooling = has_tagger, pooling

    def build(self, tokens_shape: Any) -> None:
        width, fused = tokens_shape[-1], self.focus == "fusion"
        if not fused:
            self.local_attention = built_dense(self, "local", width, 3 * width)
        self.join = built_dense(self, "join", (2 + fused) * width, width)
        self.joint_attention = built_dense(self, "joint", width, 3 * width)
        self.pooler = built_dense(self, "pooler", width, width, "tanh")
        if self.has_tagger:
            self.tagger = built_dense(self, "tagger", width, 3)

    def call(self, tokens: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        visible = ops.cast(features["padding_mask"], "bool")
        kept, faded = (
            tokens * ops.cast(weights, tokens.dtype)[..., None]
            for weights in self.focus_weights(features)
        )
        local = [faded, kept]
        if self.focus != "fusion":
            focused = kept if self.focus == "cdm" else faded
            local = [self._attend(self.local_attention(focused), visible)]
        joined = self.join(ops.concatenate([tokens, *local], axis=-1))
        attended = self._attend(self.joint_attention(joined), visible)
        if self.pooling == "first":
            return self.pooler(attended[:, 0])
        inside = ops.cast(features["aspect_mask"], tokens.dtype)
        shares = inside / ops.maximum(ops.sum(inside, axis=1, keepdims=True), 1)
        return self.pooler(weighted_sum(shares, attended)) + weighted_sum(shares, tokens)

    def focus_weights(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Returns CDM and CDW weights for `features`: zero outside the sentence."""
        words = ops.cast(features["word_ids"], "float32")
        inside = ops.cast(features["padding_mask"], "bool") & (words >= 0)
        first, last = aspect_bounds(features["aspect_mask"], words)
        length = ops.max(ops.where(inside, words, 0.0), axis=1, keepdims=True) + 1
        beyond = ops.relu(ops.maximum(first - words, words - last) - self.threshold)
        return inside & (beyond <= 0), ops.where(inside, 1 - beyond / length, 0.0)

    def _attend(self, projected: Tensor, visible: Tensor) -> Tensor:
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
        names = ("num_heads", "focus", "threshold", "has_tagger", "pooling")
        return super().get_config() | {name: getattr(self, name) for name in names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**migrations.upgraded(cls, config))
