from collections.abc import Mapping, Sequence
from typing import Any

import keras

from keras_cabsa import layers, training
from keras_cabsa.backends import Tensor
from keras_cabsa.layers.functions import serializable
from keras_cabsa.models.architecture import classifier_head
from keras_cabsa.models.backbone_models import BackboneInputs
from keras_cabsa.models.extractor import AspectExtractor
from keras_cabsa.preprocessing import Preprocessor


@serializable
class LCFClassifier(AspectExtractor):
    """`lcf-atepc`: finds aspects, and classifies each with a focus on the words near it.

    From Yang, Zeng, Yang, Song and Xu (2019), with one shared backbone. Each step runs
    it twice, so that the classifier can read the aspect as a pair while the tagger
    never sees it. Distance counts words from the aspect's nearer end, and all of a
    word's pieces take part in polarity. Tags are decoded as the best valid sequence.

    Args:
        focus, threshold: As in `layers.LCFHeads`.
        tagging_weight: The factor on the tagger's loss, 1 in the paper. That loss is a
            mean over mostly easy words, and at 1 the classifier's drowns it.
    """

    def __init__(
        self,
        backbone: keras.Model,
        tokenizer: Any,
        labels: Sequence[str],
        *,
        focus: str = "cdw",
        threshold: int = 5,
        tagging_weight: float = 10.0,
        dropout: float = 0.1,
        posce: bool = False,
        max_length: int = 128,
        train_embeddings: bool = False,
        training_dtype: str = "auto",
        **kwargs: Any,
    ) -> None:
        text = BackboneInputs(
            backbone, Preprocessor(tokenizer, input_form="pair", max_length=max_length),
            posce=posce, train_embeddings=train_embeddings, training_dtype=training_dtype,
        )  # fmt: skip
        heads = layers.LCFHeads(
            backbone.num_heads, focus=focus, threshold=threshold, name="heads"
        )
        names = ("padding_mask", "aspect_mask", "word_ids")
        features = heads(text.tokens, {name: text.inputs[name] for name in names})
        outputs = classifier_head(features, len(labels), dropout)
        super().__init__(
            text.inputs, outputs, preprocessor=text.preprocessor, labels=labels, **kwargs
        )
        self.remember(locals())

    def default_optimizer(self, learning_rate: float | None = None) -> Any:
        suited = 5e-5 if self.backbone.hidden_dim > 512 else 1e-4
        # The tagger starts from nothing, and would barely move at the backbone's rate.
        return training.ScheduledAdam(
            learning_rate or suited, epsilon=1e-6, rate_scales={"tagger": 20.0}
        )

    def tag_logits(self, features: Mapping[str, Tensor], training: bool) -> Tensor:
        encoder = self.get_layer("encoder")
        inputs = {name: features[name] for name in encoder.feature_names}
        return self.get_layer("heads").tagger(encoder(inputs, training=training))
