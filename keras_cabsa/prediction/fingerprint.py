"""A hash of everything that can change a model's answers."""

import hashlib
import json

import keras
import numpy as np

from keras_cabsa._core.folders import source_hash


def fingerprint(model: keras.Model) -> bytes:
    """Covers its settings, tokenizer, weights and precision, and this package's code."""
    config = keras.saving.serialize_keras_object(model)["config"]
    runtime = keras.version(), keras.backend.backend(), model.predictor.precision()
    digest = hashlib.sha256(json.dumps([config, runtime], default=repr).encode())
    digest.update(source_hash())
    for weight in model.weights:
        digest.update(np.ascontiguousarray(keras.ops.convert_to_numpy(weight), "f").data)
    return digest.digest()
