"""The base of the built-in models, which are stored as their arguments."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.backends import Tensor
from keras_cabsa.datasets.vectors import WordVectors
from keras_cabsa.models import storage
from keras_cabsa.models.aspect_classifier import AspectClassifier


class Architecture(AspectClassifier):
    """An `AspectClassifier` that builds its own graph from keyword settings."""

    def remember(self, values: Mapping[str, Any]) -> None:
        """Keeps the constructor's arguments, picked from its `locals()`."""
        frame = values["__class__"].__init__
        names = inspect.signature(frame).parameters.keys() - {"self", "kwargs"}
        arguments = {name: values[name] for name in sorted(names)}
        arguments["labels"] = list(self.labels)
        if "vectors" in arguments:
            vectors = arguments["vectors"]  # The matrix is among the weights.
            width = np.shape(vectors.matrix)[1]
            arguments["vectors"] = {"words": list(vectors.words), "width": width}
        if "tokenizer" in arguments:
            arguments["tokenizer"] = self.preprocessor.tokenizer
        self._state.arguments = arguments

    def get_config(self) -> dict[str, Any]:
        config = dict(self._state.arguments)
        for name in config.keys() & {"backbone", "tokenizer"}:
            config[name] = keras.saving.serialize_keras_object(config[name])
        return config | {
            "format_version": storage.FORMAT_VERSION,
            "name": self.name,
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Architecture":
        config = storage.without_version(config)
        with dtype_policy(config.pop("dtype")):
            for name in config.keys() & {"backbone", "tokenizer"}:
                config[name] = keras.saving.deserialize_keras_object(config[name])
            if "vectors" in config:
                words, width = config["vectors"]["words"], config["vectors"]["width"]
                config["vectors"] = WordVectors(words, np.zeros((len(words), width), "f"))
            return storage.uncompiled(cls(**config))


@contextlib.contextmanager
def dtype_policy(name: str | None) -> Iterator[None]:
    """Makes `name` the policy of the layers created inside."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def classifier_head(features: Any, num_classes: int, dropout: float) -> Tensor:
    """Returns probabilities from a tensor, or from several side by side."""
    if isinstance(features, tuple | list):
        features = keras.layers.Concatenate(name="features")(list(features))
    features = keras.layers.Dropout(dropout, name="head_dropout")(features)
    return keras.layers.Dense(num_classes, "softmax", dtype="float32", name="classifier")(
        features
    )
