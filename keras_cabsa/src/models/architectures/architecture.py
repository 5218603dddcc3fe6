"""The base of the built-in models, which are stored as their arguments."""

import types
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

import keras
import numpy as np

from keras_cabsa.src.backbones.origin import deserialize_backbone, serialize_backbone
from keras_cabsa.src.data.datasets.vectors import WordVectors
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.data.preprocessing.preprocessor import CONTEXTS, Preprocessor
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage.weights import weights_by_path
from keras_cabsa.src.utils.backends import Tensor, blank_matrices
from keras_cabsa.src.utils.checks import check_choice, keyword_settings
from keras_cabsa.src.utils.graphs import dtype_policy


class Start(Protocol):
    """What a network's heads stand on, and the arguments that it was made with."""

    inputs: FeatureInputs
    preprocessor: Preprocessor
    settings: dict[str, Any]


class Architecture(AspectClassifier):
    """An `AspectClassifier` that builds its own graph from keyword settings.

    Args:
        settings: The subclass's arguments, beside those that `start` holds.
        context: As in `Preprocessor`.
        categories: The fixed list of aspects, for a model of categories. `create` takes
            it from the rows.

    Attributes:
        names: The names by which `create` makes this class, each with its settings.
            A subclass sets them, and `models.NAMES` lists ours.
        settings: All the arguments that the model was made with.
    """

    names: ClassVar[Mapping[str, dict[str, Any]]] = {}
    takes_categories = False

    def __init__(
        self,
        start: Start,
        outputs: Any,
        labels: Sequence[str],
        settings: dict[str, Any],
        *,
        context: str = "text",
        categories: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        check_choice("context", context, CONTEXTS)
        start.preprocessor.context = context
        if categories:
            self._check_categories(start.settings | settings, context)
            start.preprocessor = CategoryPreprocessor(
                start.preprocessor.tokenizer,
                categories,
                lists_all="span_finder" in kwargs,
                max_length=start.preprocessor.max_length,
            )
            settings = settings | {"categories": [*categories]}
        super().__init__(
            start.inputs,
            outputs,
            preprocessor=start.preprocessor,
            labels=labels,
            from_logits=False,
            **kwargs,
        )
        self.settings = types.MappingProxyType(
            {"context": context} | start.settings | settings
        )

    @classmethod
    def _check_categories(cls, settings: dict[str, Any], context: str) -> None:
        if not cls.takes_categories or settings.get("input_form") == "separate":
            raise ValueError(
                "This model needs the aspect's place, and a category has none. "
                "Use c-roberta, c-bert, c-atae-lstm, one of their twins, or aoa."
            )
        wanted = {
            "`posce` (--posce)": settings["posce"],
            "`finder`": settings.get("finder"),
            "`context`": context != "text",
        }
        for name in filter(wanted.get, wanted):
            raise ValueError(
                f"{name} goes by the aspect's place, and a category has none."
            )

    @classmethod
    def known_settings(cls) -> dict[str, Any]:
        known = super().known_settings()
        for base in reversed(cls.__mro__):
            if issubclass(base, Architecture):
                known |= keyword_settings(base.__init__)
        return known

    def _rebuilt(self, settings: dict[str, Any]) -> "Architecture":
        config = self.get_config() | settings
        if isinstance(config.get("backbone"), dict):
            with blank_matrices():
                config["backbone"] = deserialize_backbone(config["backbone"])
        model = type(self).from_config(config)
        targets = weights_by_path(model)
        for key, weight in weights_by_path(self).items():
            if key not in targets or targets[key].shape != weight.shape:
                raise ValueError(
                    f"With {settings}, the trained weight {weight.path} would be lost. "
                    "Only a new model can take that."
                )
            targets[key].assign(weight)
        return model

    def _graph_config(self) -> dict[str, Any]:
        config = self.settings | {"dtype": self.dtype_policy.name}
        if "backbone" in config:
            config["backbone"] = serialize_backbone(config["backbone"])
            config["tokenizer"] = keras.saving.serialize_keras_object(config["tokenizer"])
        return config

    @classmethod
    def _from_graph_config(cls, config: dict[str, Any]) -> Any:
        with dtype_policy(config.pop("dtype")):
            if isinstance(config.get("backbone"), dict):
                config["backbone"] = deserialize_backbone(config["backbone"])
            if isinstance(config.get("tokenizer"), dict):
                config["tokenizer"] = keras.saving.deserialize_keras_object(
                    config["tokenizer"]
                )
            if "vectors" in config:  # The matrix is among the weights.
                words, width = config["vectors"]["words"], config["vectors"]["width"]
                config["vectors"] = WordVectors(words, np.zeros((len(words), width), "f"))
            return cls(**config)


def complex_twins(name: str, real: dict[str, Any], *ablations: str) -> dict[str, Any]:
    """Returns the `names` of a real model's complex twin, and of its ablations."""
    forms = {name: "linear"} | {f"{name}-{form}": form for form in ablations}
    return {each: real | {"form": form} for each, form in forms.items()}


def classifier_head(features: Any, num_classes: int, dropout: float) -> Tensor:
    """Returns probabilities from a tensor, or from several side by side."""
    if isinstance(features, tuple | list):
        features = keras.layers.Concatenate(name="features")(list(features))
    features = keras.layers.Dropout(dropout, name="head_dropout")(features)
    return keras.layers.Dense(num_classes, "softmax", dtype="float32", name="classifier")(
        features
    )
