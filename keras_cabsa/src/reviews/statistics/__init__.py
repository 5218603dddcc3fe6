"""Counts of reviews, and the claims that they support."""
