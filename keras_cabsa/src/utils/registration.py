"""Registers our classes with Keras, without importing it.

Keras imports no third-party module on its own, and `import keras_cabsa` must not import
Keras. So once Keras is there, each class gets a placeholder that imports the real one.
"""

import importlib
from types import ModuleType
from typing import Any, TypeVar

import wrapt

PACKAGE = "keras_cabsa"
Class = TypeVar("Class", bound=type)
# The classes that stored files name, by the public module that offers them.
STORED_CLASSES = {
    "layers": (
        "AspectAttention",
        "AspectTagger",
        "AspectTransform",
        "AttentionOverAttention",
        "BackboneEncoder",
        "BidirectionalLSTM",
        "CategoryDetector",
        "ComplexAttention",
        "ComplexDense",
        "ComplexDropout",
        "ComplexEmbedding",
        "ComplexProjection",
        "DotAttention",
        "DualLSTM",
        "GatherSteps",
        "Head",
        "LCFHeads",
        "MaskedPooling",
        "MultiHeadAdditiveAttention",
        "OpinionFinder",
        "PooledConvolution",
        "PosCEEmbedding",
        "RequestHead",
        "SequenceLSTM",
        "SpeechFeatures",
    ),
    "models": (
        "AENClassifier",
        "AOAClassifier",
        "ATAELSTMClassifier",
        "AspectClassifier",
        "Ensemble",
        "LCFClassifier",
        "LSTMClassifier",
        "MCNNLSTMClassifier",
        "MDREClassifier",
        "MHA2Classifier",
        "TDLSTMClassifier",
        "TNetClassifier",
        "TransformerClassifier",
    ),
    "preprocessing": (
        "AudioPreprocessor",
        "BytePairTokenizer",
        "CategoryPreprocessor",
        "Preprocessor",
        "SentencePieceTokenizer",
        "WordPieceTokenizer",
        "WordTokenizer",
    ),
    "training": (
        "Accuracy",
        "MacroF1",
        "OnLabelledRows",
        "ScheduledAdam",
        "SmoothedCrossentropy",
    ),
}


def serializable(kind: Class) -> Class:
    """Lets Keras store a class. Stored files hold its name, so never rename it.

    List it in `STORED_CLASSES` too.
    """

    def register(keras: ModuleType) -> None:
        keras.saving.register_keras_serializable(PACKAGE)(kind)

    wrapt.register_post_import_hook(register, "keras")
    return kind


def register_with_keras() -> None:
    """Has each of `STORED_CLASSES` registered as soon as Keras is imported."""
    wrapt.register_post_import_hook(_add_placeholders, "keras")


def _add_placeholders(keras: ModuleType) -> None:
    registry = keras.saving.get_custom_objects()
    for module, names in STORED_CLASSES.items():
        for name in names:
            placeholder = _placeholder(f"{PACKAGE}.{module}", name)
            registry.setdefault(f"{PACKAGE}>{name}", placeholder)


def _placeholder(module: str, name: str) -> type:
    """Returns a stand-in for a class, which imports it when a stored file names it."""

    class Placeholder:
        @staticmethod
        def from_config(config: dict[str, Any]) -> Any:
            return getattr(importlib.import_module(module), name).from_config(config)

    return Placeholder
