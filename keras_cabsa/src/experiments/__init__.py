"""Recipes, folds, scores and comparisons."""
