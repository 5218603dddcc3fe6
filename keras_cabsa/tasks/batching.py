"""Forward passes as large as the device can hold."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_cabsa._core import devices
from keras_cabsa.preprocessing.batches import token_batches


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
