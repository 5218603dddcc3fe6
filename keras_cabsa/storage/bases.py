"""A base: a pretrained backbone that is known by its name, commit and hash."""

import hashlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_cabsa.backbones.checkpoints import Checkpoint


def read_base(
    checkpoint: Checkpoint, backbone: keras.Model, use: Callable[[Any, np.ndarray], Any]
) -> str:
    """Calls `use` with each weight and the base's value, and returns the base's hash.

    That depends on the values alone: not on their order, names or file.
    """
    digests = []
    for weight, array in zip(backbone.weights, checkpoint.arrays(backbone), strict=True):
        array = np.ascontiguousarray(array, "float32")
        digests.append(hashlib.sha256(array.data).digest())
        use(weight, array)
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def load_base(checkpoint: Checkpoint, backbone: keras.Model, sha256: str) -> None:
    """Gives `backbone` the checkpoint's weights, which must have that hash."""
    found = read_base(checkpoint, backbone, lambda weight, array: weight.assign(array))
    if found != sha256:
        raise ValueError(
            f"it is not the expected base: its weights have the hash {found[:12]}, and "
            f"not {sha256[:12]}"
        )
