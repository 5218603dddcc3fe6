from collections.abc import Sequence
from typing import Any

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.models.architectures.architecture import classifier_head
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordInputs,
    WordVectorArchitecture,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class MHA2Classifier(WordVectorArchitecture):
    """`mha-2`: the sound attends to the words, and the result to the sound.

    From Yoon, Byun, Dey and Jung (2019). Each word has the aspect's mean beside it.
    There are 39 MFCC features, not 120, and no prosody vector.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        max_seconds: How much of each sound is heard.
        hidden_dim: The width of each direction's state.
        frame_stride: Keeps one of this many 10 ms frames. The paper keeps all.
    """

    names = {"mha-2": {}}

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
        sound = layers.BidirectionalLSTM(hidden_dim, name="audio_lstm")(frames, audible)
        words = layers.BidirectionalLSTM(hidden_dim, name="text_lstm")(
            text.beside_aspect(), text.mask
        )
        last = layers.MaskedPooling("last", name="last_frame")(sound, mask=audible)
        first = layers.DotAttention(name="first_hop")(words, last, states_mask=text.mask)
        second = layers.DotAttention(name="second_hop")(sound, first, states_mask=audible)
        outputs = classifier_head([first, second], len(labels), dropout)
        settings = {
            "max_seconds": max_seconds,
            "frame_stride": frame_stride,
            "hidden_dim": hidden_dim,
        }
        super().__init__(text, outputs, labels, settings, **kwargs)
