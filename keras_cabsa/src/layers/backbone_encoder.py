"""A pretrained encoder as a layer, with PosCE, adapters and packed batches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_cabsa.src.backbones import families
from keras_cabsa.src.backbones.adapters import BlockAdapter
from keras_cabsa.src.backbones.block import SharedDropout, check_quantization, run_block
from keras_cabsa.src.backbones.origin import deserialize_backbone, serialize_backbone
from keras_cabsa.src.backbones.own_layers import OwnLayers
from keras_cabsa.src.layers.functions import steps_like
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.utils import devices
from keras_cabsa.src.utils.backends import Shape, Tensor
from keras_cabsa.src.utils.checks import check_choice, check_positive
from keras_cabsa.src.utils.graphs import sublayers
from keras_cabsa.src.utils.registration import serializable

_HIDDEN = -1e9  # Added to an attention score, it leaves no weight.


class Packing(NamedTuple):
    """Where a padded batch's tokens lie in the packed rows that the encoder computes on.

    Attributes:
        slot_tokens: `(packed rows, width)`. For each slot, its token's index in the
            flattened batch, or -1 if it is empty.
        first_slots: `(batch,)`. For each row, its first token's index in the flattened
            slots. Its other tokens follow.
    """

    slot_tokens: Tensor
    first_slots: Tensor

    def pack(self, values: Tensor) -> Tensor:
        """Maps `(batch, steps)` to the slots. An empty slot gets the first value."""
        return ops.take(ops.reshape(values, (-1,)), ops.maximum(self.slot_tokens, 0))

    def unpack(self, tokens: Tensor, padding_mask: Tensor) -> Tensor:
        """Maps `(slots, width)` to `(batch, steps, width)`, whose padding is filled."""
        steps = ops.where(ops.cast(padding_mask, "bool"), steps_like(padding_mask), 0)
        return ops.take(tokens, self.first_slots[:, None] + steps, axis=0)


@serializable
class BackboneEncoder(keras.layers.Layer):
    """Runs a KerasHub backbone of one of `backbones.FAMILIES`, for any head to read.

    Maps a dict of features, those in `feature_names`, to `(batch, steps, width)`. It
    hands the `padding_mask` on, as a Keras mask.

    A backbone with BERT's kind of block runs through our fast one. Any other, such as
    DeBERTa-v3, runs through its own layers. It then takes no `lora_rank` or
    `training_dtype`, and shares no sentences.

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
            With any, the embeddings are frozen too. A backbone that runs through its own
            layers keeps its dropout there.
        share_sentences: Whether an `AspectClassifier` trains a sentence's rows in one
            batch and encodes them once. It cannot once PosCE's table is filled.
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
        family = families.family_of(backbone)
        check_quantization(layer.quantization_mode for layer in sublayers(backbone))
        self._own_layers = None
        if not family.has_bert_block:
            _check_without_fast_block(family, lora_rank, training_dtype)
            self._own_layers = OwnLayers(backbone)
        blocks = families.blocks(backbone)
        max_frozen = len(blocks)
        if lora_rank is not None:
            check_positive("lora_rank", lora_rank)
            max_frozen -= 1  # The adapters need a block.
        if frozen_blocks not in range(max_frozen + 1):
            raise ValueError(
                f"`frozen_blocks` must be from 0 to {max_frozen}, got {frozen_blocks!r}."
            )
        self.backbone = backbone
        self.posce = posce
        self.separate_segments = separate_segments
        self.training_dtype = training_dtype
        self.lora_rank = lora_rank
        self.frozen_blocks = frozen_blocks
        self.share_sentences = share_sentences
        self.dropout = keras.layers.Dropout(
            backbone.dropout, dtype=self.dtype_policy, name="dropout"
        )
        if lora_rank or frozen_blocks:
            fine_tuned = [] if lora_rank else blocks[frozen_blocks:]
            for layer in backbone.layers:
                layer.trainable = layer.trainable and layer in fine_tuned
        adapted = range(frozen_blocks, len(blocks)) if lora_rank else ()
        self.adapters = [
            BlockAdapter(
                blocks[index],
                backbone.hidden_dim,
                lora_rank or 0,
                dtype=self.dtype_policy,
                name=f"adapter_{index}",
            )
            for index in adapted
        ]

    @property
    def feature_names(self) -> list[str]:
        """The keys of the dict that the layer is called on."""
        names = ["token_ids", "padding_mask", "position_ids"]
        if self.separate_segments or "segment_ids" in self.backbone.input:
            names += ["segment_ids"]
        if self.posce is not None:
            names += ["aspect_mask", "word_ids"]
        return names

    @property
    def can_pack(self) -> bool:
        """Whether it reads packed batches, and each token's place from `position_ids`.

        A backbone that runs through its own layers numbers a row's tokens itself.
        """
        return self._own_layers is None

    def build(self, input_shape: Mapping[str, Shape]) -> None:
        # ALBERT's and ELECTRA's embeddings are narrower than their blocks.
        width = self.backbone.token_embedding.output_dim
        for layer in [self.posce, *self.adapters]:
            if layer is not None and not layer.built:
                layer.build((*input_shape["token_ids"], width))

    def call(
        self,
        inputs: Mapping[str, Tensor],
        training: bool | None = None,
        packing: Packing | None = None,
        deduplicate_rows: bool = False,
        use_training_dtype: bool = False,
        merged: bool = False,
    ) -> Tensor:
        """Encodes the tokens. `AspectClassifier` sets the last four, for speed alone.

        Args:
            packing: Lets several rows share one, so that little padding is computed.
            deduplicate_rows: Whether equal neighbouring rows are encoded once. It is for
                an export, which has no host to plan a `packing`.
            use_training_dtype: Whether to multiply as in training.
            merged: Whether adapters act through their merged kernels.
        """
        features = {name: inputs[name] for name in self.feature_names}
        if self.posce is not None:
            features["posce_values"] = self.posce.look_up(
                features.pop("aspect_mask"), features.pop("word_ids"), training=training
            )
        if self._own_layers is not None:
            tokens = self._own_layers(
                features,
                self._add_posce,
                separate_segments=self.separate_segments,
                training=bool(training),
            )
            return ops.cast(tokens, self.compute_dtype)
        if deduplicate_rows and self.posce is None:
            packing = _pack_distinct_rows(features)
        if packing is None:
            is_visible = ops.cast(features["padding_mask"], "bool")[:, None]
        else:
            steps = ops.shape(features["token_ids"])[1]
            features = {name: packing.pack(values) for name, values in features.items()}
            is_real = ops.cast(features["padding_mask"], "bool")
            is_real = is_real & (packing.slot_tokens >= 0)
            is_visible = is_real[:, None] & _are_equal(packing.slot_tokens // steps)
        if self.separate_segments:
            is_visible = is_visible & _are_equal(features["segment_ids"])
        embeddings = self._embed(features)
        tokens = self._run_blocks(
            embeddings,
            ops.where(is_visible[:, None], 0.0, _HIDDEN),
            training=bool(training),
            product_dtype=self.product_dtype(bool(training or use_training_dtype)),
            merged=merged,
        )
        if packing is None:
            return ops.reshape(tokens, ops.shape(embeddings))
        return packing.unpack(tokens, inputs["padding_mask"])

    def _embed(self, features: Mapping[str, Tensor]) -> Tensor:
        x = self.backbone.token_embedding(features["token_ids"])
        positions = families.position_embedding(self.backbone)
        x = x + positions(x, positions=features["position_ids"])
        segments = families.segment_embedding(self.backbone)
        if segments:
            segment_ids = features["segment_ids"]
            if self.separate_segments or segments.input_dim == 1:
                segment_ids = ops.zeros_like(segment_ids)
            x = x + segments(segment_ids)
        x = self.backbone.embeddings_layer_norm(self._add_posce(x, features))
        projection = families.embedding_projection(self.backbone)
        if projection is not None:
            x = projection(x)
        return ops.cast(x, self.compute_dtype)

    def _add_posce(self, embeddings: Tensor, features: Mapping[str, Tensor]) -> Tensor:
        if self.posce is None:
            return embeddings
        return self.posce.add_to(embeddings, features["posce_values"])

    def _run_blocks(
        self,
        embeddings: Tensor,
        attention_bias: Tensor,
        *,
        training: bool,
        product_dtype: str,
        merged: bool,
    ) -> Tensor:
        """Returns the encoded tokens as one matrix, `(rows * steps, width)`."""
        tokens = ops.reshape(embeddings, (-1, self.backbone.hidden_dim))
        dropout = None
        if training and self.dropout.rate:
            dropout = self._shared_dropout(embeddings)
        if dropout and not self.frozen_blocks:
            tokens = tokens * dropout.mask(ops.shape(tokens))
        adapters = dict(enumerate(self.adapters, self.frozen_blocks))
        blocks = families.blocks(self.backbone)
        for index in families.block_order(self.backbone):
            tokens = run_block(
                blocks[index],
                tokens,
                attention_bias,
                product_dtype=product_dtype,
                dropout=dropout if index >= self.frozen_blocks else None,
                adapted=adapters[index].tensors(merged) if index in adapters else None,
                training=training,
            )
        return tokens

    def _shared_dropout(self, embeddings: Tensor) -> SharedDropout:
        rows, steps, _ = ops.shape(embeddings)
        # Each token has its vector in one tensor, and its attention weights in another.
        widths = self.backbone.hidden_dim, self.backbone.num_heads * steps
        widest = max(widths) if isinstance(steps, int) else ops.maximum(*widths)
        uses = 1 + 3 * len(families.block_order(self.backbone))
        return SharedDropout(
            self.dropout, rows * steps * widest, uses, self.compute_dtype
        )

    def product_dtype(self, as_in_training: bool) -> str:
        """Returns the type of the matrix products, `as_in_training` or at their best."""
        can_narrow = self._own_layers is None and self.compute_dtype == "float32"
        if not (as_in_training and can_narrow):
            return self.compute_dtype
        if self.training_dtype == "auto":
            return devices.fast_dtype()
        return self.training_dtype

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


def _check_without_fast_block(
    family: families.Family, lora_rank: int | None, training_dtype: str
) -> None:
    """Refuses the settings that only our fast block can honour."""
    reason = f"{family.name} runs through its own layers, which take no"
    if lora_rank is not None:
        raise ValueError(f"{reason} `lora_rank`. To train less, set `frozen_blocks`.")
    if training_dtype == "bfloat16":
        raise ValueError(f'{reason} `training_dtype`. Set `dtype="mixed_bfloat16"`.')


def _are_equal(ids: Tensor) -> Tensor:
    """Maps `(rows, steps)` to whether each two steps of a row have the same id."""
    return ops.equal(ids[:, :, None], ids[:, None, :])


def _pack_distinct_rows(features: Mapping[str, Tensor]) -> Packing:
    """Returns the packing in which each run of equal rows has one packed row."""
    steps = ops.shape(features["token_ids"])[1]
    rows = ops.concatenate([ops.cast(x, "int32") for x in features.values()], axis=1)
    previous = ops.concatenate([rows[:1] - 1, rows[:-1]], axis=0)
    starts_run = ops.cast(ops.any(ops.not_equal(rows, previous), axis=1), "int32")
    run_of_row = ops.cumsum(starts_run) - 1
    runs = ops.arange(ops.sum(starts_run), dtype="int32")
    # A run's first row is the number of rows in the runs before it.
    first_rows = ops.sum(ops.cast(run_of_row < runs[:, None], "int32"), axis=1)
    slot_tokens = first_rows[:, None] * steps + steps_like(features["token_ids"])
    return Packing(slot_tokens, run_of_row * steps)
