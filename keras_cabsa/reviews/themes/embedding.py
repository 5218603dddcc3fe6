"""Turns phrases into unit vectors with a sentence encoder."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from sklearn.preprocessing import normalize

from keras_cabsa import layers
from keras_cabsa._core import backends
from keras_cabsa.backbones import checkpoints
from keras_cabsa.backbones.sources import Source
from keras_cabsa.datasets.dataset import AspectDataset, Example
from keras_cabsa.prediction.budget import TokenBudget
from keras_cabsa.preprocessing import Preprocessor
from keras_cabsa.storage.bases import load_base

ENGLISH = "hf://sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The commit and the hash that the thresholds for topics were tuned on.
_PINNED = {
    ENGLISH: (
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "2b82055912d2fa2f1f6d67d7e7d2c5046e1fea13f2c053e6339f4edb8315835a",
    ),
    MULTILINGUAL: (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "1a40feeede49b3bace51e37301adc626b761f89e2b6ccb65bc92386fa81927ce",
    ),
}
_POOLINGS = {"mean_tokens": "mean", "mean": "mean", "cls_token": "first", "cls": "first"}
_POOLINGS |= {"max_tokens": "max", "max": "max", "lasttoken": "last"}
_MAX_TOKENS = 32


class PhraseEncoder:
    """Pools a backbone's tokens as its files say, or else by the mean."""

    def __init__(self, name: Any) -> None:
        revision, sha256 = _PINNED.get(name, (None, None))
        with checkpoints.opened(name, revision) as checkpoint:
            pool = layers.MaskedPooling(_pooling(checkpoint.source))
            tokenizer, backbone = checkpoint.tokenizer(), checkpoint.backbone()
            if sha256:
                load_base(checkpoint, backbone, sha256)
        encoder = layers.BackboneEncoder(backbone)
        encoder.build({"token_ids": (None, None)})
        self._reader = Preprocessor(tokenizer, max_length=_MAX_TOKENS)
        self._run = backends.compile_function(
            lambda x: pool(encoder(x), mask=x["padding_mask"]), encoder.weights
        )

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        encoded = self._reader.encode(AspectDataset(Example(x, 0, 0) for x in phrases))
        vectors: list[Any] = [None] * len(phrases)
        for rows, batch in TokenBudget().run(
            encoded.lengths, lambda rows, width: self._run(encoded.pad(rows, width))
        ):
            for row, vector in zip(rows, keras.ops.convert_to_numpy(batch), strict=False):
                vectors[row] = vector
        return normalize(np.array(vectors))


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
