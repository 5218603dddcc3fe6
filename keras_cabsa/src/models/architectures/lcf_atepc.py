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
from keras_cabsa.src.utils.registration import serializable


@serializable
class LCFClassifier(BackboneArchitecture):
    """`lcf-atepc`: finds aspects, and classifies each with a focus on the words near it.

    From Yang, Zeng, Yang, Song and Xu (2019), with one shared backbone. It encodes a
    sentence apart for each head, so that the classifier can read the aspect as a pair
    while the tagger never sees it.
    Distance counts words from the aspect's nearer end, and all of a
    word's pieces take part in polarity. Tags are decoded as the best valid sequence.

    Args:
        backbone, tokenizer, labels, dropout, posce, max_length: As in
            `TransformerClassifier`.
        train_embeddings, training_dtype, lora_rank, frozen_blocks: The same.
        focus, threshold: As in `layers.LCFHeads`.
        pooling: The same. The published "first" hardly tells aspects apart.
        tagging_weight: The factor on the tagger's loss, 1 in the paper. More finds
            aspects better and labels them worse.
        tagger_in_heads: Whether the tagger's weights are stored with those of the heads.
    """

    names = {"lcf-atepc": {}}
    wide_learning_rate = 5e-5

    def __init__(
        self,
        backbone: keras.Model,
        tokenizer: Any,
        labels: Sequence[str],
        *,
        focus: str = "cdw",
        threshold: int = 5,
        pooling: str = "aspect",
        tagging_weight: float = 2.0,
        dropout: float = 0.1,
        posce: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        lora_rank: int | None = None,
        frozen_blocks: int = 0,
        tagger_in_heads: bool = False,
        **kwargs: Any,
    ) -> None:
        text = BackboneInputs(
            backbone,
            Preprocessor(tokenizer, input_form="pair", max_length=max_length),
            posce=posce,
            train_embeddings=train_embeddings,
            training_dtype=training_dtype,
            lora_rank=lora_rank,
            frozen_blocks=frozen_blocks,
        )
        heads = layers.LCFHeads(
            backbone.num_heads,
            focus=focus,
            threshold=threshold,
            pooling=pooling,
            has_tagger=tagger_in_heads,
            name="heads",
        )
        names = ("padding_mask", "aspect_mask", "word_ids")
        features = heads(text.tokens, text.inputs.select(names))
        outputs = classifier_head(features, len(labels), dropout)
        tagger = layers.AspectTagger(loss_weight=tagging_weight, name="finder")
        if tagger_in_heads:
            tagger.dense = heads.tagger
        settings = {
            "focus": focus,
            "threshold": threshold,
            "pooling": pooling,
            "tagging_weight": tagging_weight,
            "dropout": dropout,
            "tagger_in_heads": tagger_in_heads,
        }
        super().__init__(text, outputs, labels, settings, span_finder=tagger, **kwargs)
