"""The settings that the two papers train with."""

from typing import Any

from keras_cabsa.src.models.architectures.atae_lstm import ATAELSTMClassifier
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
)
from keras_cabsa.src.models.architectures.lstm import LSTMClassifier
from keras_cabsa.src.models.architectures.transformer import TransformerClassifier
from keras_cabsa.src.utils.checks import check_choice

# The architectures that the complex-valued paper gives a real and a complex form.
_TWINNED = (LSTMClassifier, ATAELSTMClassifier, TransformerClassifier)
_PLAIN_ADAM = {"warmup": None, "epsilon": 1e-7, "global_clipnorm": None}
Settings = dict[str, Any]


def paper_settings(
    name: str, architecture: type, paper: bool | str, posce: bool
) -> tuple[Settings, Settings]:
    """Returns the network's settings and the optimizer's."""
    check_choice("paper", paper, (True, "complex", "posce"))
    is_twinned = architecture in _TWINNED and name != "bert-ada"
    if paper == "complex" and not is_twinned:
        raise ValueError(
            f'`paper="complex"` is for the complex models and their twins, not {name}.'
        )
    is_complex = paper == "complex" or (paper is True and is_twinned and not posce)
    if is_complex:
        return _complex_paper(name, architecture)
    return _posce_paper(architecture)


def _posce_paper(architecture: type) -> tuple[Settings, Settings]:
    optimizer = _PLAIN_ADAM | {"l2": 1e-5}
    if not issubclass(architecture, BackboneArchitecture):
        return {}, optimizer | {"learning_rate": 1e-3}
    settings: Settings = {"train_embeddings": True}
    if architecture is TransformerClassifier:
        settings |= {"share_sentences": False, "pooling": "mean"}
    return settings, optimizer | {"learning_rate": 1e-5}


def _complex_paper(name: str, architecture: type) -> tuple[Settings, Settings]:
    if architecture is not TransformerClassifier:
        return {"dropout": 0.0}, _PLAIN_ADAM | {"learning_rate": 1e-4}
    settings: Settings = {"train_embeddings": True, "share_sentences": False}
    settings["pooling"] = "aspect" if "roberta" in name else "first"
    if name.startswith("c-bert"):  # Sec. 4.3.3 gives the text and the aspect apart.
        settings["input_form"] = "separate"
    return settings, _PLAIN_ADAM | {"learning_rate": 2e-5}
