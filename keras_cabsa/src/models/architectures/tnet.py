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
class TNetClassifier(WordVectorArchitecture):
    """`tnet-lf` and `tnet-as`: states transformed twice by the aspect, then convolved.

    From Li, Bing, Lam and Shi (2018). The gate is a smooth sigmoid, the convolution
    pads both ends, and the aspect's LSTM reads its first 12 words.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        filters: Of the last convolution.
        hidden_dim: The width of each direction's state.
        gated, reach: As in `layers.AspectTransform`.
    """

    names = {"tnet-lf": {}, "tnet-as": {"gated": True, "filters": 100, "reach": 30}}

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        gated: bool = False,
        reach: int = 40,
        filters: int = 50,
        hidden_dim: int = 50,
        dropout: float = 0.5,
        posce: bool = False,
        max_length: int = 128,
        **kwargs: Any,
    ) -> None:
        text = WordInputs(vectors, dropout=dropout, posce=posce, max_length=max_length)
        states, aspect, shown = text.bidirectional_states(hidden_dim)
        transform = layers.AspectTransform(gated=gated, reach=reach, name="transform")
        for _ in range(2):
            states = transform(
                states, aspect, shown, text.inputs["aspect_mask"], text.inputs["word_ids"]
            )
        convolution = layers.PooledConvolution(filters, 3, name="convolution")
        outputs = classifier_head(convolution(states, text.mask), len(labels), dropout)
        settings = {
            "gated": gated,
            "reach": reach,
            "filters": filters,
            "hidden_dim": hidden_dim,
        }
        super().__init__(text, outputs, labels, settings, **kwargs)
