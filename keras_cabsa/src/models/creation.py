"""Makes a model by the name that its class gives itself."""

import warnings
from typing import Any

from keras_cabsa.src.backbones.checkpoints import load
from keras_cabsa.src.data.datasets.reading import as_dataset
from keras_cabsa.src.data.datasets.vectors import WordVectors, load_vectors
from keras_cabsa.src.data.preprocessing.categories import category_words
from keras_cabsa.src.data.preprocessing.tokenizers import WordTokenizer
from keras_cabsa.src.models import warm_start
from keras_cabsa.src.models.architectures.architecture import Architecture
from keras_cabsa.src.models.paper_settings import paper_settings
from keras_cabsa.src.utils.checks import check_choice, check_settings, keyword_settings
from keras_cabsa.src.utils.graphs import dtype_policy


def architectures() -> dict[str, Any]:
    """Returns the class of each name, a user's own subclasses included."""
    kinds = [Architecture]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return {name: kind for kind in kinds for name in vars(kind).get("names", ())}


def default_backbone(name: str) -> str | None:
    """Returns a named model's backbone, or None for a model on word vectors."""
    check_choice("name", name, sorted(architectures()))
    kind = architectures()[name]
    return kind.names[name].get("backbone", getattr(kind, "default_backbone", None))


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
    dtype: str | None = None,
    paper: bool | str = False,
    start: str | None = None,
    **settings: Any,
) -> Architecture:
    """Builds and compiles a named model.

    Args:
        name: One of `NAMES`.
        train: The training rows, which give the labels, categories and vocabulary.
        posce: Whether to add the layer that `callbacks.PosCE` updates.
        backbone: For a transformer: a KerasHub preset, an `hf://` name, a folder,
            or an object together with its `tokenizer`.
        vectors: For the other models: "glove" (the default), a file, or
            `datasets.WordVectors`.
        learning_rate: The peak rate, in place of the family's.
        weight_decay, global_clipnorm: As in Keras's optimizers. On a backbone, gradients
            are clipped to 1 by default, and 0 turns that off.
        dtype: A policy such as "mixed_bfloat16", in place of Keras's global one.
        paper: Whether to start from a paper's settings in place of ours: "complex" or
            "posce". True takes the first for a complex model or its twin without PosCE.
        start: A stored transformer, such as "reviews-base", whose backbone, adapters and
            head the new model starts from. It may have other labels, and then its last
            layer is not used. `backbone` then says where a preset's base is.
        **settings: Arguments of the model's class, such as `lora_rank`.
    """
    usual_backbone, architecture = default_backbone(name), architectures()[name]
    check_settings(name, settings, settings_of(name))
    if vectors is not None if usual_backbone else (backbone, tokenizer) != (None, None):
        takes = "`backbone`, not `vectors`" if usual_backbone else "`vectors` only"
        raise ValueError(f"{name} takes {takes}.")
    changes = {
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "global_clipnorm": global_clipnorm,
    }
    changes = {key: value for key, value in changes.items() if value is not None}
    if paper:
        published, optimizer = paper_settings(name, architecture, paper, posce)
        settings, changes = published | settings, optimizer | changes
    train = as_dataset(train, labelled=True, categories=settings.get("categories"))
    train.label_ids()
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
        if not usual_backbone:
            raise ValueError(f"`start` is for the models on a backbone, not {name}.")
        source = warm_start.load_start(start, backbone)
        backbone, tokenizer = source.base.values()
        settings = warm_start.inherited(source) | settings
    with dtype_policy(dtype):
        parts: tuple[Any, ...]
        if usual_backbone:
            named = usual_backbone if backbone is None else backbone
            parts = load(named, tokenizer)
        elif isinstance(vectors, WordVectors):
            parts = (vectors,)
        else:
            words = WordTokenizer([]).distinct_words(
                [*train.sentences, *map(category_words, train.categories)]
            )
            parts = (load_vectors(vectors or "glove", words=words),)
        own = {k: x for k, x in architecture.names[name].items() if k != "backbone"}
        settings = own | settings | {"posce": posce, "name": name}
        model = architecture(*parts, train.labels, **settings)
    if start is not None:
        warm_start.take_weights(model, source)
    if paper:  # The epochs are the PosCE paper's.
        model.default_batch_size, model.default_epochs = 16, 20
    if changes:
        model.change_optimizer(**changes)
    return model


def settings_of(name: str) -> dict[str, Any]:
    """Returns the type of each setting that `create` takes for a named model."""
    return keyword_settings(create) | architectures()[name].known_settings()
