"""Runs a backbone through its own KerasHub layers, where our fast block does not fit."""

from collections.abc import Callable, Mapping

import keras
from keras import ops

from keras_cabsa.src.backbones import families
from keras_cabsa.src.utils.backends import Tensor

Features = Mapping[str, Tensor]
# Maps the tokens' embeddings, and the features that they came from, to new embeddings.
EmbeddingHook = Callable[[Tensor, Features], Tensor]


class OwnLayers:
    """Runs a backbone's graph in two parts, so that PosCE can add to its embeddings.

    The graph is cut above the layer that looks the tokens up. The backbone numbers the
    tokens itself, by where they stand in their row. This is no Keras layer, so that the
    backbone's weights are stored only once.
    """

    def __init__(self, backbone: keras.Model) -> None:
        self._backbone = backbone
        self._family = families.family_of(backbone)
        tokens = backbone.output
        if isinstance(tokens, Mapping):
            tokens = tokens["sequence_output"]
        inputs = list(backbone.input.values())
        # Keras refuses an input that leads to no output, so each gets one.
        self._above_lookup = keras.Model(
            [backbone.token_embedding.output, *inputs],
            [tokens, *map(ops.copy, inputs)],
        )

    def __call__(
        self,
        features: Features,
        hook: EmbeddingHook,
        *,
        separate_segments: bool,
        training: bool,
    ) -> Tensor:
        """Returns the encoded tokens, `(batch, steps, width)`.

        Args:
            features: The backbone's inputs, a `padding_mask`, and what `hook` reads.
            separate_segments: Whether to encode each of the two segments alone.
        """
        if not separate_segments:
            return self._encode(features, hook, training)
        in_second = ops.cast(features["segment_ids"], "bool")
        is_real = ops.cast(features["padding_mask"], "bool")
        features = {**features, "segment_ids": ops.zeros_like(features["segment_ids"])}
        first = {**features, "padding_mask": is_real & ~in_second}
        second = {**features, "padding_mask": is_real & in_second}
        # The second segment is moved to the start of its row, and its result back.
        offsets = ops.cast(ops.argmax(ops.cast(in_second, "int32"), axis=1), "int32")
        second = {name: _roll_left(values, offsets) for name, values in second.items()}
        first_tokens = self._encode(first, hook, training)
        second_tokens = _roll_left(self._encode(second, hook, training), -offsets)
        return ops.where(in_second[..., None], second_tokens, first_tokens)

    def _encode(self, features: Features, hook: EmbeddingHook, training: bool) -> Tensor:
        steps = ops.shape(features["token_ids"])[1]
        features = dict(features)
        features["padding_mask"] = ops.cast(features["padding_mask"], "int32")
        if self._family.reads_padding:
            width = self._backbone.max_sequence_length
            for name, values in features.items():
                features[name] = ops.pad(values, ((0, 0), (0, width)))[:, :width]
                features[name] = ops.reshape(features[name], (-1, width))
        is_real = features["padding_mask"] > 0
        token_ids = ops.where(is_real, features["token_ids"], self._family.padding_id)
        features["token_ids"] = token_ids

        embeddings = self._backbone.token_embedding(token_ids)
        inputs = [hook(embeddings, features)]
        inputs += [features[name] for name in self._backbone.input]
        tokens, *_ = self._above_lookup.call(inputs, training=training)
        return tokens[:, :steps] if self._family.reads_padding else tokens


def _roll_left(values: Tensor, offsets: Tensor) -> Tensor:
    """Rotates each row's steps by its own offset."""
    rows, steps = ops.shape(values)[:2]
    sources = ops.mod(ops.arange(steps, dtype="int32")[None] + offsets[:, None], steps)
    row_starts = ops.arange(rows, dtype="int32")[:, None] * steps
    flat = ops.reshape(values, (-1, *values.shape[2:]))
    return ops.take(flat, row_starts + sources, axis=0)
