from collections.abc import Sequence
from typing import Any

import keras

from keras_cabsa import layers
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.models.architectures.architecture import classifier_head
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
    BackboneInputs,
)
from keras_cabsa.src.models.training.loss import SmoothedCrossentropy
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class AENClassifier(BackboneArchitecture):
    """`aen-bert`: attention between a sentence and an aspect that are encoded apart.

    From Song, Wang, Jiang, Liu and Rao (2019), with the paper's label smoothing of
    0.2 and the ReLU of their code. Each mean is over its own real steps.

    Args:
        backbone, tokenizer, labels, dropout, posce, max_length: As in
            `TransformerClassifier`.
        train_embeddings, training_dtype, lora_rank, frozen_blocks: The same.
        hidden_dim: The width of the attention layers.
        scoring: As in `layers.MultiHeadAdditiveAttention`. The published formula,
            "additive", cannot tell a sentence's aspects apart.
    """

    names = {"aen-bert": {}}

    def __init__(
        self,
        backbone: keras.Model,
        tokenizer: Any,
        labels: Sequence[str],
        *,
        hidden_dim: int = 300,
        scoring: str = "cosine",
        dropout: float = 0.1,
        posce: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        lora_rank: int | None = None,
        frozen_blocks: int = 0,
        **kwargs: Any,
    ) -> None:
        separate = Preprocessor(tokenizer, input_form="separate", max_length=max_length)
        text = BackboneInputs(
            backbone,
            separate,
            posce=posce,
            train_embeddings=train_embeddings,
            training_dtype=training_dtype,
            lora_rank=lora_rank,
            frozen_blocks=frozen_blocks,
        )
        drop = keras.layers.Dropout(dropout, name="dropout")
        in_aspect = text.inputs["segment_ids"]
        in_sentence = text.inputs["padding_mask"] - in_aspect

        def attend(name: str, keys: Tensor, queries: Tensor) -> Tensor:
            attention = layers.MultiHeadAdditiveAttention(
                hidden_dim, scoring=scoring, name=name
            )
            return drop(attention(keys, queries, keys_mask=in_sentence))

        def transform(name: str, x: Tensor) -> Tensor:
            x = keras.layers.Dense(hidden_dim, "relu", name=f"{name}_inner")(x)
            return drop(keras.layers.Dense(hidden_dim, name=f"{name}_outer")(x))

        # Both sequences stand in one row, and the masks pick each one's steps.
        tokens = drop(text.tokens)
        sentence = transform("sentence", attend("intra", tokens, tokens))
        aspect = transform("aspect", attend("inter", tokens, tokens))
        mean = layers.MaskedPooling(name="mean")
        means = [
            mean(sentence, mask=in_sentence),
            mean(attend("specific", sentence, aspect), mask=in_aspect),
            mean(aspect, mask=in_aspect),
        ]
        outputs = classifier_head(means, len(labels), 0.0)
        settings = {"hidden_dim": hidden_dim, "scoring": scoring, "dropout": dropout}
        super().__init__(text, outputs, labels, settings, **kwargs)

    def default_loss(self) -> Any:
        return SmoothedCrossentropy(0.2)
