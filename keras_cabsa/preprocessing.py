"""From text and an aspect's span to words, pieces and a network's features."""

from keras_cabsa.src.data.preprocessing.audio import AudioPreprocessor
from keras_cabsa.src.data.preprocessing.categories import CategoryPreprocessor
from keras_cabsa.src.data.preprocessing.features import Encoded, FeatureInputs
from keras_cabsa.src.data.preprocessing.preprocessor import Preprocessor
from keras_cabsa.src.data.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.src.data.preprocessing.tokenizers import (
    BytePairTokenizer,
    Tokenizer,
    WordPieceTokenizer,
    WordTokenizer,
)

__all__ = [
    "AudioPreprocessor",
    "BytePairTokenizer",
    "CategoryPreprocessor",
    "Encoded",
    "FeatureInputs",
    "Preprocessor",
    "SentencePieceTokenizer",
    "Tokenizer",
    "WordPieceTokenizer",
    "WordTokenizer",
]
