"""Shapley values of words, for PosCE and for explanations."""
