"""A model's graph, run on named features."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_cabsa.src.data.preprocessing.features import (
    SLOT_STARTS,
    SLOT_TOKENS,
    is_by_token,
    padding_of,
)
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder, Packing
from keras_cabsa.src.layers.heads.head import Head
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.graphs import producer, sublayers

Features = Mapping[str, Tensor]


class Outputs(NamedTuple):
    """What a network computes.

    Attributes:
        scores: The labels' probabilities or logits.
        of_heads: The output of each `Head`.
        tokens: The encoder's output, or None if the graph is not cut at one.
    """

    scores: Tensor
    of_heads: list[Tensor]
    tokens: Tensor


class Network:
    """Runs a graph on the features that its inputs are named after.

    A graph whose one `BackboneEncoder` reads the features is cut above that encoder. So
    the encoder can be told how to run, and tokens that are known need no second run.

    Attributes:
        encoders: All those in the graph.
        encoder: The one at which the graph is cut, or None.
        heads: The layers that give the outputs after the first.
    """

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.graph = keras.Model(self.inputs, self.outputs)
        self.feature_names = tuple(tensor.name for tensor in self.inputs)
        self.encoders: list[BackboneEncoder] = sublayers(self.graph, BackboneEncoder)
        self.heads: list[Head] = [producer(tensor) for tensor in self.outputs[1:]]
        if not all(isinstance(head, Head) for head in self.heads):
            raise ValueError("Each of `outputs` after the first must come from a `Head`.")
        self.encoder = self._encoder_on_inputs()
        if self.encoder is not None:
            # Keras refuses an input that leads to no output, so each gets one.
            copies = [ops.copy(tensor) for tensor in self.inputs]
            self._above_encoder = keras.Model(
                [self.encoder.output, *self.inputs], [*self.outputs, *copies]
            )

    def _encoder_on_inputs(self) -> BackboneEncoder | None:
        """Returns the graph's only encoder, if that reads the graph's own inputs."""
        if len(self.encoders) != 1 or self.encoders[0] not in self.graph.layers:
            return None
        (encoder,) = self.encoders
        read = {id(tensor) for tensor in keras.tree.flatten(encoder.input)}
        return encoder if read <= {id(tensor) for tensor in self.inputs} else None

    @property
    def can_pack(self) -> bool:
        """Whether it can read packed batches."""
        by_token = [tensor for tensor in self.inputs if is_by_token(tensor.name)]
        takes_any_width = all(tensor.shape[1] is None for tensor in by_token)
        return self.encoder is not None and self.encoder.can_pack and takes_any_width

    @property
    def encoder_sees_aspect(self) -> bool:
        """Whether rows with the same tokens may be encoded differently, by PosCE."""
        return any(encoder.posce is not None for encoder in self.encoders)

    def encode(self, features: Features, training: bool = False, **mode: bool) -> Tensor:
        """Returns the encoder's tokens. `mode` holds arguments of its `call`."""
        assert self.encoder is not None
        packing = None
        if SLOT_TOKENS in features:
            packing = Packing(features[SLOT_TOKENS], features[SLOT_STARTS])
        inputs = {name: features[name] for name in self.encoder.feature_names}
        return self.encoder(inputs, training=training, packing=packing, **mode)

    def __call__(
        self,
        features: Features,
        *,
        training: bool = False,
        tokens: Tensor = None,
        **mode: bool,
    ) -> Outputs:
        """Runs the graph, or with the encoder's `tokens`, only the part above it."""
        inputs = {tensor.name: _as_input(features, tensor) for tensor in self.inputs}
        if self.encoder is None:
            outputs = self.graph(list(inputs.values()), training=training)
        else:
            if tokens is None:
                tokens = self.encode({**features, **inputs}, training, **mode)
            shape = (*ops.shape(inputs["token_ids"]), self.encoder.backbone.hidden_dim)
            mask = self.encoder.compute_mask(inputs, None)
            outputs = self._above_encoder.call(
                [ops.reshape(tokens, shape), *inputs.values()],
                training=training,
                mask=[mask, *(None for _ in inputs)],
            )
        scores, *of_heads = keras.tree.flatten(outputs)[: len(self.outputs)]
        return Outputs(scores, of_heads, tokens)


def _as_input(features: Features, tensor: keras.KerasTensor) -> Tensor:
    """Returns a feature with the type, and any fixed width, of its `keras.Input`."""
    values = ops.cast(features[tensor.name], tensor.dtype)
    if not is_by_token(tensor.name) or tensor.shape[1] is None:
        return values
    width = tensor.shape[1]
    padding = padding_of(tensor.name)
    return ops.pad(values, ((0, 0), (0, width)), constant_values=padding)[:, :width]


class MeanNetwork(Network):
    """Averages several models' probabilities. Heads and `tokens` are the first one's."""

    def __init__(self, own: Network, members: Sequence[Any]) -> None:
        self.members = [member.predictor for member in members]
        first = self.members[0].network
        self.inputs = own.inputs
        self.feature_names = own.feature_names
        self.encoders = [x for member in self.members for x in member.network.encoders]
        self.heads = first.heads
        self.encoder = first.encoder

    @property
    def can_pack(self) -> bool:
        return all(member.network.can_pack for member in self.members)

    def __call__(
        self,
        features: Features,
        *,
        training: bool = False,
        tokens: Tensor = None,
        **mode: bool,
    ) -> Outputs:
        first, *others = (member.network for member in self.members)
        outputs = [first(features, training=training, tokens=tokens, **mode)]
        outputs += [network(features, training=training, **mode) for network in others]
        probabilities = []
        for member, own in zip(self.members, outputs, strict=True):
            scores = ops.cast(own.scores, "float32")
            probabilities.append(ops.softmax(scores) if member.from_logits else scores)
        return outputs[0]._replace(scores=ops.mean(ops.stack(probabilities), axis=0))
