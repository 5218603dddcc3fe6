"""Labelled rows, their file formats, and the named data sets."""
