import warnings
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.layers.functions import (
    PairLayer,
    is_pair,
    one_mask,
    part_shape,
    steps_like,
)
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_positive
from keras_cabsa.src.utils.graphs import sublayers
from keras_cabsa.src.utils.registration import serializable


@serializable
class PosCEEmbedding(PairLayer):
    """Adds `table[t, i]` times a learned vector to the embedding of word `i`.

    `t` is the word at which the aspect starts. The table is zero until
    `callbacks.PosCE` fills it with Shapley values, and is saved with the model.
    The aspect, padding and special tokens get nothing added.

    Call it on `(batch, steps, width)` or a complex pair of them, with the
    `aspect_mask` and, unless each step is a word, the `word_ids`. Pass `word_ids`
    in an `AspectClassifier`: they keep positions when Shapley takes words out.
    Without them, words count from the first unmasked step, so padding may come first.

    Args:
        max_words: The side of the table. Later positions get nothing added.
        gain: Scales the learned vector, and so its learning rate. The vector starts
            near zero, so that filling the table does not jolt the model.

    Attributes:
        has_table_updater: Whether a callback fills the table. If not, training warns.

    Example:
        >>> embeddings, aspect_mask = ops.ones((1, 3, 8)), ops.array([[0, 1, 0]])
        >>> tuple(PosCEEmbedding()(embeddings, aspect_mask).shape)
        (1, 3, 8)
    """

    @classmethod
    def within(cls, model: keras.Model) -> list["PosCEEmbedding"]:
        """Returns the PosCE layers of `model`, however deeply they are nested."""
        return sublayers(model, cls)

    def __init__(self, max_words: int = 128, *, gain: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive("max_words", max_words)
        check_positive("gain", gain)
        self.max_words, self.gain = max_words, gain
        self.supports_masking = True
        self.has_table_updater = False

    def build(self, inputs_shape: Any) -> None:
        pair = is_pair(inputs_shape)
        width = (part_shape(inputs_shape) if pair else inputs_shape)[-1]
        small = keras.initializers.RandomNormal(stddev=1e-3 / self.gain)
        self.vector = self.add_weight((1 + pair, width), small, name="vector")
        self.table = self.add_weight(
            (self.max_words,) * 2, "zeros", trainable=False, autocast=False, name="table"
        )
        # Tells a resumed run whether its backup holds the latest update.
        self.updated_epoch = self.add_weight(
            (), "zeros", trainable=False, autocast=False, name="updated_epoch"
        )

    def is_empty(self) -> bool:
        """Tells whether the table is still all zeros."""
        return not ops.convert_to_numpy(self.table).any()

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        if not self.is_empty():
            self.has_table_updater = True

    def call(
        self,
        inputs: Any,
        aspect_mask: Tensor,
        word_ids: Tensor | None = None,
        inputs_mask: Any = None,
        training: bool | None = None,
    ) -> Any:
        steps = keras.tree.flatten(inputs)[0].shape[1]
        mask_steps = aspect_mask.shape[1]
        if isinstance(steps, int) and isinstance(mask_steps, int) and steps != mask_steps:
            raise ValueError(
                f"`aspect_mask` must have a 0 or 1 for each of the {steps} tokens, "
                f"got {mask_steps} a row."
            )
        mask = one_mask(inputs_mask)
        if word_ids is None and mask is not None:
            leading_padding = ops.argmax(ops.cast(mask, "int32"), axis=1, keepdims=True)
            word_ids = steps_like(mask) - leading_padding
        values = self.look_up(aspect_mask, word_ids, training=training)
        if mask is not None:
            values = ops.where(mask, values, 0.0)
        return self.add_to(inputs, values)

    def look_up(
        self, aspect_mask: Tensor, word_ids: Tensor | None, training: bool | None = None
    ) -> Tensor:
        """Returns each token's value in the table, as `(batch, steps)`.

        Args:
            aspect_mask, word_ids, training: As in the layer's call.
        """
        if training and not self.has_table_updater:
            warnings.warn(
                f"{self.name} trains without `callbacks.PosCE`, so nothing fills its "
                "table. While the table is empty, the layer has no effect.",
                stacklevel=2,
            )
        size = self.max_words
        in_aspect = ops.cast(aspect_mask, "bool")
        word_ids = (
            steps_like(in_aspect) if word_ids is None else ops.cast(word_ids, "int32")
        )
        start = ops.min(ops.where(in_aspect, word_ids, size), axis=1, keepdims=True)
        has_cell = ~in_aspect & (word_ids >= 0) & (word_ids < size) & (start < size)
        cells = ops.where(has_cell, start * size + word_ids, 0)
        return ops.where(has_cell, ops.take(ops.reshape(self.table, (-1,)), cells), 0.0)

    def add_to(self, inputs: Any, values: Tensor) -> Any:
        """Adds `values` times the learned vector to `inputs`, a tensor or a pair."""
        dtype = keras.tree.flatten(inputs)[0].dtype
        factors = ops.cast(values * self.gain, dtype)[..., None]
        vectors = ops.cast(self.vector, dtype)
        if isinstance(inputs, tuple | list):
            real, imaginary = inputs
            return real + factors * vectors[0], imaginary + factors * vectors[1]
        return inputs + factors * vectors[0]

    def compute_output_shape(self, inputs_shape: Any) -> Any:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_words": self.max_words, "gain": self.gain}
