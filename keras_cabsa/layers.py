"""Layers for your own models. A complex tensor is a `(real, imaginary)` pair."""

from keras_cabsa.src.layers.aspect_attention import AspectAttention
from keras_cabsa.src.layers.backbone_encoder import BackboneEncoder
from keras_cabsa.src.layers.baselines.additive_attention import MultiHeadAdditiveAttention
from keras_cabsa.src.layers.baselines.aspect_transform import AspectTransform
from keras_cabsa.src.layers.baselines.attention_over_attention import (
    AttentionOverAttention,
)
from keras_cabsa.src.layers.baselines.bidirectional_lstm import BidirectionalLSTM
from keras_cabsa.src.layers.baselines.dot_attention import DotAttention
from keras_cabsa.src.layers.baselines.gather_steps import GatherSteps
from keras_cabsa.src.layers.baselines.lcf_heads import LCFHeads
from keras_cabsa.src.layers.baselines.pooled_convolution import PooledConvolution
from keras_cabsa.src.layers.baselines.speech_features import SpeechFeatures
from keras_cabsa.src.layers.complex_attention import ComplexAttention
from keras_cabsa.src.layers.complex_dense import ComplexDense
from keras_cabsa.src.layers.complex_dropout import ComplexDropout
from keras_cabsa.src.layers.complex_embedding import ComplexEmbedding
from keras_cabsa.src.layers.complex_projection import ComplexProjection
from keras_cabsa.src.layers.dual_lstm import DualLSTM
from keras_cabsa.src.layers.heads.aspect_tagger import AspectTagger
from keras_cabsa.src.layers.heads.category_detector import CategoryDetector
from keras_cabsa.src.layers.heads.head import Head, RequestHead
from keras_cabsa.src.layers.heads.opinion_finder import OpinionFinder
from keras_cabsa.src.layers.masked_pooling import MaskedPooling
from keras_cabsa.src.layers.posce_embedding import PosCEEmbedding
from keras_cabsa.src.layers.sequence_lstm import SequenceLSTM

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
