"""Aspect classifiers: by name through `create`, or as classes."""

from keras_cabsa.models.aen import AENClassifier
from keras_cabsa.models.aoa import AOAClassifier
from keras_cabsa.models.atae_lstm import ATAELSTMClassifier
from keras_cabsa.models.lcf_atepc import LCFClassifier
from keras_cabsa.models.loading import load
from keras_cabsa.models.lstm import LSTMClassifier
from keras_cabsa.models.mcnn_lstm import MCNNLSTMClassifier
from keras_cabsa.models.mdre import MDREClassifier
from keras_cabsa.models.mha2 import MHA2Classifier
from keras_cabsa.models.names import architectures, create
from keras_cabsa.models.td_lstm import TDLSTMClassifier
from keras_cabsa.models.tnet import TNetClassifier
from keras_cabsa.models.transformer import TransformerClassifier
from keras_cabsa.tasks.adaptation import adapt_backbone
from keras_cabsa.tasks.aspect_classifier import AspectClassifier
from keras_cabsa.tasks.ensemble import Ensemble

NAMES = tuple(sorted(architectures()))

__all__ = [
    "NAMES",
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
    "adapt_backbone",
    "create",
    "load",
]
