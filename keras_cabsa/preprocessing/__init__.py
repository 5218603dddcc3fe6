"""From text and an aspect's span to words, pieces and a network's features."""

from keras_cabsa.preprocessing.audio_preprocessor import AudioPreprocessor
from keras_cabsa.preprocessing.category_preprocessor import CategoryPreprocessor
from keras_cabsa.preprocessing.encoded import Encoded
from keras_cabsa.preprocessing.features import FeatureInputs
from keras_cabsa.preprocessing.preprocessor import Preprocessor
from keras_cabsa.preprocessing.sentence_piece import SentencePieceTokenizer
from keras_cabsa.preprocessing.tokenizers import (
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
