from keras_cabsa import layers
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class TNetClassifier(WordVectorArchitecture):
    """`tnet-lf` and `tnet-as`: states transformed twice by the aspect, then convolved.

    From Li, Bing, Lam and Shi (2018). The gate is a smooth sigmoid, the convolution
    pads both ends, and the aspect's LSTM reads its first 12 words.
    """

    names = {"tnet-lf": {}, "tnet-as": {"gated": True, "filters": 100, "reach": 30}}

    def build_graph(
        self,
        graph: WordVectorGraph,
        *,
        gated: bool = False,
        reach: int = 40,
        filters: int = 50,
        hidden_dim: int = 50,
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            gated, reach: As in `layers.AspectTransform`.
            filters: The number of filters in the last convolution.
            hidden_dim: The width of each direction's state.
        """
        words = graph.embed()
        states, aspect, aspect_mask = graph.bidirectional_states(words, hidden_dim)
        span_mask = graph.inputs["aspect_mask"]
        word_ids = graph.inputs["word_ids"]
        transform = layers.AspectTransform(gated=gated, reach=reach, name="transform")
        for _ in range(2):
            states = transform(states, aspect, aspect_mask, span_mask, word_ids)
        convolution = layers.PooledConvolution(filters, 3, name="convolution")
        graph.classify(convolution(states, graph.padding_mask))
