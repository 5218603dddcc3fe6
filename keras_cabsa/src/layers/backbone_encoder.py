from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.backbones import families
from keras_cabsa.src.backbones.adapters import BlockAdapter
from keras_cabsa.src.backbones.block import SharedDraw, check_quantization, run_block
from keras_cabsa.src.backbones.origin import deserialize_backbone, serialize_backbone
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.utils import devices
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice, check_positive
from keras_cabsa.src.utils.graphs import sublayers
from keras_cabsa.src.utils.registration import serializable


@serializable
class BackboneEncoder(keras.layers.Layer):
    """Runs a KerasHub backbone of one of `backbones.FAMILIES`, for any head to read.

    Maps a dict of features, those in `feature_names`, to `(batch, steps, width)`. It
    hands the `padding_mask` on, as a Keras mask.

    Args:
        backbone: From `backbones.load`. The layer freezes parts of it, and `fit`
            changes the others in place.
        posce: A layer to apply beside the position embedding, before the layer norm.
        separate_segments: Whether the two segments are sequences of their own, which
            do not attend to each other.
        training_dtype: The type of the matrix products in training steps and PosCE
            updates. "auto" is bfloat16 on a GPU or CPU with instructions for it. For
            prediction, see `AspectClassifier.mixed_precision`.
        lora_rank: Freezes the whole backbone, and trains adapters of this rank on
            every matrix of the blocks above `frozen_blocks`.
        frozen_blocks: How many of the lowest blocks do not train and have no dropout.
            With any, the embeddings are frozen too.
        share_sentences: Whether an `AspectClassifier` trains a sentence's rows in one
            batch and encodes them once. It cannot with PosCE.
    """

    def __init__(
        self,
        backbone: keras.Model,
        *,
        posce: PosCEEmbedding | None = None,
        separate_segments: bool = False,
        training_dtype: str = "auto",
        lora_rank: int | None = None,
        frozen_blocks: int = 0,
        share_sentences: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("training_dtype", training_dtype, ("auto", "float32", "bfloat16"))
        families.check_backbone(backbone)
        blocks = list(backbone.transformer_layers)
        if frozen_blocks not in range(most := len(blocks) + (lora_rank is None)):
            raise ValueError(
                f"`frozen_blocks` must be from 0 to {most - 1}, got {frozen_blocks!r}."
            )
        check_quantization(layer.quantization_mode for layer in sublayers(backbone))
        if lora_rank is not None:
            check_positive("lora_rank", lora_rank)
        self.backbone, self.posce = backbone, posce
        self.separate_segments, self.training_dtype = separate_segments, training_dtype
        self.lora_rank, self.frozen_blocks = lora_rank, frozen_blocks
        self.share_sentences = share_sentences
        self.dropout = keras.layers.Dropout(
            backbone.dropout, dtype=self.dtype_policy, name="dropout"
        )
        trained = blocks[frozen_blocks:]
        if lora_rank or frozen_blocks:
            for layer in backbone.layers:
                layer.trainable &= layer in trained and not lora_rank
        self.adapters = [
            BlockAdapter(
                block,
                backbone.hidden_dim,
                lora_rank,
                dtype=self.dtype_policy,
                name=f"adapter_{at}",
            )
            for at, block in enumerate(trained, frozen_blocks)
            if lora_rank
        ]

    @property
    def feature_names(self) -> list[str]:
        names = ["token_ids", "padding_mask", "position_ids"]
        if self.separate_segments or families.segment_embedding(self.backbone):
            names += ["segment_ids"]
        return names + ["aspect_mask", "word_ids"] * (self.posce is not None)

    def build(self, input_shape: Mapping[str, Shape]) -> None:
        for layer in filter(None, [self.posce, *self.adapters]):
            if not layer.built:
                layer.build(self.compute_output_shape(input_shape))

    def call(
        self,
        inputs: Mapping[str, Tensor],
        training: bool | None = None,
        shares: bool = False,
        sentence_slots: Tensor | None = None,
        narrow: bool = False,
        merged: bool = False,
    ) -> Tensor:
        """The last four arguments only make it faster, and `AspectClassifier` sets them.

        Args:
            shares: Whether equal neighbouring rows are encoded once.
            sentence_slots: Has a column for each run of equal rows, or more. Otherwise
                they are counted, which XLA cannot compile and a GPU has to wait for.
            narrow: Whether the matrix products are in `training_dtype` outside training.
            merged: Whether adapters act through their merged kernels.
        """
        inputs = {name: inputs[name] for name in self.feature_names}
        if not shares or self.posce is not None:
            return self._encode(inputs, training, narrow, merged)
        count = None if sentence_slots is None else ops.shape(sentence_slots)[1]
        rows = ops.concatenate([ops.cast(x, "int32") for x in inputs.values()], axis=1)
        previous = ops.concatenate([rows[:1] - 1, rows[:-1]], axis=0)
        is_new = ops.cast(ops.any(ops.not_equal(rows, previous), axis=1), "int32")
        run = ops.cumsum(is_new) - 1
        runs = ops.arange(ops.sum(is_new) if count is None else count, dtype="int32")
        first = ops.sum(ops.cast(run[:-1] < runs[:, None], "int32"), axis=1)
        distinct = {name: ops.take(x, first, axis=0) for name, x in inputs.items()}
        return ops.take(self._encode(distinct, training, narrow, merged), run, axis=0)

    def _encode(
        self,
        inputs: Mapping[str, Tensor],
        training: bool | None,
        narrow: bool,
        merged: bool,
    ) -> Tensor:
        draw = self._draw(inputs["token_ids"]) if training and self.dropout.rate else None

        def dropout_in(block: int) -> Any:
            return draw if draw and block >= self.frozen_blocks else lambda x: x

        x = self.backbone.embeddings_layer_norm(self._embed(inputs))
        x = dropout_in(0)(ops.cast(x, self.compute_dtype))
        visible = ops.cast(inputs["padding_mask"], "bool")[:, None]
        if self.separate_segments:
            segments = inputs["segment_ids"]
            visible = visible & ops.equal(segments[:, None], segments[..., None])
        products = {
            at: adapter.merged_product if merged else adapter.product
            for at, adapter in enumerate(self.adapters, self.frozen_blocks)
        }
        tokens = ops.reshape(x, (-1, self.backbone.hidden_dim))
        for at, block in enumerate(self.backbone.transformer_layers):
            tokens = run_block(
                block,
                tokens,
                visible,
                dropout=dropout_in(at),
                product_dtype=self.product_dtype(bool(training or narrow)),
                product=products.get(at),
            )
        return ops.reshape(tokens, ops.shape(x))

    def _draw(self, token_ids: Tensor) -> SharedDraw:
        (rows, steps), backbone = ops.shape(token_ids), self.backbone
        # Each token has its vector in one tensor, and its attention weights in another.
        widths = backbone.hidden_dim, backbone.num_heads * steps
        widest = max(widths) if isinstance(steps, int) else ops.maximum(*widths)
        uses = 1 + 3 * backbone.num_layers
        return SharedDraw(self.dropout, rows * steps * widest, uses, self.compute_dtype)

    def _embed(self, inputs: Mapping[str, Tensor]) -> Tensor:
        x = self.backbone.token_embedding(inputs["token_ids"])
        positions = families.position_embedding(self.backbone)
        x = x + positions(x, positions=inputs["position_ids"])
        if segments := families.segment_embedding(self.backbone):
            has_second = segments.input_dim > 1 and not self.separate_segments
            x = x + segments(inputs["segment_ids"] * int(has_second))
        if self.posce is not None:
            x = self.posce(x, inputs["aspect_mask"], inputs["word_ids"])
        return x

    def product_dtype(self, as_in_training: bool) -> str:
        """Returns the type of the matrix products, `as_in_training` or at their best."""
        if not as_in_training or self.compute_dtype != "float32":
            return self.compute_dtype
        is_auto = self.training_dtype == "auto"
        return devices.fast_dtype() if is_auto else self.training_dtype

    def compute_mask(self, inputs: Mapping[str, Tensor], previous_mask: Any) -> Tensor:
        return ops.cast(inputs["padding_mask"], "bool")

    def compute_output_shape(self, input_shape: Mapping[str, Shape]) -> Shape:
        return (*input_shape["token_ids"], self.backbone.hidden_dim)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "backbone": serialize_backbone(self.backbone),
            "posce": keras.saving.serialize_keras_object(self.posce),
            "separate_segments": self.separate_segments,
            "training_dtype": self.training_dtype,
            "lora_rank": self.lora_rank,
            "frozen_blocks": self.frozen_blocks,
            "share_sentences": self.share_sentences,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "BackboneEncoder":
        posce = keras.saving.deserialize_keras_object(config["posce"])
        backbone = deserialize_backbone(config["backbone"])
        return cls(**config | {"backbone": backbone, "posce": posce})
