from keras_cabsa import layers
from keras_cabsa.src.models.architectures.architecture import complex_twins
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class ATAELSTMClassifier(WordVectorArchitecture):
    """`atae-lstm` and `c-atae-lstm`: attention over an LSTM that reads the aspect.

    From Wang et al. (2016), in the form of Zhao, Hou and Xu (2022), Sec. 4.3.2: the
    attended state is classified directly, without Wang's mix with the last state.
    """

    takes_categories = True
    names = {"atae-lstm": {}, **complex_twins("c-atae-lstm", {}, "polar", "random")}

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
        aspect = graph.aspect_mean(words)
        lstm_class = layers.DualLSTM if form else layers.SequenceLSTM
        lstm = lstm_class(hidden_dim, return_sequences=True, name="lstm")
        states = lstm(words, aspect, mask=graph.padding_mask)
        attention_class = layers.ComplexAttention if form else layers.AspectAttention
        attention = attention_class(return_weights=True, name="attention")
        pooled, _ = attention(states, aspect, mask=graph.padding_mask)
        graph.classify(pooled)
