"""Callbacks for `fit`."""

from keras_cabsa.callbacks.keep_best import KeepBest
from keras_cabsa.callbacks.posce import PosCE

__all__ = ["KeepBest", "PosCE"]
