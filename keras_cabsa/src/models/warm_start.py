"""Starts a new model from what a stored one has learned."""

from typing import Any

from keras_cabsa.src.data.text.language import ENGLISH_START
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.loading import load
from keras_cabsa.src.models.storage.weights import copy_weights
from keras_cabsa.src.utils.atomic import AnyPath


def load_start(name: str, base: AnyPath | None) -> BackboneArchitecture:
    """Opens the stored model to start from. `base` says where a preset's base is."""
    model = load(name, compile=False, backbone=base)
    if not isinstance(model, BackboneArchitecture):
        raise ValueError(f"`start` must be one model on a backbone, and {name} is not.")
    return model


def adapter_settings(source: BackboneArchitecture) -> dict[str, Any]:
    """Returns the settings that give a new model the same adapters."""
    encoder = source.get_layer("encoder")
    return {"lora_rank": encoder.lora_rank, "frozen_blocks": encoder.frozen_blocks}


def take_weights(model: BackboneArchitecture, source: BackboneArchitecture) -> None:
    """Copies each weight that has a place in `model`. Adapters must all have one."""
    model.provenance = source.provenance.of_child(source)
    skip = []
    if model.labels != source.labels:
        skip = model.get_layer("classifier").weights
    left_over = {id(weight) for weight in copy_weights(source, model, skip=skip)}
    for adapter in source.get_layer("encoder").adapters:
        if any(id(weight) in left_over for weight in adapter.weights):
            raise ValueError(
                f"The adapters of {source.name} would be lost. Leave `lora_rank` as it "
                "is, and do not raise `frozen_blocks`."
            )
    model.training_data = source.training_data
    if source.reads_english_only:
        model.training_data = (*source.training_data, ENGLISH_START)
