"""Scores, explanations and their pictures."""

from keras_cabsa.evaluation.explanation import Explanation, explain
from keras_cabsa.evaluation.plots import plot_attention, plot_posce
from keras_cabsa.evaluation.scores import Report, score

__all__ = ["Explanation", "Report", "explain", "plot_attention", "plot_posce", "score"]
