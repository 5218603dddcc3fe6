"""Layers that add an output to a model, or find spans."""
