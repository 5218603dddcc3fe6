"""What the models on a pretrained backbone share."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_cabsa import layers
from keras_cabsa.src.backbones import families
from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.models.architectures.architecture import Architecture, Start
from keras_cabsa.src.models.training.optimizer import OptimizerSettings
from keras_cabsa.src.utils.backends import Tensor

BERT = "hf://google-bert/bert-base-uncased"
ROBERTA = "hf://FacebookAI/roberta-base"


class BackboneArchitecture(Architecture):
    """A network on a pretrained encoder.

    Args:
        finder: Whether to add a `layers.OpinionFinder`, which gives the model `analyze`.
        insists: As in that layer.
        context: As in `Preprocessor`. A finder reads a sentence at a time, so with one
            the default is "sentence".
    """

    default_backbone = BERT
    default_epochs = 4
    wide_learning_rate = 3e-5

    def __init__(
        self,
        start: Start,
        outputs: Tensor,
        labels: Sequence[str],
        settings: dict[str, Any],
        *,
        finder: bool = False,
        insists: bool = False,
        context: str | None = None,
        **kwargs: Any,
    ) -> None:
        if finder:
            kwargs["span_finder"] = layers.OpinionFinder(insists=insists, name="finder")
        elif kwargs.get("categories") and settings.get("pooling") == "aspect":
            kwargs["span_finder"] = layers.CategoryDetector(name="finder")
        kwargs["context"] = context or ("sentence" if finder else "text")
        settings = settings | {"finder": finder, "insists": insists, "context": context}
        super().__init__(start, outputs, labels, settings, **kwargs)
        if (most := self.preprocessor.max_tokens) > self.backbone.max_sequence_length:
            raise ValueError(
                f"A text and its categories' names may take {most} tokens, and the "
                f"backbone reads {self.backbone.max_sequence_length}. Lower "
                "`max_length`, or shorten the names."
            )

    @property
    def backbone(self) -> keras.Model:
        return self.get_layer("encoder").backbone

    @property
    def base(self) -> dict[str, Any]:
        """The `backbone` and `tokenizer`, as arguments for another model on them."""
        return {"backbone": self.backbone, "tokenizer": self.preprocessor.tokenizer}

    def on_base_of(self, other: "BackboneArchitecture") -> Any:
        """Returns a copy on the backbone of `other`, which gets this one's weights."""
        return self._rebuilt(other.base)

    def default_optimizer_settings(self) -> OptimizerSettings:
        # Narrow backbones, such as MiniLM, need a higher rate than base-sized ones.
        is_wide = self.backbone.hidden_dim > 512
        if self.get_layer("encoder").lora_rank:
            # PosCE's gain is set for the rate of full fine-tuning.
            rate, scales = (4e-4 if is_wide else 1e-3), {"posce": 0.1}
        else:
            # A finder starts from nothing, and would barely move at the backbone's rate.
            rate, scales = (
                (self.wide_learning_rate if is_wide else 1e-4),
                {"tagger": 20.0, "finder": 10.0},
            )
        # Without clipping, one large gradient can make a run collapse to one label.
        return OptimizerSettings(
            learning_rate=rate, epsilon=1e-6, rate_scales=scales, global_clipnorm=1.0
        )


class BackboneInputs:
    """The start of a network on a backbone: its inputs and encoded `tokens`.

    Args:
        encoding: Arguments of `layers.BackboneEncoder`.
    """

    def __init__(
        self,
        backbone: keras.Model,
        preprocessor: Preprocessor,
        *,
        posce: bool,
        train_embeddings: bool,
        uses_pooler: bool = False,
        **encoding: Any,
    ) -> None:
        tokenizer, max_length = preprocessor.tokenizer, preprocessor.max_length
        embedding = layers.PosCEEmbedding(max_length, gain=20.0, name="posce")
        encoder = layers.BackboneEncoder(
            backbone,
            posce=embedding if posce else None,
            separate_segments=preprocessor.input_form == "separate",
            name="encoder",
            **encoding,
        )
        if max_length > backbone.max_sequence_length:
            raise ValueError(
                f"`max_length` must be within the backbone's "
                f"{backbone.max_sequence_length}, got {max_length}."
            )
        if (size := len(tokenizer.vocabulary)) > backbone.vocabulary_size:
            raise ValueError(
                f"`tokenizer` must fit the backbone's {backbone.vocabulary_size} "
                f"tokens, got {size}."
            )
        backbone.token_embedding.trainable = train_embeddings and backbone.trainable
        if pooler := families.pooler(backbone):
            pooler.trainable = uses_pooler and backbone.trainable
        self.preprocessor, self.inputs = preprocessor, FeatureInputs()
        self.tokens = encoder(self.inputs.select(encoder.feature_names))
        self.settings = encoding | {
            "backbone": backbone,
            "tokenizer": tokenizer,
            "posce": posce,
            "max_length": max_length,
            "train_embeddings": train_embeddings,
        }
