"""A model's graph, run on named features."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import ops

from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES, is_by_token
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.heads.head import Head
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.graphs import producer, sublayers

Features = Mapping[str, Tensor]


class Network:
    """Gives the label's output and each `Head`'s, and the encoder's tokens.

    A graph whose one `BackboneEncoder` reads the features is cut above that encoder. So
    the encoder can be told how to run, and tokens that are known need no second run.

    Attributes:
        encoder: The one at which the graph is cut, or None.
    """

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.graph = self._runnable = keras.Model(self.inputs, self.outputs)
        self.feature_names = tuple(tensor.name for tensor in self.inputs)
        self.encoders: list[Any] = sublayers(self.graph, BackboneEncoder)
        self.heads = [producer(tensor) for tensor in self.outputs[1:]]
        if not all(isinstance(head, Head) for head in self.heads):
            raise ValueError("Each of `outputs` after the first must come from a `Head`.")
        self.encoder: Any = None
        if len(self.encoders) == 1 and self.encoders[0] in self.graph.layers:
            read = keras.tree.flatten(self.encoders[0].input)
            if {*map(id, read)} <= {*map(id, self.inputs)}:
                self.encoder = self.encoders[0]
                # Keras refuses an input that leads to no output, so each gets one.
                ends = [self.encoder.output, *self.inputs]
                self._runnable = keras.Model(
                    ends, [*self.outputs, *map(ops.copy, self.inputs)]
                )

    def __call__(
        self,
        features: Features,
        training: bool = False,
        tokens: Tensor = None,
        **how: Any,
    ) -> tuple[list[Tensor], Tensor]:
        """`how` holds arguments of the encoder's `call`."""
        fitted = {tensor.name: _fitted(features, tensor) for tensor in self.inputs}
        values = [*fitted.values()]
        masks = None
        if self.encoder:
            if tokens is None:
                tokens = self.encoder(fitted, training=training, **how)
            shape = (*ops.shape(fitted["token_ids"]), self.encoder.backbone.hidden_dim)
            values.insert(0, ops.reshape(tokens, shape))
            masks = [self.encoder.compute_mask(fitted, None), *[None] * len(fitted)]
        outputs = self._runnable.call(values, training=training, mask=masks)
        return keras.tree.flatten(outputs)[: len(self.outputs)], tokens


def _fitted(features: Features, tensor: keras.KerasTensor) -> Tensor:
    x = ops.cast(features[tensor.name], tensor.dtype)
    if not is_by_token(tensor.name) or (width := tensor.shape[1]) is None:
        return x
    padding = TOKEN_FEATURES.get(tensor.name, 0)
    return ops.pad(x, ((0, 0), (0, width)), constant_values=padding)[:, :width]


class MeanNetwork(Network):
    """Averages several models' probabilities. Heads and `tokens` are the first one's."""

    def __init__(self, own: Network, members: Sequence[Any]) -> None:
        self.members = [member.predictor for member in members]
        self.inputs, self.feature_names = own.inputs, own.feature_names
        self.encoders = [x for each in self.members for x in each.network.encoders]
        self.heads, self.encoder = (
            self.members[0].network.heads,
            self.members[0].network.encoder,
        )

    def __call__(
        self,
        features: Features,
        training: bool = False,
        tokens: Tensor = None,
        **how: Any,
    ) -> tuple[list[Tensor], Tensor]:
        first, tokens = self.members[0].network(features, training, tokens, **how)
        others = [x.network(features, training, **how)[0][0] for x in self.members[1:]]
        outputs = [ops.cast(x, "float32") for x in (first[0], *others)]
        probabilities = [
            ops.softmax(x) if member.from_logits else x
            for member, x in zip(self.members, outputs, strict=True)
        ]
        return [ops.mean(ops.stack(probabilities), axis=0), *first[1:]], tokens
