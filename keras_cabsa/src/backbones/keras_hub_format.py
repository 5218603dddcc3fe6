"""A checkpoint that is a KerasHub preset."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy

from keras_cabsa.src.backbones.families import FAMILIES, family_of_class
from keras_cabsa.src.backbones.origin import Origin
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.backbones.transformers_format import head_names
from keras_cabsa.src.data.preprocessing.keras_hub_tokenizers import from_keras_hub
from keras_cabsa.src.data.preprocessing.tokenizers import Tokenizer

# A preset has no masked-word head, so `adapt_backbone` leaves one beside it.
HEAD_FILE = "prediction_head.safetensors"
_HEAD_NAMES = head_names(FAMILIES["bert"])


class KerasHubCheckpoint:
    """Reads a KerasHub preset, through the methods that `TransformersCheckpoint` has."""

    def __init__(self, source: Source, config: Mapping[str, Any]) -> None:
        import keras_hub

        self.source = source
        self._hub = keras_hub
        # The family is checked before the weights are fetched. A preset on Kaggle has no
        # config that we can read, but its tokenizer is small and names the class too.
        class_name = config.get("class_name") or self._tokenizer().backbone_cls.__name__
        family_of_class(class_name)

    def _tokenizer(self) -> keras.Layer:
        return self._hub.tokenizers.Tokenizer.from_preset(self.source.name)

    def tokenizer(self) -> Tokenizer:
        """Returns our tokenizer, with the preset's vocabulary."""
        return from_keras_hub(self._tokenizer())

    def backbone(self) -> keras.Model:
        """Returns the backbone with its pretrained weights."""
        backbone = self._hub.models.Backbone.from_preset(self.source.name)
        return Origin(self.source.name).apply_to(backbone)

    def arrays(self, backbone: keras.Model) -> Iterator[np.ndarray]:
        """Yields the stored value of each of `backbone.weights`."""
        arrays = self.backbone().get_weights()
        if [x.shape for x in arrays] != [tuple(x.shape) for x in backbone.weights]:
            raise ValueError("its weights have other shapes")
        return iter(arrays)

    def masked_word_head(self) -> dict[str, np.ndarray]:
        """Returns the weights of the head that `write_like` left, if it did."""
        path = self.source.file(HEAD_FILE)
        stored = safetensors.numpy.load_file(path) if path else {}
        return {name: stored[key].T for name, key in _HEAD_NAMES.items() if key in stored}

    def write_like(
        self, backbone: keras.Model, head: Mapping[str, np.ndarray], folder: Path
    ) -> None:
        """Writes a preset with this one's tokenizer, and new weights."""
        backbone.save_to_preset(str(folder))
        self._tokenizer().save_to_preset(str(folder))
        tensors = {_HEAD_NAMES[name]: x.T.copy() for name, x in head.items()}
        safetensors.numpy.save_file(tensors, folder / HEAD_FILE)
