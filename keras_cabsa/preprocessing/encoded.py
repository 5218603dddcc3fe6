"""Tokenised rows, stored without padding."""

import dataclasses
from collections.abc import Callable, Collection

import numpy as np

from keras_cabsa.preprocessing.features import TOKEN_PADDING


@dataclasses.dataclass
class Encoded:
    """What `Preprocessor.encode` returns.

    Attributes:
        tokens: Each token feature, with all rows end to end.
        lengths: Each row's number of tokens.
        truncated: Whether each row's text was cut to a window.
        row_features: Returns the features that are not by token, for some rows.
    """

    tokens: dict[str, np.ndarray]
    lengths: np.ndarray
    truncated: np.ndarray
    row_features: Callable[[np.ndarray], dict[str, np.ndarray]] | None = None

    def __post_init__(self) -> None:
        self.starts = np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def first_equal_rows(self) -> np.ndarray:
        """Returns for each row the first one that has the same tokens."""
        rows, first = (
            np.split(self.tokens["token_ids"], self.starts[1:]),
            dict[bytes, int](),
        )
        return np.array([first.setdefault(x.tobytes(), at) for at, x in enumerate(rows)])

    def pad(
        self,
        rows: np.ndarray,
        width: int | None = None,
        names: Collection[str] | None = None,
    ) -> dict[str, np.ndarray]:
        """Returns the named features of `rows`, padded on the right to `width`."""
        steps = np.arange(width or self.lengths[rows].max(initial=1))
        real = steps < self.lengths[rows, None]
        index = np.where(real, self.starts[rows, None] + steps, 0)
        batch = {}
        for name, flat in self.tokens.items():
            if names is None or name in names:
                batch[name] = np.where(real, flat[index], TOKEN_PADDING[name])
        if self.row_features:
            more = self.row_features(rows)
            batch |= {k: x for k, x in more.items() if names is None or k in names}
        return batch
