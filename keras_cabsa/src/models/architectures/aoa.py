from keras_cabsa import layers
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class AOAClassifier(WordVectorArchitecture):
    """`aoa`: attention over attention between BiLSTMs of the sentence and the aspect.

    From Huang, Ou and Carley (2018). Padding takes no part in either softmax or the
    mean, the aspect's LSTM reads its first 12 words, and dropout replaces L2.
    """

    takes_categories = True
    names = {"aoa": {}}

    def build_graph(self, graph: WordVectorGraph, *, hidden_dim: int = 150) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            hidden_dim: The width of each direction's state.
        """
        words = graph.embed()
        sentence, aspect, aspect_mask = graph.bidirectional_states(words, hidden_dim)
        pooled = layers.AttentionOverAttention(name="attention")(
            sentence, aspect, sentence_mask=graph.padding_mask, aspect_mask=aspect_mask
        )
        graph.classify(pooled)
