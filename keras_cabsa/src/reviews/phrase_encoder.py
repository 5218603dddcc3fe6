"""Turns phrases into unit vectors with a sentence encoder."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.backbones import checkpoints
from keras_cabsa.src.backbones.checkpoints import load_base
from keras_cabsa.src.backbones.sources import Source
from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.masked_pooling import MaskedPooling
from keras_cabsa.src.models.prediction.budget import Job, TokenBudget
from keras_cabsa.src.models.prediction.predictor import in_row_order
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.folders import TOPIC_ENCODERS

_POOLINGS = {"mean_tokens": "mean", "mean": "mean", "cls_token": "first", "cls": "first"}
_POOLINGS |= {"max_tokens": "max", "max": "max", "lasttoken": "last"}
_MAX_TOKENS = 32


class PhraseEncoder:
    """Pools a backbone's tokens as its files say, or else by the mean."""

    def __init__(self, name: Any) -> None:
        revision, sha256 = TOPIC_ENCODERS.get(name, (None, None))
        with checkpoints.opened(name, revision) as checkpoint:
            pool = MaskedPooling(_pooling(checkpoint.source))
            tokenizer, backbone = checkpoint.tokenizer(), checkpoint.backbone()
            if sha256:
                load_base(checkpoint, backbone, sha256)
        self._encoder, self._pool = BackboneEncoder(backbone), pool
        self._encoder.build({"token_ids": (None, None)})
        self.weights = self._encoder.weights
        self.preprocessor = Preprocessor(tokenizer, max_length=_MAX_TOKENS)
        self._run = backends.compile_function(self.pooled, self.weights)

    def pooled(self, features: Any) -> Any:
        vectors = self._pool(self._encoder(features), mask=features["padding_mask"])
        return keras.ops.normalize(vectors)

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        encoded = self.preprocessor.encode(
            AspectDataset(Example(x, 0, 0) for x in phrases)
        )
        if not len(encoded):
            return np.array([])
        job = Job(encoded.lengths)
        batches = TokenBudget().run(job, lambda plan: self._run(plan.features(encoded)))
        return in_row_order(batches)


def _pooling(source: Source) -> str:
    modules: Any = source.json("modules.json")
    if any(module["type"].endswith(".Dense") for module in modules):
        raise ValueError("it has a dense layer after its pooling, which is not supported")
    config = source.json("1_Pooling/config.json")
    prefix = "pooling_mode_"
    modes = [
        k.removeprefix(prefix) for k, x in config.items() if k.startswith(prefix) and x
    ]
    modes = modes or [config.get("pooling_mode", "mean")]
    if len(modes) > 1 or str(modes[0]) not in _POOLINGS:
        raise ValueError(f"it pools by {modes}, which is not supported")
    return _POOLINGS[modes[0]]
