"""Lets Keras load our saved classes before their modules have been imported.

Keras imports no third-party module on its own, and `import keras_cabsa` must not
import Keras. So once Keras is there, each name gets a placeholder that the real
class replaces on first use.
"""

import importlib
from types import ModuleType
from typing import Any

import wrapt

PACKAGE = "keras_cabsa"
SAVED_CLASSES = {
    "layers": """AspectAttention BackboneEncoder ComplexAttention ComplexDense
        ComplexEmbedding ComplexProjection DualLSTM MaskedPooling PosCEEmbedding
        SequenceLSTM AspectTransform AttentionOverAttention BidirectionalLSTM
        DotAttention GatherSteps LCFHeads MultiHeadAdditiveAttention PooledConvolution
        SpeechFeatures AspectTagger OpinionFinder ComplexDropout""",
    "models": """AspectClassifier ATAELSTMClassifier LSTMClassifier
        TransformerClassifier AENClassifier AOAClassifier LCFClassifier
        MCNNLSTMClassifier MDREClassifier MHA2Classifier TDLSTMClassifier
        TNetClassifier Ensemble""",
    "preprocessing": """AudioPreprocessor BytePairTokenizer Preprocessor
        SentencePieceTokenizer WordPieceTokenizer WordTokenizer""",
    "training": "Accuracy MacroF1 OnLabelledRows ScheduledAdam SmoothedCrossentropy",
}


def register_with_keras() -> None:
    wrapt.register_post_import_hook(_add_placeholders, "keras")


def _add_placeholders(keras: ModuleType) -> None:
    registry = keras.saving.get_custom_objects()
    for module, names in SAVED_CLASSES.items():
        for name in names.split():
            placeholder = _placeholder(registry, module, f"{PACKAGE}>{name}")
            registry.setdefault(f"{PACKAGE}>{name}", placeholder)


def _placeholder(registry: dict[str, Any], module: str, key: str) -> type:
    class Placeholder:
        @staticmethod
        def from_config(config: dict[str, Any]) -> Any:
            importlib.import_module(f"{PACKAGE}.{module}")
            return registry[key].from_config(config)

    return Placeholder
