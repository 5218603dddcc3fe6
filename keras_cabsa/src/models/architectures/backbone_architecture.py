"""The base of the models on a pretrained backbone."""

from collections.abc import Sequence
from typing import Any, Self

import keras

from keras_cabsa import layers
from keras_cabsa.src.backbones import families
from keras_cabsa.src.backbones.origin import deserialize_backbone, serialize_backbone
from keras_cabsa.src.data.preprocessing.keras_hub_tokenizers import from_keras_hub
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer
from keras_cabsa.src.models.architectures.architecture import (
    Architecture,
    Graph,
    Settings,
)
from keras_cabsa.src.models.training.optimizer import OptimizerSettings
from keras_cabsa.src.utils.backends import Tensor, blank_matrices

BERT = "hf://google-bert/bert-base-uncased"
ROBERTA = "hf://FacebookAI/roberta-base"
# Backbones up to this width, such as MiniLM, need a higher rate than base-sized ones.
_NARROW_WIDTH = 512
# Lets PosCE's vector grow fast enough at a transformer's learning rate.
_POSCE_GAIN = 20.0


class BackboneGraph(Graph):
    """What `BackboneArchitecture.build_graph` gets: call `encode`, and then `classify`.

    Args:
        num_classes: The number of labels.
        settings: The arguments of `BackboneArchitecture`.

    Attributes:
        backbone: The pretrained encoder, whose `hidden_dim` is the tokens' width.
    """

    def __init__(self, num_classes: int, settings: Settings) -> None:
        super().__init__(num_classes, settings["dropout"])
        self.backbone = settings["backbone"]
        self._settings = settings

    def encode(
        self,
        input_form: str = "sentence",
        *,
        share_sentences: bool = False,
        train_pooler: bool = False,
    ) -> Tensor:
        """Returns the backbone's output, of shape `(batch, steps, width)`.

        Args:
            input_form: "sentence" reads the text alone. "pair" appends the aspect, and
                "separate" appends it as a sequence that does not attend to the text.
            share_sentences: Whether a sentence's rows train in one batch and are encoded
                once, where the backbone sees no aspect.
            train_pooler: Whether the network uses the backbone's pooling layer.
        """
        settings = self._settings
        self.preprocessor = Preprocessor(
            settings["tokenizer"],
            input_form=input_form,
            max_length=settings["max_length"],
        )
        posce = None
        if settings["posce"]:
            posce = layers.PosCEEmbedding(
                settings["max_length"], gain=_POSCE_GAIN, name="posce"
            )
        encoder = layers.BackboneEncoder(
            self.backbone,
            posce=posce,
            separate_segments=input_form == "separate",
            training_dtype=settings["training_dtype"],
            lora_rank=settings["lora_rank"],
            frozen_blocks=settings["frozen_blocks"],
            share_sentences=share_sentences,
            name="encoder",
        )
        self._check_sizes()
        can_train = self.backbone.trainable
        train_embeddings = settings["train_embeddings"] and can_train
        self.backbone.token_embedding.trainable = train_embeddings
        pooler = families.pooler(self.backbone)
        if pooler is not None:
            pooler.trainable = train_pooler and can_train
        return encoder(self.inputs.select(encoder.feature_names))

    def _check_sizes(self) -> None:
        max_length = self.preprocessor.max_length
        if max_length > families.max_tokens(self.backbone):
            raise ValueError(
                f"`max_length` must be within the backbone's "
                f"{self.backbone.max_sequence_length}, got {max_length}."
            )
        vocabulary_size = len(self.preprocessor.tokenizer.vocabulary)
        table_size = self.backbone.token_embedding.input_dim
        if vocabulary_size > table_size:
            raise ValueError(
                f"`tokenizer` must fit the backbone's {table_size} tokens, got "
                f"{vocabulary_size}."
            )


class BackboneArchitecture(Architecture):
    """The base class of a named network on a pretrained encoder, ours or yours.

    A subclass sets `names` and writes `build_graph`, which gets a `BackboneGraph`. That
    method's keyword arguments are further settings. examples/own_architecture.py has one.

    Args:
        backbone: A KerasHub text encoder, which `fit` changes in place.
        tokenizer: The backbone's, from KerasHub or `preprocessing`.
        labels: The names of the classes, in order.
        dropout: The rate in the layers above the backbone.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        max_length: The most tokens read. A longer text is cut round the aspect.
        train_embeddings: Whether to fine-tune the token embedding too.
        training_dtype, lora_rank, frozen_blocks: As in `layers.BackboneEncoder`.
        finder: Whether to add a `layers.OpinionFinder`, which gives the model `analyze`.
        force_best_opinion: As in that layer.
        context: Whether the model reads the whole "text", or the aspect's "sentence". A
            finder reads a sentence at a time, so with one the default is "sentence".

    Attributes:
        default_backbone: What `create` loads, unless an entry of `names` or its caller
            gives a `backbone`.
    """

    default_backbone = BERT
    default_epochs = 4
    wide_learning_rate = 3e-5

    def __init__(
        self,
        backbone: keras.Model,
        tokenizer: Tokenizer | keras.Layer,
        labels: Sequence[str],
        *,
        dropout: float = 0.1,
        posce: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        lora_rank: int | None = None,
        frozen_blocks: int = 0,
        finder: bool = False,
        force_best_opinion: bool = False,
        context: str | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            tokenizer = from_keras_hub(tokenizer)
        settings = {
            "backbone": backbone,
            "tokenizer": tokenizer,
            "dropout": dropout,
            "posce": posce,
            "max_length": max_length,
            "train_embeddings": train_embeddings,
            "training_dtype": training_dtype,
            "lora_rank": lora_rank,
            "frozen_blocks": frozen_blocks,
            "finder": finder,
            "force_best_opinion": force_best_opinion,
            "context": context,
        }
        if not context:
            context = "sentence" if finder else "text"
        graph = BackboneGraph(len(labels), settings)
        super().__init__(graph, labels, settings, context=context, **kwargs)
        max_tokens = self.preprocessor.max_tokens
        if max_tokens > families.max_tokens(backbone):
            raise ValueError(
                f"A text and its categories' names may take {max_tokens} tokens, and the "
                f"backbone reads {backbone.max_sequence_length}. Lower `max_length`, or "
                "shorten the names."
            )

    def _span_finder(
        self, graph: Graph, settings: Settings, has_categories: bool
    ) -> keras.Layer | None:
        if settings["finder"]:
            return layers.OpinionFinder(
                force_best_opinion=settings["force_best_opinion"], name="finder"
            )
        if has_categories and settings.get("pooling") == "aspect":
            return layers.CategoryDetector(name="finder")
        return graph.span_finder

    @property
    def backbone(self) -> keras.Model:
        """The pretrained encoder."""
        return self.get_layer("encoder").backbone

    @property
    def base(self) -> Settings:
        """The `backbone` and `tokenizer`, as arguments for another model on them."""
        return {"backbone": self.backbone, "tokenizer": self.preprocessor.tokenizer}

    def on_base_of(self, other: "BackboneArchitecture") -> Self:
        """Returns a copy on the backbone of `other`, which gets this one's weights."""
        return self._rebuilt(other.base)

    def default_optimizer_settings(self) -> OptimizerSettings:
        """Returns the optimizer's settings for this backbone's width and adapters."""
        is_wide = self.backbone.hidden_dim > _NARROW_WIDTH
        if self.get_layer("encoder").lora_rank:
            rate = 4e-4 if is_wide else 1e-3
            # PosCE's gain is set for the rate of full fine-tuning.
            scales = {"posce": 0.1}
        else:
            rate = self.wide_learning_rate if is_wide else 1e-4
            # A finder starts from nothing, and would barely move at the backbone's rate.
            scales = {"tagger": 20.0, "finder": 10.0}
        # Without clipping, one large gradient can make a run collapse to one label.
        return OptimizerSettings(
            learning_rate=rate, epsilon=1e-6, rate_scales=scales, global_clipnorm=1.0
        )

    def _rebuilt(self, settings: Settings) -> Self:
        if "backbone" in settings:
            return super()._rebuilt(settings)
        # Its weights are about to be copied in, so drawing random ones would waste time.
        with blank_matrices():
            backbone = deserialize_backbone(serialize_backbone(self.backbone))
        return super()._rebuilt(settings | {"backbone": backbone})

    def _graph_config(self) -> Settings:
        config = super()._graph_config()
        config["backbone"] = serialize_backbone(config["backbone"])
        config["tokenizer"] = keras.saving.serialize_keras_object(config["tokenizer"])
        return config

    @classmethod
    def _deserialize_arguments(cls, config: Settings) -> Settings:
        # Either may be an object already, as in an ensemble whose members share it.
        if isinstance(config["backbone"], dict):
            config["backbone"] = deserialize_backbone(config["backbone"])
        if isinstance(config["tokenizer"], dict):
            tokenizer = keras.saving.deserialize_keras_object(config["tokenizer"])
            config["tokenizer"] = tokenizer
        return config
