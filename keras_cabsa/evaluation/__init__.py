"""Scores, comparisons, explanations and their pictures."""

from keras_cabsa.evaluation.comparing import compare
from keras_cabsa.evaluation.comparison import Comparison
from keras_cabsa.evaluation.explanation import Explanation, explain
from keras_cabsa.evaluation.plots import plot_attention, plot_posce
from keras_cabsa.evaluation.scores import Report, score, score_probabilities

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
