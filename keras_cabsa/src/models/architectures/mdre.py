import math

import keras
from keras import ops

from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class MDREClassifier(WordVectorArchitecture):
    """`mdre`: one GRU reads the sound, and another reads the words.

    From Yoon, Byun and Jung (2018). Each word has the aspect's mean beside it. There
    is no prosody vector, the word vectors are frozen, and the loss is a softmax's.
    """

    names = {"mdre": {}}

    def build_graph(
        self,
        graph: WordVectorGraph,
        *,
        max_seconds: float = 7.5,
        frame_stride: int = 3,
        hidden_dim: int = 200,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            max_seconds: How much of each sound is read.
            frame_stride: Keeps one of this many 10 ms frames. The paper keeps all.
            hidden_dim: The width of each GRU.
        """

        def encode(name: str, steps: Tensor, mask: Tensor) -> Tensor:
            dense = keras.layers.Dense(math.ceil(hidden_dim / 2), name=f"{name}_dense")
            gru = keras.layers.GRU(hidden_dim, name=f"{name}_gru")
            return dense(gru(steps, mask=mask))

        words = graph.embed()
        frames, frame_mask = graph.speech(max_seconds, frame_stride)
        words = graph.beside_aspect(words)
        word_mask = ops.cast(graph.padding_mask, "bool")
        audio = encode("audio", frames, frame_mask)
        text = encode("text", words, word_mask)
        graph.classify([audio, text])
