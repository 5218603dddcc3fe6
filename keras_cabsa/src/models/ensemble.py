"""Several trained models that answer as one."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.preprocessing.features import FeatureInputs
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.prediction.network import MeanNetwork
from keras_cabsa.src.models.prediction.predictor import Predictor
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
        self, members: Iterable[Any], *, share_bases: bool = True, **kwargs: Any
    ) -> None:
        kept: list[Any] = []
        for member in members:  # One at a time, so that spare bases can be freed.
            check_alike(kept[0] if kept else member, member)
            owners = (x for x in kept if share_bases and _have_equal_bases(x, member))
            owner = next(owners, None)
            kept.append(member if owner is None else member.on_base_of(owner))
        if len(kept) < 2:
            raise ValueError(f"`members` must be two or more models, got {len(kept)}.")
        inputs, first = FeatureInputs(), kept[0]
        outputs = [_answer(each, inputs, f"member_{at}") for at, each in enumerate(kept)]
        super().__init__(
            inputs,
            keras.layers.Average(dtype="float32", name="mean")(outputs),
            preprocessor=first.preprocessor,
            labels=first.labels,
            from_logits=False,
            **{"name": f"{first.name}-ensemble"} | kwargs,
        )
        network = MeanNetwork(self.predictor.network, kept)
        self.predictor = Predictor(
            self, network, from_logits=False, max_rows=first.preprocessor.max_rows
        )
        self.fields, self.side_layers = first.fields, list(first.side_layers)
        self.span_finder, self.finds_aspects = first.span_finder, first.finds_aspects
        self.training_data = [note for each in kept for note in each.training_data]

    @property
    def members(self) -> tuple[AspectClassifier, ...]:
        network: Any = self.predictor.network
        return tuple(each.model for each in network.members)

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """Is refused: members that train together would stop making different errors."""
        raise ValueError(
            "An ensemble does not train. Train new members with `recipes.train_folds` "
            "(--folds), or go on with one of `model.members`."
        )

    def _graph_config(self) -> dict[str, Any]:
        configs, owners = {}, []
        for at, member in enumerate(self.members):
            config = keras.saving.serialize_keras_object(member)
            config.pop("compile_config", None)
            sharing = (i for i in range(at) if _shares_base(self.members[i], member))
            owners.append(next(sharing, at))
            if owners[-1] != at:
                del config["config"]["backbone"], config["config"]["tokenizer"]
            configs[f"member_{at}"] = config
        return {"members": configs, "base_owners": owners}

    @classmethod
    def _from_graph_config(cls, config: dict[str, Any]) -> Any:
        members: list[Any] = []
        stored, owners = config.pop("members").values(), config.pop("base_owners")
        for each, owner in zip(stored, owners, strict=True):
            own = each["config"]
            if "lora_rank" in own and "backbone" not in own:
                each = each | {"config": own | members[owner].base}
            members.append(keras.saving.deserialize_keras_object(each))
        del config["labels"]
        # The weights are not loaded yet, so equal ones would prove nothing.
        return cls(members, share_bases=False, **config)


def _answer(member: AspectClassifier, inputs: FeatureInputs, name: str) -> Any:
    # A plain model, so that the member's optimizer and metrics are not stored.
    network = keras.Model(member.input, member.output, name=name)
    outputs = network(inputs.select(member.feature_names))
    return keras.ops.softmax(outputs) if member.predictor.from_logits else outputs


def _shares_base(first: Any, member: Any) -> bool:
    on_backbones = all(isinstance(x, BackboneArchitecture) for x in (first, member))
    return on_backbones and member.backbone is first.backbone


def check_alike(first: AspectClassifier, member: AspectClassifier) -> None:
    if member.labels != first.labels:
        raise ValueError(
            f"`members` must have one set of labels, got {first.labels} and "
            f"{member.labels}."
        )
    ours, theirs = (
        reader.get_config() | {"tokenizer": reader.tokenizer.get_config()}
        for reader in (first.preprocessor, member.preprocessor)
    )
    if ours != theirs:
        raise ValueError(
            "`members` must read text alike: with one vocabulary, `input_form`, "
            "`max_length` and `context`."
        )


def _have_equal_bases(*models: Any) -> bool:
    if not all(
        isinstance(each, BackboneArchitecture) and each.get_layer("encoder").lora_rank
        for each in models
    ):
        return False
    ours, theirs = (each.backbone.weights for each in models)
    return len(ours) == len(theirs) and all(
        np.array_equal(a.numpy(), b.numpy()) for a, b in zip(ours, theirs, strict=True)
    )
