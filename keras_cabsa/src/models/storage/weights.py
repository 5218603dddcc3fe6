"""Works on a model's weights by their paths: it copies, restores and hashes them."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import keras
import numpy as np

from keras_cabsa.src.utils.folders import source_hash


def weights_by_path(model: keras.Model) -> dict[tuple[str, int], keras.Variable]:
    """Returns each weight under its path, and how often that path came before."""
    seen = Counter[str]()
    weights = {}
    for weight in model.weights:
        weights[weight.path, seen[weight.path]] = weight
        seen[weight.path] += 1
    return weights


def copy_weights(
    source: keras.Model, target: keras.Model, *, skip: Iterable[keras.Variable] = ()
) -> list[keras.Variable]:
    """Copies each weight of `source` to the one of `target` with its path and shape.

    Args:
        skip: Weights of `target` that stay as they are.

    Returns:
        The weights of `source` that were not copied.
    """
    skipped = {id(weight) for weight in skip}
    targets = weights_by_path(target)
    left_over = []
    for key, weight in weights_by_path(source).items():
        match = targets.get(key)
        if match is None or match.shape != weight.shape or id(match) in skipped:
            left_over.append(weight)
        elif match is not weight:
            match.assign(weight)
    return left_over


def match_stored(
    stored: Iterable[tuple[str, np.ndarray]],
    weights: Sequence[keras.Variable],
    optional: Collection[int],
) -> Iterator[tuple[keras.Variable, np.ndarray]]:
    """Yields each weight with the stored value of its path.

    Keras numbers unnamed layers anew in each process, so that `dense_3` may have been
    stored as `dense`. Order decides among such paths, and among equal ones.

    Args:
        stored: Paths and values, in the order of the stored model's weights.
        optional: The `id` of each weight that needs no value.
    """
    weight_groups = defaultdict(list)
    for weight in weights:
        weight_groups[_without_numbers(weight.path)].append(weight)
    stored_groups = defaultdict(list)
    for path, value in stored:
        stored_groups[_without_numbers(path)].append((path, value))

    for name in list(weight_groups | stored_groups):
        group = weight_groups[name]
        entries = stored_groups[name]
        paths = dict.fromkeys(weight.path for weight in group)
        is_renumbered = any(path not in paths for path, _ in entries)
        if is_renumbered:
            values = [value for _, value in entries]
            yield from _match_in_order(name, group, values, optional)
            continue
        for path in paths:
            same_path = [weight for weight in group if weight.path == path]
            values = [value for stored_path, value in entries if stored_path == path]
            yield from _match_in_order(path, same_path, values, optional)


def _without_numbers(path: str) -> str:
    return re.sub(r"_\d+\b", "", path)


def _match_in_order(
    name: str,
    weights: list[keras.Variable],
    values: list[np.ndarray],
    optional: Collection[int],
) -> Iterator[tuple[keras.Variable, np.ndarray]]:
    if len(values) < len(weights):
        weights = [weight for weight in weights if id(weight) not in optional]
    if len(values) < len(weights):
        raise ValueError(f"This preset lacks the weight {name}.")
    if len(values) > len(weights):
        raise ValueError(f"This preset has no place for the weight {name}.")
    return zip(weights, values, strict=True)


def fingerprint(model: keras.Model) -> bytes:
    """Returns a hash of everything that can change a model's answers.

    That is its settings, tokenizer, weights and precision, and this package's code.
    """
    config = keras.saving.serialize_keras_object(model)["config"]
    runtime = (keras.version(), keras.backend.backend(), model.predictor.precision())
    digest = hashlib.sha256(json.dumps([config, runtime], default=repr).encode())
    digest.update(source_hash())
    digest.update(weights_digest(model).encode())
    return digest.digest()


def weights_digest(model: keras.Model) -> str:
    """Returns a hash of the weights alone, which is the same on every backend."""
    digest = hashlib.sha256()
    for weight in model.weights:
        array = keras.ops.convert_to_numpy(weight)
        digest.update(np.ascontiguousarray(array, "float32").data)
    return digest.hexdigest()
