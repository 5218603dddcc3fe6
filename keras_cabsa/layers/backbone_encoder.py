import contextlib
import contextvars
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import keras
from keras import ops

from keras_cabsa import backends
from keras_cabsa.backends import Shape, Tensor
from keras_cabsa.layers import functions as f
from keras_cabsa.layers.encoder_block import plain_weights, run_block
from keras_cabsa.layers.posce_embedding import PosCEEmbedding

_ROUGH = contextvars.ContextVar("rough", default=False)


@contextlib.contextmanager
def training_precision() -> Iterator[None]:
    """Makes encoders use their `training_dtype` in inference too, for estimates."""
    token = _ROUGH.set(True)
    try:
        yield
    finally:
        _ROUGH.reset(token)


@f.serializable
class BackboneEncoder(keras.layers.Layer):
    """Runs a KerasHub BERT or RoBERTa backbone with explicit positions, and PosCE.

    Maps a dict of features, those in `feature_names`, to `(batch, steps, width)`.

    Args:
        posce: A layer to apply beside the position embedding, before the layer norm.
        separate_segments: Whether the two segments are sequences of their own, which
            do not attend to each other.
        training_dtype: The type of the matrix products in training steps and PosCE
            updates. "auto" is bfloat16 on a CPU with instructions for it. Prediction
            always follows the layer's dtype policy.

    Attributes:
        shares_rows: Whether a training step encodes equal neighbouring rows once. That
            makes shapes depend on the data, which XLA cannot compile.
    """

    def __init__(
        self,
        backbone: keras.Model,
        *,
        posce: PosCEEmbedding | None = None,
        separate_segments: bool = False,
        training_dtype: str = "auto",
        **kwargs: Any,
    ) -> None:
        import keras_hub

        super().__init__(**kwargs)
        f.check_choice("training_dtype", training_dtype, ("auto", "float32", "bfloat16"))
        self.is_bert = isinstance(backbone, keras_hub.models.BertBackbone)
        if not (self.is_bert or isinstance(backbone, keras_hub.models.RobertaBackbone)):
            raise ValueError(
                "`backbone` must be a BertBackbone or a RobertaBackbone, got "
                f"{type(backbone).__name__}."
            )
        self.backbone, self.posce = backbone, posce
        self.separate_segments, self.training_dtype = separate_segments, training_dtype
        self.shares_rows = False
        self.dropout = keras.layers.Dropout(
            backbone.dropout, dtype=self.dtype_policy, name="dropout"
        )

    @property
    def feature_names(self) -> list[str]:
        names = ["token_ids", "padding_mask", "position_ids"]
        names += ["segment_ids"] * (self.is_bert or self.separate_segments)
        return names + ["aspect_mask", "word_ids"] * (self.posce is not None)

    def build(self, input_shape: Mapping[str, Shape]) -> None:
        if self.posce is not None and not self.posce.built:
            self.posce.build(self.compute_output_shape(input_shape))

    def call(self, inputs: Mapping[str, Tensor], training: bool | None = None) -> Tensor:
        if not (training and self.shares_rows):
            return self._encode(inputs, training)
        rows = ops.concatenate([ops.cast(x, "int32") for x in inputs.values()], axis=1)
        changes = ops.cast(ops.any(ops.not_equal(rows[1:], rows[:-1]), axis=1), "int32")
        is_new = ops.pad(changes, ((1, 0),), constant_values=1)
        first = ops.nonzero(is_new)[0]
        distinct = {name: ops.take(x, first, axis=0) for name, x in inputs.items()}
        return ops.take(self._encode(distinct, training), ops.cumsum(is_new) - 1, axis=0)

    def _encode(self, inputs: Mapping[str, Tensor], training: bool | None) -> Tensor:
        x = self._embed(inputs)
        x = self.backbone.embeddings_layer_norm(x)
        dropout = functools.partial(self.dropout, training=training)
        x = dropout(ops.cast(x, self.compute_dtype))
        visible = ops.cast(inputs["padding_mask"], "bool")[:, None]
        if self.separate_segments:
            segments = inputs["segment_ids"]
            visible = visible & ops.equal(segments[:, None], segments[..., None])
        blocks = self.backbone.transformer_layers
        if not all(map(plain_weights, blocks)):
            for block in blocks:
                x = block(x, attention_mask=visible, training=training)
            return x
        tokens = ops.reshape(x, (-1, self.backbone.hidden_dim))
        dtype = self._product_dtype(training)
        for block in blocks:
            tokens = run_block(
                block, tokens, visible, dropout=dropout, product_dtype=dtype
            )
        return ops.reshape(tokens, ops.shape(x))

    def _embed(self, inputs: Mapping[str, Tensor]) -> Tensor:
        backbone = self.backbone
        positions = (backbone if self.is_bert else backbone.embeddings).position_embedding
        x = backbone.token_embedding(inputs["token_ids"])
        x = x + positions(x, positions=inputs["position_ids"])
        if self.is_bert:
            segments = inputs["segment_ids"] * int(not self.separate_segments)
            x = x + backbone.segment_embedding(segments)
        if self.posce is not None:
            x = self.posce(x, inputs["aspect_mask"], inputs["word_ids"])
        return x

    def _product_dtype(self, training: bool | None) -> str:
        if not (training or _ROUGH.get()) or self.compute_dtype != "float32":
            return self.compute_dtype
        if self.training_dtype == "auto":
            return "bfloat16" if backends.cpu_is_fast_in_bfloat16() else "float32"
        return self.training_dtype

    def compute_output_shape(self, input_shape: Mapping[str, Shape]) -> Shape:
        return (*input_shape["token_ids"], self.backbone.hidden_dim)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "posce": keras.saving.serialize_keras_object(self.posce),
            "separate_segments": self.separate_segments,
            "training_dtype": self.training_dtype,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "BackboneEncoder":
        load = keras.saving.deserialize_keras_object
        return cls(
            **config | {name: load(config[name]) for name in ("backbone", "posce")}
        )
