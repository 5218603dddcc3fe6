from collections.abc import Sequence
from typing import Any

from keras import ops

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.models.architectures.architecture import classifier_head
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordInputs,
    WordVectorArchitecture,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class TDLSTMClassifier(WordVectorArchitecture):
    """`td-lstm`: one LSTM reads up to the aspect from each end of the sentence.

    From Tang, Qin, Feng and Liu (2016). It trains with Adam and dropout, not SGD.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        hidden_dim: The width of each LSTM.
    """

    names = {"td-lstm": {}}

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        hidden_dim: int = 300,
        dropout: float = 0.5,
        posce: bool = False,
        max_length: int = 128,
        **kwargs: Any,
    ) -> None:
        text = WordInputs(vectors, dropout=dropout, posce=posce, max_length=max_length)
        aspect = text.inputs["aspect_mask"]
        passed = ops.cumsum(aspect, axis=1)
        left = text.mask * ops.cast(passed - aspect < passed[:, -1:], "int32")
        right, shown = layers.GatherSteps(reverse=True, name="from_the_end")(
            text.words, text.mask * passed
        )
        states = [
            layers.SequenceLSTM(hidden_dim, name="left")(text.words, mask=left),
            layers.SequenceLSTM(hidden_dim, name="right")(right, mask=shown),
        ]
        outputs = classifier_head(states, len(labels), dropout)
        settings = {"hidden_dim": hidden_dim}
        super().__init__(text, outputs, labels, settings, **kwargs)
