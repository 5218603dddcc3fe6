"""Making and finding Keras layers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras

from keras_cabsa.src.utils.backends import Tensor


@contextlib.contextmanager
def dtype_policy(name: str | None) -> Iterator[None]:
    """Makes `name` the policy of the layers created inside."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def sublayers(layer: keras.Layer, kind: Any = keras.Layer) -> list[Any]:
    """Returns the layers of one kind within `layer`, however deeply they are nested."""
    # Keras has no public walk, but a layer keeps its own in lists among its attributes.
    found, seen = [layer], {id(layer)}
    for parent in found:
        for children in vars(parent).values():
            for child in children if isinstance(children, list) else ():
                if isinstance(child, keras.Layer) and id(child) not in seen:
                    seen.add(id(child))
                    found.append(child)
    return [each for each in found[1:] if isinstance(each, kind)]


def producer(tensor: Tensor) -> Any:
    """Returns the layer whose output a symbolic tensor is, if the tensor records it."""
    records = (each for each in vars(tensor).values() if hasattr(each, "operation"))
    return next((record.operation for record in records), None)
