from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.layers.functions import unit_length
from keras_cabsa.src.models.architectures.architecture import classifier_head
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordInputs,
    WordVectorArchitecture,
)
from keras_cabsa.src.models.training.loss import label_rows
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.distribution import replica_share
from keras_cabsa.src.utils.registration import serializable


@serializable
class MCNNLSTMClassifier(WordVectorArchitecture):
    """`mcnn-lstm`: convolutions of four widths on the words, two LSTMs on the sound.

    From Cho et al. (2018), as one network: a dense layer joins the branches where
    the paper has an SVM. Each word has the aspect's mean beside it, and the sound
    has MFCC features only. We had no implementation to check the sizes against.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        max_seconds: How much of each sound is heard.
        filters: How many there are of each width.
        hidden_dim: The width of each LSTM.
        verification: The weight of a training loss that draws together the text
            encodings of rows with one label.
        frame_stride: Keeps one of this many 10 ms frames.
    """

    names = {"mcnn-lstm": {}}

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        max_seconds: float = 7.5,
        frame_stride: int = 3,
        filters: int = 100,
        verification: float = 0.1,
        hidden_dim: int = 256,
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
        for name in ("first_lstm", "second_lstm"):
            lstm = layers.SequenceLSTM(hidden_dim, return_sequences=True, name=name)
            frames = lstm(frames, mask=audible)
        sound = layers.MaskedPooling(name="audio_mean")(frames, mask=audible)
        sound = keras.layers.Dense(hidden_dim, "relu", name="audio_dense")(sound)
        words = text.beside_aspect()
        convolutions = [
            layers.PooledConvolution(filters, size, pooling="mean", name=f"width_{size}")
            for size in (1, 4, 7, 11)
        ]
        join = keras.layers.Concatenate(name="text_encoding")
        encoding = join([each(words, text.mask) for each in convolutions])
        outputs = classifier_head([encoding, sound], len(labels), dropout)
        settings = {
            "max_seconds": max_seconds,
            "frame_stride": frame_stride,
            "filters": filters,
            "verification": verification,
            "hidden_dim": hidden_dim,
        }
        super().__init__(text, outputs, labels, settings, **kwargs)
        # Only its method is kept, so that Keras does not store these layers twice.
        self._encode_text = keras.Model(self.input, encoding).__call__

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        if training and (weight := self.settings["verification"]):
            encodings = self._encode_text(x, training=True)
            extra = verification_loss(encodings, label_rows(y, y_pred))
            loss = loss + weight * replica_share(extra)
        return loss


def verification_loss(encodings: Tensor, labels: Tensor) -> Tensor:
    """Is the cross-entropy of `sigmoid(cosine)` as a guess that two labels are equal."""
    unit = unit_length(ops.cast(encodings, "float32"))
    cosines, same = (ops.matmul(x, ops.transpose(x)) for x in (unit, labels))
    real = ops.sum(labels, axis=1)
    pairs = ops.triu(real[:, None] * real, 1)
    losses = ops.softplus(cosines) - same * cosines
    return ops.sum(pairs * losses) / ops.maximum(ops.sum(pairs), 1)
