"""Layers for your own models. A complex tensor is a `(real, imaginary)` pair."""

from keras_cabsa.layers.aspect_attention import AspectAttention
from keras_cabsa.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.layers.complex_attention import ComplexAttention
from keras_cabsa.layers.complex_dense import ComplexDense
from keras_cabsa.layers.complex_embedding import ComplexEmbedding
from keras_cabsa.layers.complex_projection import ComplexProjection
from keras_cabsa.layers.dual_lstm import DualLSTM
from keras_cabsa.layers.masked_pooling import MaskedPooling
from keras_cabsa.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.layers.sequence_lstm import SequenceLSTM

__all__ = [
    "AspectAttention",
    "BackboneEncoder",
    "ComplexAttention",
    "ComplexDense",
    "ComplexEmbedding",
    "ComplexProjection",
    "DualLSTM",
    "MaskedPooling",
    "PosCEEmbedding",
    "SequenceLSTM",
]
