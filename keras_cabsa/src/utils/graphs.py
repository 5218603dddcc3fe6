"""Making and finding Keras layers."""

import contextlib
from collections.abc import Iterator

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


def sublayers(layer: keras.Layer, kind: type = keras.Layer) -> list[keras.Layer]:
    """Returns the layers of one kind within `layer`, breadth first."""
    found = [layer]
    seen = {id(layer)}
    for parent in found:  # The list grows as the loop runs.
        for child in _children(parent):
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return [each for each in found[1:] if isinstance(each, kind)]


def _children(layer: keras.Layer) -> Iterator[keras.Layer]:
    # Keras has no public walk, but a layer keeps its own in lists among its attributes.
    for attribute in vars(layer).values():
        if isinstance(attribute, list):
            yield from (item for item in attribute if isinstance(item, keras.Layer))


def producer(tensor: Tensor) -> keras.Operation:
    """Returns the layer whose output a symbolic tensor is, or None for no layer."""
    for attribute in vars(tensor).values():
        if hasattr(attribute, "operation"):  # Keras's record of the tensor's history.
            return attribute.operation
    return None
