import contextlib
import contextvars
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_cabsa._core import backends, devices
from keras_cabsa._core.backends import Shape, Tensor
from keras_cabsa._core.checks import check_choice, check_positive
from keras_cabsa._core.graphs import serializable
from keras_cabsa.backbones import families
from keras_cabsa.backbones.adapters import BlockAdapter
from keras_cabsa.backbones.block import is_quantized, run_block
from keras_cabsa.backbones.dropout import SharedDraw
from keras_cabsa.backbones.origin import deserialize_backbone, serialize_backbone
from keras_cabsa.layers.posce_embedding import PosCEEmbedding


class Prediction(NamedTuple):
    """How encoders run outside training.

    Attributes:
        in_training_dtype: Whether the matrix products are as narrow as in training.
        merged: Whether adapters act through their merged kernels.
        known: Outputs by the encoder's `id`, so that only the heads above it run.
    """

    in_training_dtype: bool
    merged: bool
    known: Mapping[int, Tensor]


_PREDICTING = contextvars.ContextVar[Prediction | None]("predicting", default=None)
_SENTENCES = contextvars.ContextVar[Tensor]("sentences", default=None)


@contextlib.contextmanager
def _setting(variable: contextvars.ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def predicting(how: Prediction) -> contextlib.AbstractContextManager[None]:
    return _setting(_PREDICTING, how)


def sentences_within(slots: Tensor | None) -> contextlib.AbstractContextManager[None]:
    """Promises that a batch has no more runs of equal rows than `slots` has columns.

    An encoder could count them itself, but XLA cannot compile a shape that depends on
    the data, and a GPU would have to be waited for.
    """
    return _setting(_SENTENCES, None if slots is None else ops.shape(slots)[1])


@serializable
class BackboneEncoder(keras.layers.Layer):
    """Runs a KerasHub backbone of one of `backbones.FAMILIES`, for any head to read.

    Maps a dict of features, those in `feature_names`, to `(batch, steps, width)`.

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

    Attributes:
        shares_rows: Whether a training step encodes equal neighbouring rows once.
        counts_rows: Whether it may count them itself; see `sentences_within`.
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
        self._is_quantized = any(map(is_quantized, blocks))
        if lora_rank is not None:
            check_positive("lora_rank", lora_rank)
            if self._is_quantized:
                raise ValueError("`lora_rank` needs a backbone that is not quantized.")
        if self._is_quantized:
            warnings.warn(
                "This backbone is quantized, so it runs on KerasHub's own layers, "
                "without the faster block or `training_dtype`.",
                stacklevel=2,
            )
        self.backbone, self.posce = backbone, posce
        self.separate_segments, self.training_dtype = separate_segments, training_dtype
        self.lora_rank, self.frozen_blocks = lora_rank, frozen_blocks
        self.share_sentences, self.shares_rows = share_sentences, False
        self.counts_rows = False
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
    def is_bert(self) -> bool:
        return families.segment_embedding(self.backbone) is not None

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

    def call(self, inputs: Mapping[str, Tensor], training: bool | None = None) -> Tensor:
        if (prediction := _PREDICTING.get()) and id(self) in prediction.known:
            shape = (*ops.shape(inputs["token_ids"]), self.backbone.hidden_dim)
            return ops.reshape(prediction.known[id(self)], shape)
        inputs, count = {x: inputs[x] for x in self.feature_names}, _SENTENCES.get()
        if training:
            shares, counts = self.shares_rows, self.counts_rows
        else:
            shares = bool(prediction) and self.posce is None
            counts = not (backends.compiles_each_shape() or backends.has_gpu())
        if not shares or (count is None and not counts):
            return self._encode(inputs, training)
        rows = ops.concatenate([ops.cast(x, "int32") for x in inputs.values()], axis=1)
        previous = ops.concatenate([rows[:1] - 1, rows[:-1]], axis=0)
        is_new = ops.cast(ops.any(ops.not_equal(rows, previous), axis=1), "int32")
        run = ops.cumsum(is_new) - 1
        runs = ops.arange(ops.sum(is_new) if count is None else count, dtype="int32")
        first = ops.sum(ops.cast(run[:-1] < runs[:, None], "int32"), axis=1)
        distinct = {name: ops.take(x, first, axis=0) for name, x in inputs.items()}
        return ops.take(self._encode(distinct, training), run, axis=0)

    def _encode(self, inputs: Mapping[str, Tensor], training: bool | None) -> Tensor:
        draw = self._draw(inputs["token_ids"]) if training and self.dropout.rate else None

        def dropout_in(block: int) -> Any:
            return draw if draw and block >= self.frozen_blocks else lambda x: x

        x = self.backbone.embeddings_layer_norm(self._embed(inputs))
        x = dropout_in(0)(ops.cast(x, self.compute_dtype))
        visible = ops.cast(inputs["padding_mask"], "bool")[:, None]
        if self.separate_segments:
            segments = inputs["segment_ids"]
            visible = visible & ops.equal(segments[:, None], segments[..., None])
        if self._is_quantized:
            for block in self.backbone.transformer_layers:
                x = block(x, attention_mask=visible, training=training)
            return x
        merged = (prediction := _PREDICTING.get()) and prediction.merged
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
                product_dtype=self.product_dtype(
                    bool(training or (prediction and prediction.in_training_dtype))
                ),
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
        if not as_in_training or self.compute_dtype != "float32" or self._is_quantized:
            return self.compute_dtype
        is_auto = self.training_dtype == "auto"
        return devices.fast_dtype() if is_auto else self.training_dtype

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
