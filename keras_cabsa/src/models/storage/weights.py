"""Pairs weights by their names.

A hash of everything that can change a model's answers.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.utils.folders import source_hash


def weights_by_path(model: keras.Model) -> dict[tuple[str, int], keras.Variable]:
    """Paths can repeat, so each is paired with how often it came before."""
    seen, weights = Counter[str](), {}
    for weight in model.weights:
        weights[weight.path, seen[weight.path]] = weight
        seen[weight.path] += 1
    return weights


def paired(
    stored: Iterable[tuple[str, Any]],
    weights: Sequence[keras.Variable],
    optional: Collection[int],
) -> Iterator[tuple[keras.Variable, Any]]:
    """Yields each weight with the stored value of its path.

    Order decides only among equal paths, and among those that Keras has numbered anew.
    The weights whose `id` is `optional` need no value.
    """
    families: dict[str, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for weight in weights:
        families[_unnumbered(weight.path)][0].append(weight)
    for path, value in stored:
        families[_unnumbered(path)][1].append((path, value))
    for name, (ours, theirs) in families.items():
        if not {path for path, _ in theirs} <= {weight.path for weight in ours}:
            yield from _in_order(name, ours, [value for _, value in theirs], optional)
            continue
        for path in dict.fromkeys(weight.path for weight in ours):
            named = [weight for weight in ours if weight.path == path]
            values = [value for each, value in theirs if each == path]
            yield from _in_order(path, named, values, optional)


def _unnumbered(path: str) -> str:
    return re.sub(r"_\d+\b", "", path)


def _in_order(
    name: str, weights: list[Any], values: list[Any], optional: Collection[int]
) -> Iterator[tuple[keras.Variable, Any]]:
    if len(values) < len(weights):
        weights = [weight for weight in weights if id(weight) not in optional]
    if len(values) != len(weights):
        verb = "lacks" if len(values) < len(weights) else "has no place for"
        raise ValueError(f"This preset {verb} the weight {name}.")
    return zip(weights, values, strict=True)


def fingerprint(model: keras.Model) -> bytes:
    """Covers its settings, tokenizer, weights and precision, and this package's code."""
    config = keras.saving.serialize_keras_object(model)["config"]
    runtime = keras.version(), keras.backend.backend(), model.predictor.precision()
    digest = hashlib.sha256(json.dumps([config, runtime], default=repr).encode())
    digest.update(source_hash())
    for weight in model.weights:
        digest.update(np.ascontiguousarray(keras.ops.convert_to_numpy(weight), "f").data)
    return digest.digest()
