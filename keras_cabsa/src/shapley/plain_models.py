"""Adapts any functional Keras model to the Shapley engine, for the PosCE callback."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES, Encoded
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.prediction.predictor import Predictor
from keras_cabsa.src.utils.graphs import producer, sublayers


class PlainModel:
    """Tells the role of each of a model's inputs, by its name or by where it leads.

    Attributes:
        roles: Each input's name among `preprocessing.FeatureInputs`, or one of its own.
        counts_positions: Whether the model numbers its tokens itself, as a stock backbone
            does. An absent word is then masked where it stands.
    """

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.inputs = list(getattr(model, "inputs", None) or ())
        if not self.inputs:
            raise TypeError("PosCE needs a functional model, made from `keras.Input`s.")
        self.roles = {x.name: x.name for x in self.inputs if x.name in TOKEN_FEATURES}
        for layer in PosCEEmbedding.within(model):
            self._note_roles(layer)
        for role in ("aspect_mask", "token_ids"):
            if role not in self.roles.values():
                raise TypeError(
                    f"PosCE cannot tell which of {[x.name for x in self.inputs]} "
                    f"is the `{role}`. Give one that name."
                )
        self.counts_positions = _counts_positions(model)

    def _note_roles(self, layer: PosCEEmbedding) -> None:
        """Gives each unnamed input the role of the layer's argument that it leads to."""
        if layer not in self.model.layers:
            return
        # After the embeddings, the layer takes the aspect's mask and any word ids.
        later_roles = iter(("aspect_mask", "word_ids"))
        for tensor in keras.tree.flatten(layer.input):
            is_embedding = len(tensor.shape) == 3
            role = "token_ids" if is_embedding else next(later_roles, None)
            if role is None or role in self.roles.values():
                continue
            for candidate in self.inputs:
                is_free = candidate.name not in self.roles and len(candidate.shape) == 2
                if is_free and _depends_on(tensor, candidate, self.inputs):
                    self.roles[candidate.name] = role
                    break

    def encoded(self, x: Any) -> Encoded:
        """Returns what `fit` gets as rows without padding, and completes `roles`."""
        arrays = self._by_input_name(x)
        by_token = {
            name: np.asarray(arrays[name])
            for name in arrays.keys() & TOKEN_FEATURES.keys()
        }
        for name, role in self.roles.items():
            by_token[role] = np.asarray(arrays[name])
        by_row = {}
        for index, tensor in enumerate(self.inputs):
            if self.roles.get(tensor.name) in TOKEN_FEATURES:
                continue
            # Any other input goes with the tokens if it has an integer for each.
            values = np.asarray(arrays[tensor.name])
            is_integer = values.dtype.kind in "biu"
            if is_integer and values.shape == by_token["token_ids"].shape:
                role = f"token_{index}"
                by_token[role] = values
            else:
                role = f"row_{index}"
                by_token.pop(role, None)
                by_row[role] = values
            self.roles[tensor.name] = role

        def row_features(rows: np.ndarray) -> dict[str, np.ndarray]:
            return {role: values[rows] for role, values in by_row.items()}

        encoded = Encoded.from_padded(by_token)
        encoded.row_features = row_features
        return encoded

    def _by_input_name(self, x: Any) -> Mapping[str, Any]:
        """Returns the arrays of `fit`'s dict or list under the names of their inputs."""
        if isinstance(x, Mapping):
            if isinstance(self.model.input, Mapping):
                return {tensor.name: x[key] for key, tensor in self.model.input.items()}
            return x
        if hasattr(x[0], "shape"):  # Plain lists of numbers must not be flattened.
            x = keras.tree.flatten(x)
        names = [tensor.name for tensor in self.inputs]
        return dict(zip(names, x, strict=True))

    def predictor(self) -> Predictor:
        """Returns the model under its inputs' roles, with one column a label."""
        others = [tensor.name for tensor in self.inputs if tensor.name not in self.roles]
        if others:
            raise TypeError(
                f"Raw rows have no {others}. Give PosCE the `(x, y)` that `fit` gets."
            )
        inputs = [
            keras.Input(x.shape[1:], dtype=x.dtype, name=self.roles[x.name])
            for x in self.inputs
        ]
        first = self.model.outputs[0]
        outputs = keras.Model(self.inputs, self.model.outputs)(inputs)
        scores = keras.tree.flatten(outputs)[0]
        if len(first.shape) != 2:
            raise TypeError(
                f"PosCE needs a first output of `(batch, labels)`, got {first.shape}."
            )
        activation = getattr(producer(first), "activation", None)
        is_sigmoid = activation is keras.activations.sigmoid
        if first.shape[1] == 1:  # A binary classifier gives the second label only.
            probability = scores if is_sigmoid else ops.sigmoid(scores)
            scores = ops.concatenate([1 - probability, probability], axis=1)
        from_logits = False if is_sigmoid else None
        return Predictor(keras.Model(inputs, scores), from_logits=from_logits)


def _counts_positions(model: keras.Model) -> bool:
    """Tells whether any layer of a model numbers the tokens by where they stand."""
    within_encoders = set()
    for encoder in sublayers(model, BackboneEncoder):
        if not encoder.can_pack:
            return True
        within_encoders.update(sublayers(encoder))
    # Such layers share no base class, in KerasHub or among users' own.
    return any(
        "Position" in type(layer).__name__ and layer not in within_encoders
        for layer in sublayers(model)
    )


def _depends_on(
    tensor: keras.KerasTensor, source: keras.KerasTensor, inputs: list[keras.KerasTensor]
) -> bool:
    """Tells whether `tensor` needs `source`, by building it from the other `inputs`."""
    others = [each for each in inputs if each is not source]
    try:
        function = keras.Function(others, [tensor, *others])
    except ValueError:
        return True
    return any(
        layer.output is source
        for layer in function.operations
        if isinstance(layer, keras.layers.InputLayer)
    )
