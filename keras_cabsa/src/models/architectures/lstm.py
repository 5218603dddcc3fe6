from keras_cabsa import layers
from keras_cabsa.src.models.architectures.architecture import complex_twins
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class LSTMClassifier(WordVectorArchitecture):
    """`lstm` and `c-lstm`: classifies an LSTM's last state.

    From Zhao, Hou and Xu (2022), Sec. 4.3.1, with ordinary LSTMs where their
    equations omit a recurrent term. It sees the aspect only through PosCE.
    """

    names = {"lstm": {}, **complex_twins("c-lstm", {}, "polar", "random")}

    def build_graph(
        self,
        graph: WordVectorGraph,
        *,
        form: str | None = None,
        normalize: bool = False,
        hidden_dim: int = 300,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            form: None for the real model, else the form of `layers.ComplexEmbedding`.
            normalize: Whether complex words get unit length.
            hidden_dim: The width of the state, or of each of its complex parts.
        """
        words = graph.embed(form, normalize=normalize)
        lstm_class = layers.DualLSTM if form else layers.SequenceLSTM
        state = lstm_class(hidden_dim, name="lstm")(words, mask=graph.padding_mask)
        graph.classify(state)
