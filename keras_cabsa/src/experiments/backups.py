"""Stores what a run has learned, without its frozen backbone or its optimizer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.utils.atomic import replacing

Arrays = Mapping[str, np.ndarray]


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes an .npz file whole or not at all, and makes its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def learned_state(model: AspectClassifier) -> dict[str, np.ndarray]:
    """Returns a copy of all that training can change in `model`."""
    weights = _changing_weights(model)
    state = {name: np.array(weight.numpy()) for name, weight in weights.items()}
    state["notes"] = np.array(model.training_data)
    return state


def restore_state(model: AspectClassifier, state: Arrays) -> None:
    """Gives `model` the `learned_state` of one that was built in the same way."""
    for name, weight in _changing_weights(model).items():
        weight.assign(state[name])
    model.training_data = state["notes"].tolist()


def _changing_weights(model: AspectClassifier) -> dict[str, keras.Variable]:
    frozen = {
        id(weight)
        for encoder in model.predictor.encoders
        for weight in encoder.backbone.non_trainable_weights
    }
    weights = [weight for weight in model.weights if id(weight) not in frozen]
    return {str(index): weight for index, weight in enumerate(weights)}
