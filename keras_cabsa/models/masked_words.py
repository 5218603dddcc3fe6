"""A backbone under its pretrained head for predicting masked words."""

import warnings
from pathlib import Path
from typing import Any

import huggingface_hub
import keras
import numpy as np
import safetensors.numpy

from keras_cabsa import layers
from keras_cabsa.preprocessing import FeatureInputs

HEAD_FILE = "prediction_head.safetensors"
# Each weight's names in checkpoints of BERT, old and new, and of RoBERTa.
_BERT = "cls.predictions.transform"
_STORED_NAMES = {
    "kernel": (f"{_BERT}.dense.weight", "lm_head.dense.weight"),
    "bias": (f"{_BERT}.dense.bias", "lm_head.dense.bias"),
    "gamma": (
        f"{_BERT}.LayerNorm.weight", f"{_BERT}.LayerNorm.gamma",
        "lm_head.layer_norm.weight",
    ),
    "beta": (
        f"{_BERT}.LayerNorm.bias", f"{_BERT}.LayerNorm.beta", "lm_head.layer_norm.bias"
    ),
    "output_bias": ("cls.predictions.bias", "lm_head.bias"),
}  # fmt: skip


def masked_word_model(backbone: keras.Model, preset: str) -> keras.Model:
    """Returns a model from features and `mask_positions` to the vocabulary's logits."""
    import keras_hub

    encoder, inputs = layers.BackboneEncoder(backbone, name="encoder"), FeatureInputs()
    if encoder.is_bert:
        backbone.pooled_dense.trainable = False
    tokens = encoder({name: inputs[name] for name in encoder.feature_names})
    inputs["mask_positions"] = keras.Input((None,), dtype="int32", name="mask_positions")
    head = keras_hub.layers.MaskedLMHead(
        token_embedding=backbone.token_embedding,
        intermediate_activation="gelu",
        layer_norm_epsilon=1e-12 if encoder.is_bert else 1e-5,
        name="head",
    )
    model = keras.Model(dict(inputs), head(tokens, inputs["mask_positions"]))
    stored = _stored_head(preset)
    if stored.keys() == _STORED_NAMES.keys():
        for name, weight in _head_weights(model).items():
            weight.assign(stored[name].T)
    else:
        warnings.warn(
            f"{preset} has no pretrained prediction head, so a new one is trained. That "
            "needs far more text, and may harm the backbone.",
            stacklevel=3,
        )
    return model


def save_head(model: keras.Model, folder: Path) -> None:
    tensors = {
        _STORED_NAMES[name][0]: keras.ops.convert_to_numpy(weight).T.copy()
        for name, weight in _head_weights(model).items()
    }
    safetensors.numpy.save_file(tensors, folder / HEAD_FILE)


def _head_weights(model: keras.Model) -> dict[str, Any]:
    weights = model.get_layer("head").weights
    return {weight.name: weight for weight in weights if weight.name in _STORED_NAMES}


def _stored_head(preset: str) -> dict[str, np.ndarray]:
    paths: list[Any] = sorted(Path(preset).glob("*.safetensors"))
    if preset.startswith("hf://"):
        repository = preset.removeprefix("hf://")
        paths = [huggingface_hub.hf_hub_download(repository, "model.safetensors")]
    stored = {}
    for path in paths:
        with safetensors.safe_open(path, "np") as file:
            for name, spellings in _STORED_NAMES.items():
                for key in set(spellings).intersection(file.keys()):
                    stored[name] = file.get_tensor(key)
    return stored
