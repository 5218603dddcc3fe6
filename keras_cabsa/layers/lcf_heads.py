from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f


@f.serializable
class LCFHeads(keras.layers.Layer):
    """The two heads of LCF-ATEPC on a backbone's `(batch, steps, width)` tokens.

    Calling it gives the `(batch, width)` features for polarity. `tagger` gives each
    token's logits for outside, beginning and inside of an aspect.

    Args:
        focus: Words far from the aspect are zeroed ("cdm"), faded ("cdw"), or both
            side by side ("fusion").
        threshold: How many words to either side of the aspect count as near.
    """

    def __init__(
        self, num_heads: int, *, focus: str = "cdw", threshold: int = 5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        f.check_choice("focus", focus, ("cdm", "cdw", "fusion"))
        self.num_heads, self.focus, self.threshold = num_heads, focus, threshold

    def build(self, tokens_shape: Any) -> None:
        width, fused = tokens_shape[-1], self.focus == "fusion"
        if not fused:
            self.local_attention = f.built_dense(self, "local", width, 3 * width)
        self.join = f.built_dense(self, "join", (2 + fused) * width, width)
        self.joint_attention = f.built_dense(self, "joint", width, 3 * width)
        self.pooler = f.built_dense(self, "pooler", width, width, "tanh")
        self.tagger = f.built_dense(self, "tagger", width, 3)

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
        return self.pooler(self._attend(self.joint_attention(joined), visible)[:, 0])

    def focus_weights(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Returns each token's CDM and CDW weight: zero outside the sentence."""
        words = ops.cast(features["word_ids"], "float32")
        inside = ops.cast(features["padding_mask"], "bool") & (words >= 0)
        first, last = f.aspect_bounds(features["aspect_mask"], words)
        length = ops.max(ops.where(inside, words, 0.0), axis=1, keepdims=True) + 1
        beyond = ops.relu(ops.maximum(first - words, words - last) - self.threshold)
        return inside & (beyond <= 0), ops.where(inside, 1 - beyond / length, 0.0)

    def _attend(self, projected: Tensor, visible: Tensor) -> Tensor:
        query, key, value = (
            f.split_heads(part, self.num_heads) for part in ops.split(projected, 3, -1)
        )
        scores = ops.matmul(query * query.shape[-1] ** -0.5, ops.swapaxes(key, 2, 3))
        weights = f.masked_softmax(scores, visible[:, None, None])
        return ops.tanh(f.join_heads(ops.matmul(weights, value)))

    def compute_output_shape(self, tokens_shape: Shape) -> Shape:
        return tokens_shape[0], tokens_shape[-1]

    def get_config(self) -> dict[str, Any]:
        names = ("num_heads", "focus", "threshold")
        return super().get_config() | {name: getattr(self, name) for name in names}
