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
class AOAClassifier(WordVectorArchitecture):
    """`aoa`: attention over attention between BiLSTMs of the sentence and the aspect.

    From Huang, Ou and Carley (2018). Padding takes no part in either softmax or the
    mean, the aspect's LSTM reads its first 12 words, and dropout replaces L2.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        hidden_dim: The width of each direction's state.
    """

    takes_categories = True
    names = {"aoa": {}}

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        hidden_dim: int = 150,
        dropout: float = 0.5,
        posce: bool = False,
        max_length: int = 128,
        **kwargs: Any,
    ) -> None:
        text = WordInputs(vectors, dropout=dropout, posce=posce, max_length=max_length)
        sentence, aspect, shown = text.bidirectional_states(hidden_dim)
        pooled = layers.AttentionOverAttention(name="attention")(
            sentence, aspect, sentence_mask=text.mask, aspect_mask=shown
        )
        outputs = classifier_head(pooled, len(labels), dropout)
        settings = {"hidden_dim": hidden_dim}
        super().__init__(text, outputs, labels, settings, **kwargs)
