"""Whole ways to train: one model, or one member a fold."""

from keras_cabsa.recipes.folds import Folds, train_folds
from keras_cabsa.recipes.recipe import Recipe
from keras_cabsa.recipes.table import best

__all__ = ["Folds", "Recipe", "best", "train_folds"]
