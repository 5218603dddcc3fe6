"""Layers for your own models. A complex tensor is a `(real, imaginary)` pair."""

from keras_cabsa.layers.additive_attention import MultiHeadAdditiveAttention
from keras_cabsa.layers.aspect_attention import AspectAttention
from keras_cabsa.layers.aspect_tagger import AspectTagger
from keras_cabsa.layers.aspect_transform import AspectTransform
from keras_cabsa.layers.attention_over_attention import AttentionOverAttention
from keras_cabsa.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.layers.bidirectional_lstm import BidirectionalLSTM
from keras_cabsa.layers.category_detector import CategoryDetector
from keras_cabsa.layers.complex_attention import ComplexAttention
from keras_cabsa.layers.complex_dense import ComplexDense
from keras_cabsa.layers.complex_dropout import ComplexDropout
from keras_cabsa.layers.complex_embedding import ComplexEmbedding
from keras_cabsa.layers.complex_projection import ComplexProjection
from keras_cabsa.layers.dot_attention import DotAttention
from keras_cabsa.layers.dual_lstm import DualLSTM
from keras_cabsa.layers.gather_steps import GatherSteps
from keras_cabsa.layers.head import Head
from keras_cabsa.layers.lcf_heads import LCFHeads
from keras_cabsa.layers.masked_pooling import MaskedPooling
from keras_cabsa.layers.opinion_finder import OpinionFinder
from keras_cabsa.layers.pooled_convolution import PooledConvolution
from keras_cabsa.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.layers.request_head import RequestHead
from keras_cabsa.layers.sequence_lstm import SequenceLSTM
from keras_cabsa.layers.speech_features import SpeechFeatures

__all__ = [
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
]
