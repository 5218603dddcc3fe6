"""A sentence encoder in Keras, and its conversion to int8."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.backbones.checkpoints import load_base
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.data.preprocessing.features import Encoded
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.masked_pooling import MaskedPooling
from keras_cabsa.src.models.prediction.budget import Job, TokenBudget
from keras_cabsa.src.models.prediction.predictor import in_row_order
from keras_cabsa.src.reviews.phrase_vectors import Encoder
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.folders import TOPIC_ENCODERS

# From the names in a checkpoint of sentence-transformers to those of `MaskedPooling`.
_POOLINGS = {
    "mean_tokens": "mean",
    "mean": "mean",
    "cls_token": "first",
    "cls": "first",
    "max_tokens": "max",
    "max": "max",
    "lasttoken": "last",
}
_MAX_TOKENS = 32


class PhraseEncoder(Encoder):
    """Pools a backbone's tokens as its files say, or else by the mean."""

    def __init__(self, name: AnyPath) -> None:
        revision, sha256 = TOPIC_ENCODERS.get(str(name), (None, None))
        with checkpoints.opened(name, revision) as checkpoint:
            self._pool = MaskedPooling(_pooling(checkpoint.source))
            tokenizer = checkpoint.tokenizer()
            backbone = checkpoint.backbone()
            if sha256:
                load_base(checkpoint, backbone, sha256)
        self._encoder = BackboneEncoder(backbone)
        self._encoder.build({"token_ids": (None, None)})
        self.weights = self._encoder.weights
        self.preprocessor = Preprocessor(tokenizer, max_length=_MAX_TOKENS)
        self._run = backends.compile_function(self.pooled, self.weights)

    def pooled(self, features: Mapping[str, Tensor]) -> Tensor:
        """Returns one unit vector for each row of a batch."""
        vectors = self._pool(self._encoder(features), mask=features["padding_mask"])
        return keras.ops.normalize(vectors)

    def embed(self, encoded: Encoded) -> np.ndarray:
        job = Job(encoded.lengths)
        batches = TokenBudget().run(job, lambda plan: self._run(plan.features(encoded)))
        return in_row_order(batches)


def _pooling(source: Source) -> str:
    """Returns the pooling that a checkpoint's files ask for."""
    modules: Any = source.json("modules.json")
    if any(module["type"].endswith(".Dense") for module in modules):
        raise ValueError("it has a dense layer after its pooling, which is not supported")
    config = source.json("1_Pooling/config.json")
    prefix = "pooling_mode_"
    modes = [
        key.removeprefix(prefix)
        for key, is_on in config.items()
        if key.startswith(prefix) and is_on
    ]
    modes = modes or [config.get("pooling_mode", "mean")]
    if len(modes) > 1 or str(modes[0]) not in _POOLINGS:
        raise ValueError(f"it pools by {modes}, which is not supported")
    return _POOLINGS[modes[0]]


def convert(folder: Path, name: str) -> dict[str, Any]:
    """Writes the graph that `Int8Encoder` runs, and returns its description."""
    from keras_cabsa.src.serving.int8 import converting  # It imports TensorFlow.

    with converting.loading():
        encoder = PhraseEncoder(name)
    converting.write_graph(
        folder / "embed.onnx",
        lambda features: {"vectors": encoder.pooled(features)},
        converting.FEATURE_SPECS,
        encoder.weights,
        converting.sample_features(encoder.preprocessor),
    )
    return {"preprocessor": converting.preprocessor_config(encoder.preprocessor)}
