"""Shapley values of words: sampling designs, the model as a game, and estimators."""

from keras_cabsa.src.shapley.designs import (
    Design,
    exact_design,
    leverage_design,
    permutation_design,
)
from keras_cabsa.src.shapley.estimators import (
    ShapleyValues,
    corpus_values,
    game_values,
    sentence_values,
)
from keras_cabsa.src.shapley.game import Cost, WordGame
from keras_cabsa.src.shapley.table import position_table

__all__ = [
    "Cost",
    "Design",
    "ShapleyValues",
    "WordGame",
    "corpus_values",
    "exact_design",
    "game_values",
    "leverage_design",
    "permutation_design",
    "position_table",
    "sentence_values",
]
