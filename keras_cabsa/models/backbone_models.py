"""What the models on a pretrained backbone share."""

import os
from typing import Any

import keras

from keras_cabsa import layers, training
from keras_cabsa.models.architecture import Architecture
from keras_cabsa.preprocessing import FeatureInputs, Preprocessor

BERT = "hf://google-bert/bert-base-uncased"
ROBERTA = "hf://FacebookAI/roberta-base"


class BackboneArchitecture(Architecture):
    default_epochs = 4

    @property
    def backbone(self) -> keras.Model:
        return self.get_layer("encoder").backbone

    def default_optimizer(self, learning_rate: float | None = None) -> Any:
        # Narrow backbones, such as MiniLM, need a higher rate than base-sized ones.
        suited = 3e-5 if self.backbone.hidden_dim > 512 else 1e-4
        return training.ScheduledAdam(learning_rate or suited, epsilon=1e-6)


class BackboneInputs:
    """The start of a network on a backbone: its inputs and encoded `tokens`."""

    def __init__(
        self,
        backbone: keras.Model,
        preprocessor: Preprocessor,
        *,
        posce: bool,
        train_embeddings: bool,
        training_dtype: str,
        uses_pooler: bool = False,
    ) -> None:
        max_length = preprocessor.max_length
        embedding = layers.PosCEEmbedding(max_length, gain=20.0, name="posce")
        self.encoder = layers.BackboneEncoder(
            backbone,
            posce=embedding if posce else None,
            separate_segments=preprocessor.input_form == "separate",
            training_dtype=training_dtype,
            name="encoder",
        )
        if max_length > backbone.max_sequence_length:
            raise ValueError(
                f"`max_length` must be within the backbone's "
                f"{backbone.max_sequence_length}, got {max_length}."
            )
        if (size := len(preprocessor.tokenizer.vocabulary)) > backbone.vocabulary_size:
            raise ValueError(
                f"`tokenizer` must fit the backbone's {backbone.vocabulary_size} "
                f"tokens, got {size}."
            )
        backbone.token_embedding.trainable = train_embeddings and backbone.trainable
        if self.encoder.is_bert:
            backbone.pooled_dense.trainable = uses_pooler and backbone.trainable
        self.preprocessor, self.inputs = preprocessor, FeatureInputs()
        names = self.encoder.feature_names
        self.tokens = self.encoder({name: self.inputs[name] for name in names})


def load_backbone(backbone: Any, tokenizer: Any = None) -> tuple[keras.Model, Any]:
    """Returns a backbone and its tokenizer, from a preset, a folder or objects."""
    import keras_hub

    if not isinstance(backbone, str | os.PathLike):
        if tokenizer is None:
            raise ValueError(
                "A backbone object does not know its vocabulary: pass `tokenizer=` too."
            )
        return backbone, tokenizer
    preset = os.fspath(backbone)
    try:
        backbone = keras_hub.models.Backbone.from_preset(preset)
        if tokenizer is None:
            tokenizer = keras_hub.tokenizers.Tokenizer.from_preset(preset)
    except Exception as error:  # Each hub's client has errors of its own.
        raise ValueError(
            f"Cannot load the backbone {preset!r}. It must be a BERT or RoBERTa model: "
            f"a KerasHub preset, hf://owner/name or a folder. {str(error)[:300]}"
        ) from error
    return backbone, tokenizer
