"""Labelled examples: the container, file readers, named data sets and word vectors."""

from keras_cabsa.src.data.datasets.dataset import AspectDataset, Example, Opinion
from keras_cabsa.src.data.datasets.named import NAMES, load, load_split
from keras_cabsa.src.data.datasets.reading import read, read_texts
from keras_cabsa.src.data.datasets.vectors import WordVectors, load_vectors
from keras_cabsa.src.data.files.errors import DataError

__all__ = [
    "NAMES",
    "AspectDataset",
    "DataError",
    "Example",
    "Opinion",
    "WordVectors",
    "load",
    "load_split",
    "load_vectors",
    "read",
    "read_texts",
]
