"""Aspect classifiers: by name through `create`, or as classes."""

from keras_cabsa.models.aspect_classifier import AspectClassifier
from keras_cabsa.models.atae_lstm import ATAELSTMClassifier
from keras_cabsa.models.lstm import LSTMClassifier
from keras_cabsa.models.names import NAMES, create
from keras_cabsa.models.storage import load
from keras_cabsa.models.transformer import TransformerClassifier

__all__ = [
    "NAMES",
    "ATAELSTMClassifier",
    "AspectClassifier",
    "LSTMClassifier",
    "TransformerClassifier",
    "create",
    "load",
]
