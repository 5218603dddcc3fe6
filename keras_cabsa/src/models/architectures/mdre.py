from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.models.architectures.architecture import classifier_head
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordInputs,
    WordVectorArchitecture,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class MDREClassifier(WordVectorArchitecture):
    """`mdre`: one GRU hears the sound, and another reads the words.

    From Yoon, Byun and Jung (2018). Each word has the aspect's mean beside it. There
    is no prosody vector, the word vectors are frozen, and the loss is a softmax's.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        max_seconds: How much of each sound is heard.
        hidden_dim: The width of each GRU.
        frame_stride: Keeps one of this many 10 ms frames. The paper keeps all.
    """

    names = {"mdre": {}}

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        max_seconds: float = 7.5,
        frame_stride: int = 3,
        hidden_dim: int = 200,
        dropout: float = 0.5,
        posce: bool = False,
        max_length: int = 128,
        **kwargs: Any,
    ) -> None:
        text = WordInputs(
            vectors,
            dropout=dropout,
            posce=posce,
            max_length=max_length,
            max_seconds=max_seconds,
        )
        frames, audible = text.speech(frame_stride)
        branches = {
            "audio": (frames, audible),
            "text": (text.beside_aspect(), ops.cast(text.mask, "bool")),
        }
        encodings = [
            keras.layers.Dense(-(-hidden_dim // 2), name=f"{name}_dense")(
                keras.layers.GRU(hidden_dim, name=f"{name}_gru")(steps, mask=mask)
            )
            for name, (steps, mask) in branches.items()
        ]
        outputs = classifier_head(encodings, len(labels), dropout)
        settings = {
            "max_seconds": max_seconds,
            "frame_stride": frame_stride,
            "hidden_dim": hidden_dim,
        }
        super().__init__(text, outputs, labels, settings, **kwargs)
