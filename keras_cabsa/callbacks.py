"""Callbacks for `fit`."""

from keras_cabsa.src.experiments.keep_best import KeepBest
from keras_cabsa.src.shapley.posce_callback import PosCE

__all__ = ["KeepBest", "PosCE"]
