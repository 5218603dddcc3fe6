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
class LSTMClassifier(WordVectorArchitecture):
    """`lstm` and `c-lstm`: an LSTM's last state, classified.

    From Zhao, Hou and Xu (2022), Sec. 4.3.1, with ordinary LSTMs where their
    equations omit a recurrent term. It sees the aspect only through PosCE.

    Args:
        vectors: The vocabulary and its frozen vectors.
        labels: The names of the classes, in order.
        dropout: The rate in our own layers.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        max_length: The most tokens read. A longer text is cut round the aspect.
        hidden_dim: The width of the state, or of each of its complex parts.
        form: None for the real model, else the form of `layers.ComplexEmbedding`.
        normalize: Whether complex words get unit length.
    """

    names: ClassVar[Any] = {"lstm": {}} | complex_twins("c-lstm", {}, "polar", "random")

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
        lstm = layers.DualLSTM if form else layers.SequenceLSTM
        state = lstm(hidden_dim, name="lstm")(text.words, mask=text.mask)
        outputs = classifier_head(state, len(labels), dropout)
        settings = {"form": form, "normalize": normalize, "hidden_dim": hidden_dim}
        super().__init__(text, outputs, labels, settings, **kwargs)
