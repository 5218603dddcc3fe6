"""Scores, comparisons, explanations and their pictures."""

from keras_cabsa.src.experiments.comparison import Comparison, compare
from keras_cabsa.src.experiments.scores import Report, score, score_probabilities
from keras_cabsa.src.shapley.explanation import Explanation, explain
from keras_cabsa.src.shapley.plots import plot_attention, plot_posce

__all__ = [
    "Comparison",
    "Explanation",
    "Report",
    "compare",
    "explain",
    "plot_attention",
    "plot_posce",
    "score",
    "score_probabilities",
]
