"""Starts a new model from what a stored one has learned."""

from typing import Any

from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.loading import load
from keras_cabsa.src.models.storage.weights import weights_by_path


def load_start(name: str, base: Any) -> BackboneArchitecture:
    model = load(name, compile=False, backbone=base)
    if not isinstance(model, BackboneArchitecture):
        raise ValueError(f"`start` must be one model on a backbone, and {name} is not.")
    return model


def inherited(source: BackboneArchitecture) -> dict[str, Any]:
    """Returns the settings that give a new model the same adapters."""
    encoder = source.get_layer("encoder")
    return {"lora_rank": encoder.lora_rank, "frozen_blocks": encoder.frozen_blocks}


def take_weights(model: BackboneArchitecture, source: BackboneArchitecture) -> None:
    """Copies each weight that has a place in `model`. Adapters must all have one."""
    targets = weights_by_path(model)
    adapters = {
        id(x) for each in source.get_layer("encoder").adapters for x in each.weights
    }
    if model.labels != source.labels:
        last = {id(weight) for weight in model.get_layer("classifier").weights}
        targets = {key: x for key, x in targets.items() if id(x) not in last}
    for key, weight in weights_by_path(source).items():
        if key in targets and targets[key].shape == weight.shape:
            if targets[key] is not weight:
                targets[key].assign(weight)
        elif id(weight) in adapters:
            raise ValueError(
                f"The adapters of {source.name} would be lost. Leave `lora_rank` as it "
                "is, and do not raise `frozen_blocks`."
            )
    model.training_data = source.training_data
