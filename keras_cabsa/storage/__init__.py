"""Stored models: .keras files, presets, and what each older format lacks."""
