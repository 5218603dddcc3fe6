"""Remembers a backbone's checkpoint, and stores that along with KerasHub's config."""

import dataclasses
import functools
from typing import Any

import keras

from keras_cabsa.src.backbones import families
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
        """Gives a backbone this origin and its arithmetic, and returns the backbone."""
        backbone.origin = self
        if self.activation:
            for block in families.blocks(backbone):
                dense = block_parts(block)["feedforward_intermediate_dense"]
                dense.activation = ACTIVATIONS[self.activation]
        if self.epsilon:
            for norm in sublayers(backbone, keras.layers.LayerNormalization):
                norm.epsilon = self.epsilon
        return backbone


def origin_of(backbone: keras.Model) -> Origin | None:
    """Returns a backbone's origin, or None if it was not loaded by name."""
    return getattr(backbone, "origin", None)


def serialize_backbone(backbone: keras.Model) -> dict[str, Any]:
    """Returns a backbone's config, with its origin."""
    config = keras.saving.serialize_keras_object(backbone)
    # Which layers are quantized is stored by the model, which also has others. So the
    # policy is that of a layer that is never quantized.
    dropout = sublayers(backbone, keras.layers.Dropout)[0]
    policy = keras.DTypePolicy(dropout.dtype_policy.name)
    config["config"]["dtype"] = keras.dtype_policies.serialize(policy)
    origin = origin_of(backbone)
    if origin:
        config["origin"] = dataclasses.asdict(origin)
    return config


def deserialize_backbone(config: dict[str, Any]) -> keras.Model:
    """Builds the backbone that `serialize_backbone` described, without its weights."""
    config = dict(config)
    origin = config.pop("origin", None)
    backbone = keras.saving.deserialize_keras_object(config)
    return Origin(**origin).apply_to(backbone) if origin else backbone
