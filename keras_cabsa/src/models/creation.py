"""Makes a model by the name that its class gives itself."""

import functools
import importlib
import pkgutil
import warnings
from typing import Any, cast

from keras_cabsa.src.backbones.checkpoints import load
from keras_cabsa.src.data.datasets.dataset import AspectDataset
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.datasets.vectors import WordVectors, load_vectors
from keras_cabsa.src.data.preprocessing.categories import category_words
from keras_cabsa.src.data.preprocessing.tokenizers import WordTokenizer
from keras_cabsa.src.models import warm_start
from keras_cabsa.src.models.architectures.architecture import Architecture
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.paper_settings import paper_settings
from keras_cabsa.src.utils.atomic import AnyPath
from keras_cabsa.src.utils.checks import check_choice, check_settings, keyword_settings
from keras_cabsa.src.utils.graphs import dtype_policy


def architectures() -> dict[str, type[Architecture]]:
    """Returns the class of each name, a user's own subclasses included."""
    _import_built_in_architectures()
    by_name = {}
    waiting = [Architecture]
    while waiting:
        architecture = waiting.pop(0)
        waiting.extend(architecture.__subclasses__())
        for name in vars(architecture).get("names", ()):  # Not those that it inherits.
            by_name[name] = architecture
    return by_name


@functools.cache
def _import_built_in_architectures() -> None:
    """Defines every class of ours, whichever modules the caller has imported."""
    name = f"{__package__}.architectures"
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        importlib.import_module(f"{name}.{module.name}")


def default_backbone(name: str) -> str | None:
    """Returns a named model's backbone, or None for a model on word vectors."""
    check_choice("name", name, sorted(architectures()))
    architecture = architectures()[name]
    class_default = getattr(architecture, "default_backbone", None)
    return architecture.names[name].get("backbone", class_default)


def create(
    name: str,
    train: Any,
    *,
    posce: bool = False,
    backbone: Any = None,
    tokenizer: Any = None,
    vectors: Any = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    global_clipnorm: float | None = None,
    gradient_accumulation_steps: int | None = None,
    dtype: str | None = None,
    paper: bool | str = False,
    start: str | None = None,
    **settings: Any,
) -> Architecture:
    """Builds and compiles a named model.

    Args:
        name: One of `NAMES`, or of the `names` of a class of your own.
        train: The training rows, which give the labels, categories and vocabulary.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        backbone: For a transformer: a KerasHub preset, an `hf://` name, a folder,
            or an object together with its `tokenizer`.
        vectors: For the other models: "glove" (the default), a file, or
            `datasets.WordVectors`.
        learning_rate: The peak rate, in place of the family's.
        weight_decay, global_clipnorm: As in Keras's optimizers. On a backbone, gradients
            are clipped to 1 by default, and 0 turns that off.
        gradient_accumulation_steps: How many batches make one step of the optimizer.
        dtype: A policy such as "mixed_bfloat16", in place of Keras's global one.
        paper: Whether to start from a paper's settings in place of ours: "complex" or
            "posce". True takes the first for a complex model or its twin without PosCE.
        start: A stored transformer, such as "reviews-base", whose backbone, adapters and
            head the new model starts from. It may have other labels, and then its last
            layer is not used. `backbone` then says where a preset's base is.
        **settings: Arguments of the model's class, such as `lora_rank`.
    """
    usual_backbone = default_backbone(name)
    architecture = architectures()[name]
    check_settings(name, settings, settings_of(name))
    if usual_backbone and vectors is not None:
        raise ValueError(f"{name} takes `backbone`, not `vectors`.")
    if not usual_backbone and (backbone is not None or tokenizer is not None):
        raise ValueError(f"{name} takes `vectors` only.")
    if not usual_backbone and start is not None:
        raise ValueError(f"`start` is for the models on a backbone, not {name}.")

    given = {
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "global_clipnorm": global_clipnorm,
        "gradient_accumulation_steps": gradient_accumulation_steps,
    }
    optimizer_changes = {key: value for key, value in given.items() if value is not None}
    if paper:
        published, published_optimizer = paper_settings(name, architecture, paper, posce)
        settings = published | settings
        optimizer_changes = published_optimizer | optimizer_changes

    train = as_dataset(train, labelled=True, categories=settings.get("categories"))
    train.label_ids()  # Raises if a row has no label.
    if train.categories and not isinstance(settings.get("categories"), list | tuple):
        settings["categories"] = train.categories
    if len(train.labels) < 2:
        raise ValueError(f"`train` must have two or more labels, got {train.labels}.")
    if name == "bert-ada" and backbone is None:
        warnings.warn(
            "Without an adapted backbone, bert-ada is bert-spc. Run `adapt_backbone` "
            "(keras-cabsa adapt) first, and pass its folder as `backbone`.",
            stacklevel=2,
        )
    if start is not None:
        source = warm_start.load_start(start, backbone)
        backbone = source.backbone
        tokenizer = source.preprocessor.tokenizer
        settings = warm_start.adapter_settings(source) | settings

    settings = architecture.names[name] | settings
    settings["name"] = name
    settings["posce"] = posce or settings.get("posce", False)
    with dtype_policy(dtype):
        if usual_backbone:
            backbone = usual_backbone if backbone is None else backbone
            settings["backbone"], settings["tokenizer"] = load(backbone, tokenizer)
        else:
            settings["vectors"] = _word_vectors(vectors, train)
        model = architecture(labels=train.labels, **settings)
    if start is not None:
        warm_start.take_weights(cast(BackboneArchitecture, model), source)
    if paper:  # The epochs are the PosCE paper's.
        model.default_batch_size = 16
        model.default_epochs = 20
    if optimizer_changes:
        model.change_optimizer(**optimizer_changes)
    return model


def _word_vectors(
    vectors: WordVectors | AnyPath | None, train: AspectDataset
) -> WordVectors:
    """Returns the vectors given, or loads those that the training rows need."""
    if isinstance(vectors, WordVectors):
        return vectors
    texts = [*train.sentences, *map(category_words, train.categories)]
    words = WordTokenizer([]).distinct_words(texts)
    return load_vectors(vectors or "glove", words=words)


def settings_of(name: str) -> dict[str, Any]:
    """Returns the type of each setting that `create` takes for a named model."""
    return keyword_settings(create) | architectures()[name].known_settings()
