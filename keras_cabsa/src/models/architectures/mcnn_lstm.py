from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.layers.functions import unit_length
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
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
    """

    names = {"mcnn-lstm": {}}

    def __init__(
        self, vectors: WordVectors, labels: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(vectors, labels, **kwargs)
        encoding = self.get_layer("text_encoding").output
        # Only its method is kept, so that Keras does not store these layers twice.
        self._encode_text = keras.Model(self.input, encoding).__call__

    def build_graph(
        self,
        graph: WordVectorGraph,
        *,
        max_seconds: float = 7.5,
        frame_stride: int = 3,
        filters: int = 100,
        verification: float = 0.1,
        hidden_dim: int = 256,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            max_seconds: How much of each sound is read.
            frame_stride: Keeps one of this many 10 ms frames.
            filters: The number of filters of each width.
            verification: The weight of a training loss that draws together the text
                encodings of rows with one label.
            hidden_dim: The width of each LSTM.
        """
        words = graph.embed()
        frames, frame_mask = graph.speech(max_seconds, frame_stride)
        for name in ("first_lstm", "second_lstm"):
            lstm = layers.SequenceLSTM(hidden_dim, return_sequences=True, name=name)
            frames = lstm(frames, mask=frame_mask)
        audio = layers.MaskedPooling(name="audio_mean")(frames, mask=frame_mask)
        audio = keras.layers.Dense(hidden_dim, "relu", name="audio_dense")(audio)
        words = graph.beside_aspect(words)
        convolutions = [
            layers.PooledConvolution(filters, size, pooling="mean", name=f"width_{size}")
            for size in (1, 4, 7, 11)
        ]
        pooled = [convolution(words, graph.padding_mask) for convolution in convolutions]
        text = keras.layers.Concatenate(name="text_encoding")(pooled)
        graph.classify([text, audio])

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        weight = self.settings["verification"]
        if training and weight:
            encodings = self._encode_text(x, training=True)
            extra = verification_loss(encodings, label_rows(y, y_pred))
            loss = loss + weight * replica_share(extra)
        return loss


def verification_loss(encodings: Tensor, labels: Tensor) -> Tensor:
    """Returns the cross-entropy of `sigmoid(cosine)` as a guess that two labels match.

    It is a mean over the pairs of labelled rows, whose `labels` are one-hot.
    """
    unit = unit_length(ops.cast(encodings, "float32"))
    cosines = ops.matmul(unit, ops.transpose(unit))
    same_label = ops.matmul(labels, ops.transpose(labels))
    is_labelled = ops.sum(labels, axis=1)
    pairs = ops.triu(is_labelled[:, None] * is_labelled, 1)
    losses = ops.softplus(cosines) - same_label * cosines
    return ops.sum(pairs * losses) / ops.maximum(ops.sum(pairs), 1)
