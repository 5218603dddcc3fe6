"""Aspect classifiers: by name through `create`, or as classes."""

from typing import TYPE_CHECKING, Any

from keras_cabsa.src.models.adaptation import adapt_backbone
from keras_cabsa.src.models.architectures.aen import AENClassifier
from keras_cabsa.src.models.architectures.aoa import AOAClassifier
from keras_cabsa.src.models.architectures.atae_lstm import ATAELSTMClassifier
from keras_cabsa.src.models.architectures.backbone_architecture import (
    BackboneArchitecture,
    BackboneGraph,
)
from keras_cabsa.src.models.architectures.lcf_atepc import LCFClassifier
from keras_cabsa.src.models.architectures.lstm import LSTMClassifier
from keras_cabsa.src.models.architectures.mcnn_lstm import MCNNLSTMClassifier
from keras_cabsa.src.models.architectures.mdre import MDREClassifier
from keras_cabsa.src.models.architectures.mha2 import MHA2Classifier
from keras_cabsa.src.models.architectures.td_lstm import TDLSTMClassifier
from keras_cabsa.src.models.architectures.tnet import TNetClassifier
from keras_cabsa.src.models.architectures.transformer import TransformerClassifier
from keras_cabsa.src.models.architectures.word_vector_architecture import (
    WordVectorArchitecture,
    WordVectorGraph,
)
from keras_cabsa.src.models.aspect_classifier import AspectClassifier
from keras_cabsa.src.models.creation import architectures, create
from keras_cabsa.src.models.ensemble import Ensemble
from keras_cabsa.src.models.loading import load

if TYPE_CHECKING:
    from keras_cabsa.src.experiments.sklearn_classifier import SKLearnAspectClassifier

NAMES = tuple(sorted(architectures()))

__all__ = [
    "NAMES",
    "AENClassifier",
    "AOAClassifier",
    "ATAELSTMClassifier",
    "AspectClassifier",
    "BackboneArchitecture",
    "BackboneGraph",
    "Ensemble",
    "LCFClassifier",
    "LSTMClassifier",
    "MCNNLSTMClassifier",
    "MDREClassifier",
    "MHA2Classifier",
    "SKLearnAspectClassifier",
    "TDLSTMClassifier",
    "TNetClassifier",
    "TransformerClassifier",
    "WordVectorArchitecture",
    "WordVectorGraph",
    "adapt_backbone",
    "create",
    "load",
]


def __getattr__(name: str) -> Any:
    if name != "SKLearnAspectClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Only now, since importing scikit-learn takes a second.
    from keras_cabsa.src.experiments.sklearn_classifier import SKLearnAspectClassifier

    return globals().setdefault(name, SKLearnAspectClassifier)
