"""A hash of everything that can change a model's answers."""

import hashlib
import json
from pathlib import Path

import keras
import numpy as np


def fingerprint(model: keras.Model) -> bytes:
    """Covers its settings, tokenizer, weights and precision, and this package's code."""
    config = keras.saving.serialize_keras_object(model)["config"]
    runtime = keras.version(), keras.backend.backend(), model.predictor.precision()
    digest = hashlib.sha256(json.dumps([config, runtime], default=repr).encode())
    for path in sorted(Path(__file__).parents[1].glob("*/*.py")):
        digest.update(path.read_bytes())
    for weight in model.weights:
        digest.update(np.ascontiguousarray(keras.ops.convert_to_numpy(weight), "f").data)
    return digest.digest()
