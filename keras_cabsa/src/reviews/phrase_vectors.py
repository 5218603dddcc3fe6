"""Turns phrases into unit vectors in int8, with no need of Keras."""

from collections.abc import Callable, Sequence

import numpy as np

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example
from keras_cabsa.src.data.preprocessing.features import Encoded
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.serving.int8.graphs import Graphs
from keras_cabsa.src.serving.int8.model import map_batches

# A function from phrases to their unit vectors.
Embed = Callable[[Sequence[str]], np.ndarray]


class Encoder:
    """Embeds phrases. Each runtime's subclass gives `preprocessor` and `embed`."""

    preprocessor: Preprocessor

    def embed(self, encoded: Encoded) -> np.ndarray:
        """Returns the vectors of one row or more, in order."""
        raise NotImplementedError

    def __call__(self, phrases: Sequence[str]) -> np.ndarray:
        rows = AspectDataset(Example(phrase, 0, 0) for phrase in phrases)
        return self.embed(self.preprocessor.encode(rows)) if rows else np.array([])


class Int8Encoder(Encoder):
    """One of the pinned `TOPIC_ENCODERS`, on ONNX Runtime."""

    def __init__(self, name: str) -> None:
        self._graphs = Graphs(f"{__package__}.phrase_encoder", name)
        self.fingerprint = self._graphs.key
        self.preprocessor = self._graphs.preprocessor

    def embed(self, encoded: Encoded) -> np.ndarray:
        def run(rows: np.ndarray) -> np.ndarray:
            return self._graphs.run("embed", encoded.pad(rows))["vectors"]

        rows, vectors = zip(*map_batches(encoded.lengths, run), strict=True)
        return np.concatenate(vectors)[np.argsort(np.concatenate(rows))]
