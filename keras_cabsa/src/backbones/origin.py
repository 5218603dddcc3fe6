"""What a backbone's checkpoint said that KerasHub's config has no place for."""

import dataclasses
import functools
from typing import Any

import keras

from keras_cabsa.src.backbones.block import block_parts
from keras_cabsa.src.utils.graphs import sublayers

_TANH_GELU = functools.partial(keras.activations.gelu, approximate=True)
# By their names in `transformers`.
ACTIVATIONS = {
    "gelu": keras.activations.gelu,
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": keras.activations.relu,
    "silu": keras.activations.silu,
}


@dataclasses.dataclass(frozen=True)
class Origin:
    """A checkpoint's name, its commit, and any arithmetic that is not KerasHub's."""

    name: str
    activation: str | None = None
    epsilon: float | None = None
    revision: str | None = None

    def apply_to(self, backbone: keras.Model) -> keras.Model:
        backbone.origin = self
        if self.activation:
            for block in backbone.transformer_layers:
                dense = block_parts(block)["feedforward_intermediate_dense"]
                dense.activation = ACTIVATIONS[self.activation]
        if self.epsilon:
            for norm in sublayers(backbone, keras.layers.LayerNormalization):
                norm.epsilon = self.epsilon
        return backbone


def origin_of(backbone: keras.Model) -> Origin | None:
    return getattr(backbone, "origin", None)


def serialize_backbone(backbone: keras.Model) -> dict[str, Any]:
    config = keras.saving.serialize_keras_object(backbone)
    origin = origin_of(backbone)
    # Which layers are quantized is stored by the model, which also has others.
    policy = keras.DTypePolicy(backbone.embeddings_layer_norm.dtype_policy.name)
    config["config"]["dtype"] = keras.dtype_policies.serialize(policy)
    return config | ({"origin": dataclasses.asdict(origin)} if origin else {})


def deserialize_backbone(config: dict[str, Any]) -> keras.Model:
    config = dict(config)
    origin = config.pop("origin", None)
    backbone = keras.saving.deserialize_keras_object(config)
    return Origin(**origin).apply_to(backbone) if origin else backbone
