"""Quantizes a model's layers, and makes a stored model's layers match its weights."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

import keras

from keras_cabsa.src.backbones.block import check_quantization
from keras_cabsa.src.utils.graphs import sublayers


def quantize(
    model: keras.Model, keras_quantize: Callable[..., None], config: Any, filters: Any
) -> None:
    """Checks the request, calls Keras's `quantize`, and resets the optimizer."""
    check_quantization([config.mode])
    if filters is None and quantized_paths(model):
        raise ValueError(f"{model.name} is quantized already.")
    if config.get_config() != type(config)().get_config():
        raise ValueError(
            "A `config` with its own quantizers would not be stored. Pass a mode."
        )
    with warnings.catch_warnings():  # Keras names each layer that stays as it is.
        warnings.filterwarnings("ignore", ".*does not have a `quantize` method")
        keras_quantize(config.mode, filters=filters)
    if model.compiled:  # The optimizer holds state for weights that are gone.
        compiled = model.get_compile_config()
        compiled["optimizer"]["is_built"] = False
        model.compile_from_config(compiled)


def quantized_paths(model: keras.Model) -> list[str]:
    """Returns the paths of the quantized layers, for the model's config."""
    return sorted({layer.path for layer in sublayers(model) if layer.quantization_mode})


def restore(model: keras.Model, paths: Collection[str]) -> None:
    """Quantizes the layers at `paths` in a new model, so that its stored weights fit."""
    waiting = {
        layer
        for layer in sublayers(model)
        if layer.path in paths and not layer.quantization_mode
    }
    if waiting:
        model.quantize("int8", filters=lambda layer: layer in waiting)
