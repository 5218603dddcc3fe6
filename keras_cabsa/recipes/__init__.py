"""Whole ways to train: one model, or one member a fold."""

from keras_cabsa.recipes.folds import Folds, train_folds
from keras_cabsa.recipes.holdout import Trained, train
from keras_cabsa.recipes.most_accurate import best
from keras_cabsa.recipes.recipe import Recipe

__all__ = ["Folds", "Recipe", "Trained", "best", "train", "train_folds"]
