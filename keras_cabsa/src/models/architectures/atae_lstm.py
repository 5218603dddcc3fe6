from collections.abc import Sequence
from typing import Any, ClassVar

from keras_cabsa import layers
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.models.architectures.architecture import (
    classifier_head,
    complex_twins,
)
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordInputs,
    WordVectorArchitecture,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class ATAELSTMClassifier(WordVectorArchitecture):
    """`atae-lstm` and `c-atae-lstm`: attention over an LSTM that reads the aspect.

    From Wang et al. (2016), in the form of Zhao, Hou and Xu (2022), Sec. 4.3.2: the
    attended state is classified directly, without Wang's mix with the last state.

    Args:
        vectors, labels, dropout, posce, max_length: As in `LSTMClassifier`.
        hidden_dim: The width of the state, or of each of its complex parts.
        form: None for the real model, else the form of `layers.ComplexEmbedding`.
        normalize: Whether complex words get unit length.
    """

    takes_categories = True
    names: ClassVar[Any] = {"atae-lstm": {}} | complex_twins(
        "c-atae-lstm", {}, "polar", "random"
    )

    def __init__(
        self,
        vectors: WordVectors,
        labels: Sequence[str],
        *,
        form: str | None = None,
        normalize: bool = False,
        hidden_dim: int = 300,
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
            form=form,
            normalize=normalize,
        )
        aspect = text.aspect()
        lstm = layers.DualLSTM if form else layers.SequenceLSTM
        states = lstm(hidden_dim, return_sequences=True, name="lstm")(
            text.words, aspect, mask=text.mask
        )
        attention = layers.ComplexAttention if form else layers.AspectAttention
        pooled, _ = attention(return_weights=True, name="attention")(
            states, aspect, mask=text.mask
        )
        outputs = classifier_head(pooled, len(labels), dropout)
        settings = {"form": form, "normalize": normalize, "hidden_dim": hidden_dim}
        super().__init__(text, outputs, labels, settings, **kwargs)
