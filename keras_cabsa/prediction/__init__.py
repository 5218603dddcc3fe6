"""Runs a trained model: its network, its answers, its findings and their scores."""
