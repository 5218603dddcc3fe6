"""Forward passes as large as the device can hold."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_cabsa.src.utils import backends, devices


class TokenBudget:
    """The most tokens in one forward pass. It halves for good when memory runs out."""

    def __init__(self, max_tokens: int | None = None) -> None:
        self.max_tokens = max_tokens or devices.batch_tokens()

    def run(
        self,
        lengths: np.ndarray,
        forward: Callable[[np.ndarray, int], Any],
        max_rows: int | None = None,
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Yields each batch's items, and `forward` of them and their width.

        `forward` may get more items than are yielded, as `token_batches` says.
        """
        left = np.argsort(lengths, kind="stable")
        while len(left):
            planned = left
            for at, count, width in token_batches(
                lengths[left], self.max_tokens, max_rows
            ):
                try:
                    result = forward(planned[at], width)
                except Exception as error:
                    if len(at) == 1 or not devices.is_out_of_memory(error):
                        raise
                    self.max_tokens = len(at) * width // 2
                    break
                left = left[count:]
                yield planned[at[:count]], result


def token_batches(
    lengths: np.ndarray, max_tokens: int, max_rows: int | None = None
) -> Iterator[tuple[np.ndarray, int, int]]:
    """Yields `(items, count, width)`, shortest first, within `max_tokens` a batch.

    Where each shape is compiled, `items` repeats its last one after `count`.
    """
    few_shapes = backends.compiles_each_shape()
    order = np.argsort(lengths, kind="stable")
    widths = np.maximum(lengths[order], 1)
    if few_shapes:
        distinct, inverse = np.unique(widths, return_inverse=True)
        widths = np.array([devices.round_width(width) for width in distinct], int)[
            inverse
        ]
    start = 0
    while start < len(order):
        ahead = widths[start : start + min(max_rows or max_tokens, max_tokens)]
        fits = ahead * np.arange(1, len(ahead) + 1) <= max_tokens
        # Stop before padding outweighs what a fuller batch saves.
        padding = ahead * np.arange(1, len(ahead) + 1) - np.cumsum(ahead)
        fits &= ahead == ahead[0] if few_shapes else padding <= max_tokens // 32
        count = max(int(fits.sum()), 1)
        items, width = order[start : start + count], int(ahead[count - 1])
        if few_shapes:
            full = max(min(max_tokens // width, max_rows or max_tokens), count)
            size = min(full, 8) if count <= 8 else full
            items = np.pad(items, (0, size - count), mode="edge")
        yield items, count, width
        start += count
