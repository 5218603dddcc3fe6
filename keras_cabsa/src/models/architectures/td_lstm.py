from keras import ops

from keras_cabsa import layers
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.utils.registration import serializable


@serializable
class TDLSTMClassifier(WordVectorArchitecture):
    """`td-lstm`: one LSTM reads up to the aspect from each end of the sentence.

    From Tang, Qin, Feng and Liu (2016). It trains with Adam and dropout, not SGD.
    """

    names = {"td-lstm": {}}

    def build_graph(self, graph: WordVectorGraph, *, hidden_dim: int = 300) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            hidden_dim: The width of each LSTM.
        """
        words = graph.embed()
        in_aspect = graph.inputs["aspect_mask"]
        # Each step's count of aspect words: zero before the aspect, and full after it.
        seen = ops.cumsum(in_aspect, axis=1)
        seen_before = seen - in_aspect
        aspect_length = seen[:, -1:]
        left_mask = graph.padding_mask * ops.cast(seen_before < aspect_length, "int32")
        from_the_end = layers.GatherSteps(reverse=True, name="from_the_end")
        right_words, right_mask = from_the_end(words, graph.padding_mask * seen)
        left = layers.SequenceLSTM(hidden_dim, name="left")(words, mask=left_mask)
        right = layers.SequenceLSTM(hidden_dim, name="right")(
            right_words, mask=right_mask
        )
        graph.classify([left, right])
