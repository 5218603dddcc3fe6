import keras

from keras_cabsa import layers
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
    BackboneGraph,
)
from keras_cabsa.src.models.training.loss import SmoothedCrossentropy
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class AENClassifier(BackboneArchitecture):
    """`aen-bert`: attention between a sentence and an aspect that are encoded apart.

    From Song, Wang, Jiang, Liu and Rao (2019), with the paper's label smoothing of
    0.2 and the ReLU of their code. Each mean is over its own real steps.
    """

    names = {"aen-bert": {}}

    def build_graph(
        self, graph: BackboneGraph, *, hidden_dim: int = 300, scoring: str = "cosine"
    ) -> None:
        """Wires the network in `graph`, with this model's own settings.

        Args:
            hidden_dim: The width of the attention layers.
            scoring: As in `layers.MultiHeadAdditiveAttention`. The published formula,
                "additive", cannot tell a sentence's aspects apart.
        """
        tokens = graph.encode("separate")
        dropout = keras.layers.Dropout(graph.dropout, name="dropout")
        # Both sequences stand in one row, and these masks pick each one's steps.
        in_aspect = graph.inputs["segment_ids"]
        in_sentence = graph.inputs["padding_mask"] - in_aspect

        def attend(name: str, keys: Tensor, queries: Tensor) -> Tensor:
            attention = layers.MultiHeadAdditiveAttention(
                hidden_dim, scoring=scoring, name=name
            )
            return dropout(attention(keys, queries, keys_mask=in_sentence))

        def transform(name: str, x: Tensor) -> Tensor:
            x = keras.layers.Dense(hidden_dim, "relu", name=f"{name}_inner")(x)
            return dropout(keras.layers.Dense(hidden_dim, name=f"{name}_outer")(x))

        tokens = dropout(tokens)
        sentence = transform("sentence", attend("intra", tokens, tokens))
        aspect = transform("aspect", attend("inter", tokens, tokens))
        mean = layers.MaskedPooling(name="mean")
        means = [
            mean(sentence, mask=in_sentence),
            mean(attend("specific", sentence, aspect), mask=in_aspect),
            mean(aspect, mask=in_aspect),
        ]
        graph.classify(means, dropout=0.0)

    def default_loss(self) -> keras.losses.Loss:
        """Returns the cross-entropy with the paper's label smoothing."""
        return SmoothedCrossentropy(0.2)
