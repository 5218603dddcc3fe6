"""Lets a functional Keras model of any make play the game of words."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_cabsa.src.data.preprocessing.features import TOKEN_FEATURES, Encoded
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.models.prediction.predictor import Predictor
from keras_cabsa.src.utils.graphs import sublayers


class PlainModel:
    """Tells the role of each of a model's inputs, by its name or by where it leads.

    Attributes:
        roles: Each input's name among `preprocessing.FeatureInputs`, or one of its own.
        counts_positions: Whether the model numbers its tokens itself, as a stock backbone
            does. An absent word is then masked where it stands.
    """

    def __init__(self, model: keras.Model) -> None:
        self.model, self.inputs = model, [*(getattr(model, "inputs", None) or ())]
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
        ours = [x for each in sublayers(model, BackboneEncoder) for x in sublayers(each)]
        stock = (x for x in sublayers(model) if x not in ours)
        self.counts_positions = any("Position" in type(x).__name__ for x in stock)

    def _note_roles(self, layer: PosCEEmbedding) -> None:
        """The layer's last tensors are the aspect's mask and any word ids."""
        tensors = keras.tree.flatten(layer.input) if layer in self.model.layers else []
        roles = iter(("aspect_mask", "word_ids"))
        for tensor in tensors:
            role = "token_ids" if len(tensor.shape) == 3 else next(roles, None)
            sources = [x for x in self.inputs if not _computable(self.inputs, x, tensor)]
            sources = [
                x for x in sources if x.name not in self.roles and len(x.shape) == 2
            ]
            if role and sources and role not in self.roles.values():
                self.roles[sources[0].name] = role

    def encoded(self, x: Any) -> Encoded:
        """Returns what `fit` gets as rows without padding, and completes `roles`."""
        names = [tensor.name for tensor in self.inputs]
        if isinstance(x, Mapping):
            keys = self.model.input if isinstance(self.model.input, Mapping) else None
            x = {keys[k].name: x[k] for k in keys} if keys else x
        else:
            x = dict(
                zip(
                    names,
                    keras.tree.flatten(x) if hasattr(x[0], "shape") else x,
                    strict=True,
                )
            )
        known = {k: np.asarray(x[k]) for k in x.keys() & TOKEN_FEATURES.keys()}
        known |= {role: np.asarray(x[name]) for name, role in self.roles.items()}
        by_row: dict[str, np.ndarray] = {}
        for name in (
            name for name in names if self.roles.get(name) not in TOKEN_FEATURES
        ):
            values = np.asarray(x[name])
            is_by_token = (
                values.shape == known["token_ids"].shape and values.dtype.kind in "biu"
            )
            self.roles[name] = f"{'token' if is_by_token else 'row'}_{names.index(name)}"
            known.pop(self.roles[name], None)
            (known if is_by_token else by_row)[self.roles[name]] = values
        encoded = Encoded.from_padded(known)
        encoded.row_features = lambda rows: {name: x[rows] for name, x in by_row.items()}
        return encoded

    def predictor(self) -> Predictor:
        """Returns the model under its inputs' roles, with one column a label."""
        if others := [x.name for x in self.inputs if x.name not in self.roles]:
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
        activations = [
            getattr(x, "activation", None)
            for x in self.model.layers
            if any(first is y for y in keras.tree.flatten(x.output))
        ]
        is_sigmoid = keras.activations.sigmoid in activations
        if first.shape[1] == 1:
            chance = scores if is_sigmoid else ops.sigmoid(scores)
            scores = ops.concatenate([1 - chance, chance], axis=1)
        from_logits = False if is_sigmoid else None
        return Predictor(keras.Model(inputs, scores), from_logits=from_logits)


def _computable(inputs: list[Any], without: Any, tensor: Any) -> bool:
    """Tells whether `tensor` follows from the `inputs` other than `without`."""
    others = [x for x in inputs if x is not without]
    try:
        function = keras.Function(others, [tensor, *others])
    except ValueError:
        return False
    return not any(
        layer.output is without
        for layer in function.operations
        if isinstance(layer, keras.layers.InputLayer)
    )
