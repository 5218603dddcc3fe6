"""Several trained models that answer as one."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Self, cast

import keras
import numpy as np

from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.network import MeanNetwork
from keras_cabsa.src.models.prediction.predictor import Predictor
from keras_cabsa.src.utils.backends import Tensor
from keras_cabsa.src.utils.registration import serializable


@serializable
class Ensemble(AspectClassifier):
    """Averages its members' probabilities, and is stored and exported as one model.

    Members with adapters on equal bases share one copy of the base. If the first member
    finds aspects, the ensemble finds those that it does, and all members label them.
    The members' own temperatures are not used. `recipes.train_folds` makes an ensemble.

    Args:
        members: Two or more trained models, with the same labels and preprocessing.
        share_bases: Whether to look for equal bases.
    """

    def __init__(
        self,
        members: Iterable[AspectClassifier],
        *,
        share_bases: bool = True,
        **kwargs: Any,
    ) -> None:
        kept: list[AspectClassifier] = []
        for member in members:  # One at a time, so that spare bases can be freed.
            if kept:
                check_alike(kept[0], member)
            kept.append(_on_an_equal_base(member, kept) if share_bases else member)
        if len(kept) < 2:
            raise ValueError(f"`members` must be two or more models, got {len(kept)}.")
        inputs = FeatureInputs()
        first = kept[0]
        outputs = [
            _probabilities(member, inputs, f"member_{index}")
            for index, member in enumerate(kept)
        ]
        kwargs.setdefault("name", f"{first.name}-ensemble")
        super().__init__(
            inputs,
            keras.layers.Average(dtype="float32", name="mean")(outputs),
            preprocessor=first.preprocessor,
            labels=first.labels,
            from_logits=False,
            **kwargs,
        )
        network = MeanNetwork(self.predictor.network, kept)
        self.predictor = Predictor(
            self, network, from_logits=False, max_rows=first.preprocessor.max_rows
        )
        self.fields = first.fields
        self.side_layers = list(first.side_layers)
        self.span_finder = first.span_finder
        self.finds_aspects = first.finds_aspects
        self.training_data = [note for each in kept for note in each.training_data]
        self.provenance.parent = first.provenance.parent

    @property
    def members(self) -> tuple[AspectClassifier, ...]:
        """The models that it averages."""
        network = cast(MeanNetwork, self.predictor.network)
        return tuple(predictor.model for predictor in network.members)

    @property
    def reads_english_only(self) -> bool:
        """Whether all its members do."""
        return all(member.reads_english_only for member in self.members)

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raises, since members that train together stop making different errors."""
        raise ValueError(
            "An ensemble does not train. Train new members with `recipes.train_folds` "
            "(--folds), or go on with one of `model.members`."
        )

    def _graph_config(self) -> dict[str, Any]:
        """Stores each base once, with the first member that stands on it."""
        configs = {}
        owners = []
        for index, member in enumerate(self.members):
            config = keras.saving.serialize_keras_object(member)
            config.pop("compile_config", None)
            owner = _base_owner(self.members, index)
            if owner != index:
                del config["config"]["backbone"]
                del config["config"]["tokenizer"]
            configs[f"member_{index}"] = config
            owners.append(owner)
        return {"members": configs, "base_owners": owners}

    @classmethod
    def _from_graph_config(cls, config: dict[str, Any]) -> Self:
        members: list[Any] = []
        stored_members = config.pop("members").values()
        for stored, owner in zip(stored_members, config.pop("base_owners"), strict=True):
            settings = stored["config"]
            borrows_base = "lora_rank" in settings and "backbone" not in settings
            if borrows_base:
                stored = stored | {"config": settings | members[owner].base}
            members.append(keras.saving.deserialize_keras_object(stored))
        del config["labels"]
        # The weights are not loaded yet, so equal ones would prove nothing.
        return cls(members, share_bases=False, **config)


def _probabilities(member: AspectClassifier, inputs: FeatureInputs, name: str) -> Tensor:
    # A plain model, so that the member's optimizer and metrics are not stored.
    network = keras.Model(member.input, member.output, name=name)
    outputs = network(inputs.select(member.feature_names))
    return keras.ops.softmax(outputs) if member.predictor.from_logits else outputs


def _base_owner(members: Sequence[AspectClassifier], index: int) -> int:
    """Returns the index of the first member with the backbone of the one at `index`."""
    member = members[index]
    if isinstance(member, BackboneArchitecture):
        for owner, other in enumerate(members):
            if (
                isinstance(other, BackboneArchitecture)
                and other.backbone is member.backbone
            ):
                return owner
    return index


def check_alike(first: AspectClassifier, member: AspectClassifier) -> None:
    """Refuses a member whose labels or preprocessing differ from the first one's."""
    if member.labels != first.labels:
        raise ValueError(
            f"`members` must have one set of labels, got {first.labels} and "
            f"{member.labels}."
        )
    if _preprocessing(member) != _preprocessing(first):
        raise ValueError(
            "`members` must read text alike: with one vocabulary, `input_form`, "
            "`max_length` and `context`."
        )


def _preprocessing(model: AspectClassifier) -> dict[str, Any]:
    preprocessor = model.preprocessor
    return preprocessor.get_config() | {"tokenizer": preprocessor.tokenizer.get_config()}


def _on_an_equal_base(
    member: AspectClassifier, earlier: Sequence[AspectClassifier]
) -> AspectClassifier:
    """Returns a copy of `member` on an earlier one's base if that is equal, or itself."""
    if not _has_adapters(member):
        return member
    for other in earlier:
        if _has_adapters(other) and _have_equal_weights(other.backbone, member.backbone):
            return member.on_base_of(other)
    return member


def _has_adapters(model: AspectClassifier) -> bool:
    if not isinstance(model, BackboneArchitecture):
        return False
    return bool(model.get_layer("encoder").lora_rank)


def _have_equal_weights(first: keras.Model, second: keras.Model) -> bool:
    if len(first.weights) != len(second.weights):
        return False
    pairs = zip(first.weights, second.weights, strict=True)
    return all(np.array_equal(one.numpy(), other.numpy()) for one, other in pairs)
