"""Whole ways to train: one model, or one member a fold."""

from keras_cabsa.src.experiments.collapse import CollapseError
from keras_cabsa.src.experiments.folds import Folds, train_folds
from keras_cabsa.src.experiments.holdout import Trained, train
from keras_cabsa.src.experiments.recipe import Recipe, best

__all__ = ["CollapseError", "Folds", "Recipe", "Trained", "best", "train", "train_folds"]
