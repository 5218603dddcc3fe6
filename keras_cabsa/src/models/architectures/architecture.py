"""The base of the named models, which are stored as their settings."""

import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import keras

from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.data.preprocessing.preprocessor import CONTEXTS, Preprocessor
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.storage.weights import copy_weights
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.checks import check_choice, keyword_settings
from keras_cabsa.src.utils.graphs import dtype_policy
from keras_cabsa.src.utils.registration import PACKAGE

Settings = dict[str, Any]


class Graph:
    """Holds the two ends of a network while `build_graph` wires its middle.

    Attributes:
        inputs: The `preprocessing.FeatureInputs`, such as `inputs["aspect_mask"]`.
        dropout: The model's `dropout` setting.
        preprocessor: Gives those inputs. It is chosen when the text is first read.
        outputs: The probabilities, and then the outputs of any `layers.Head`s.
        span_finder: A head that finds spans, if the network has one of its own.
    """

    preprocessor: Preprocessor

    def __init__(self, num_classes: int, dropout: float) -> None:
        self.num_classes = num_classes
        self.dropout = dropout
        self.inputs = FeatureInputs()
        self.outputs: list[Tensor] = []
        self.span_finder: keras.Layer | None = None

    def classify(
        self,
        features: Tensor | Sequence[Tensor],
        *,
        dropout: float | None = None,
        heads: Sequence[Tensor] = (),
    ) -> None:
        """Ends the network with dropout and a softmax layer over the labels.

        Args:
            features: A tensor of shape `(batch, width)`, or several to concatenate.
            dropout: A rate in place of the model's.
            heads: The outputs of any `layers.Head`s.
        """
        if isinstance(features, tuple | list):
            features = keras.layers.Concatenate(name="features")(list(features))
        rate = self.dropout if dropout is None else dropout
        features = keras.layers.Dropout(rate, name="head_dropout")(features)
        classifier = keras.layers.Dense(
            self.num_classes, "softmax", dtype="float32", name="classifier"
        )
        self.outputs = [classifier(features), *heads]


class Architecture(AspectClassifier):
    """An `AspectClassifier` that wires its own graph from keyword settings.

    Subclass `BackboneArchitecture` or `WordVectorArchitecture`, and write `build_graph`.
    Its keyword arguments become settings: `create`, `with_settings` and `--set` take
    them, and a stored model holds them.

    Args:
        graph: The ends of the network, from one of those two classes.
        labels: The names of the classes, in order.
        shared_settings: The arguments of that class, which are stored too.
        context: Whether the model reads the whole "text", or the aspect's "sentence".
        categories: The fixed list of aspects, for a model of categories. `create` takes
            it from the rows.

    Attributes:
        names: The names by which `create` makes this class, each with its settings.
            A subclass sets them, and `models.NAMES` lists ours.
        takes_categories: Whether the network works for an aspect that is not in the text.
        settings: All the arguments that the model was made with.
    """

    names: ClassVar[Mapping[str, Settings]] = {}
    takes_categories = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        clashes = cls._graph_parameters().keys() & cls._constructor_settings().keys()
        if clashes:
            raise TypeError(
                f"{cls.__name__}.build_graph cannot have the argument `{min(clashes)}`, "
                "which is a setting of its base class. For another default, put it in "
                "`names`."
            )
        if not cls.__module__.startswith(f"{PACKAGE}."):
            # So that a user's stored model opens once the user's module is imported.
            keras.saving.register_keras_serializable()(cls)

    def __init__(
        self,
        graph: Graph,
        labels: Sequence[str],
        shared_settings: Settings,
        *,
        context: str = "text",
        categories: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        check_choice("context", context, CONTEXTS)
        own_settings = {}
        for name, parameter in self._graph_parameters().items():
            if name in kwargs:
                own_settings[name] = kwargs.pop(name)
            elif parameter.default is not parameter.empty:
                own_settings[name] = parameter.default
        self.build_graph(graph, **own_settings)
        if not graph.outputs:
            raise ValueError(
                f"{type(self).__name__}.build_graph must end with `graph.classify`."
            )

        settings = {"context": context} | shared_settings | own_settings
        preprocessor = graph.preprocessor
        preprocessor.context = context
        span_finder = self._span_finder(graph, settings, bool(categories))
        if span_finder is not None:
            kwargs["span_finder"] = span_finder
        if categories:
            self._check_categories(settings, preprocessor)
            settings["categories"] = list(categories)
            preprocessor = CategoryPreprocessor(
                preprocessor.tokenizer,
                categories,
                lists_all="span_finder" in kwargs,
                max_length=preprocessor.max_length,
            )
        super().__init__(
            graph.inputs,
            graph.outputs,
            preprocessor=preprocessor,
            labels=labels,
            from_logits=False,
            **kwargs,
        )
        self.settings = types.MappingProxyType(settings)

    def build_graph(self, graph: Any) -> None:
        """Wires the network: it reads the text from `graph`, and calls `graph.classify`.

        It runs once, before the model exists, so it should not use `self`'s attributes.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `build_graph`.")

    def _span_finder(
        self, graph: Graph, settings: Settings, has_categories: bool
    ) -> keras.Layer | None:
        """Returns the head that gives the model `analyze`, if it has one."""
        return graph.span_finder

    @classmethod
    def _check_categories(cls, settings: Settings, preprocessor: Preprocessor) -> None:
        """Refuses whatever goes by the aspect's place in the text."""
        if not cls.takes_categories or preprocessor.input_form == "separate":
            raise ValueError(
                "This model needs the aspect's place, and a category has none. "
                "Use c-roberta, c-bert, c-atae-lstm, one of their twins, or aoa."
            )
        in_use = {
            "`posce` (--posce)": settings["posce"],
            "`finder`": settings.get("finder"),
            "`context`": preprocessor.context != "text",
        }
        for name, is_used in in_use.items():
            if is_used:
                raise ValueError(
                    f"{name} goes by the aspect's place, and a category has none."
                )

    @classmethod
    def known_settings(cls) -> Settings:
        """Returns the type of each setting that `create` and `with_settings` take."""
        known = super().known_settings() | cls._constructor_settings()
        for name, parameter in cls._graph_parameters().items():
            if parameter.annotation is parameter.empty:
                known[name] = type(parameter.default)
            else:
                known[name] = parameter.annotation
        return known

    @classmethod
    def _constructor_settings(cls) -> Settings:
        known: Settings = {}
        for base in reversed(cls.__mro__):
            if issubclass(base, Architecture):
                known |= keyword_settings(base.__init__)
        return known

    @classmethod
    def _graph_parameters(cls) -> dict[str, inspect.Parameter]:
        """Returns the named arguments of `build_graph` that follow the graph."""
        signature = inspect.signature(cls.build_graph, eval_str=True)
        _self, _graph, *parameters = signature.parameters.values()
        return {
            parameter.name: parameter
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def _rebuilt(self, settings: Settings) -> Self:
        model = type(self).from_config(self.get_config() | settings)
        lost = copy_weights(self, model)
        if lost:
            changes = {key: value for key, value in settings.items() if key != "backbone"}
            raise ValueError(
                f"With {changes}, the trained weight {lost[0].path} would be lost. "
                "Only a new model can take that."
            )
        return model

    def _graph_config(self) -> Settings:
        return self.settings | {"dtype": self.dtype_policy.name}

    @classmethod
    def _from_graph_config(cls, config: Settings) -> Self:
        with dtype_policy(config.pop("dtype")):
            return cls(**cls._deserialize_arguments(config))

    @classmethod
    def _deserialize_arguments(cls, config: Settings) -> Settings:
        """Returns the constructor's arguments, with stored objects made again."""
        return config


def complex_twins(name: str, real: Settings, *ablations: str) -> dict[str, Settings]:
    """Returns the `names` of a real model's complex twin, and of its ablations."""
    names = {name: real | {"form": "linear"}}
    for form in ablations:
        names[f"{name}-{form}"] = real | {"form": form}
    return names
