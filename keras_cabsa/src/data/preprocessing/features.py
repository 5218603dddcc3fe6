"""The features that a preprocessor hands to a network, with and without padding."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

# Each is `(batch, tokens)`, with this value on padding. All are int32, as in KerasHub:
# under `tf.distribute`, Keras cannot take boolean inputs.
TOKEN_FEATURES = {
    "token_ids": 0,
    "padding_mask": 0,
    "aspect_mask": 0,
    "word_ids": -1,
    "position_ids": 0,
    "segment_ids": 0,
}
# As a label, or as a target by token, it teaches nothing.
NO_LABEL = -1
# A packed batch has these two as well. See `packing.py`.
SLOT_TOKENS = "slot_tokens"
SLOT_STARTS = "slot_starts"
AUDIO_FEATURES = {"waveform": ((None,), "float32"), "waveform_length": ((), "int32")}


def is_by_token(name: str) -> bool:
    """Tells whether a feature has a value for each token.

    A plain model's own inputs of that kind have names that begin with `token_`.
    """
    return name in TOKEN_FEATURES or name.startswith("token_")


def padding_of(name: str) -> int:
    """Returns what stands on the padding of a feature, or of a target by token."""
    return TOKEN_FEATURES.get(name, 0 if is_by_token(name) else NO_LABEL)


def token_places(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each token's row and its step in that row, for rows laid end to end.

    Example:
        >>> token_places(np.array([2, 3]))
        (array([0, 0, 1, 1, 1]), array([0, 1, 0, 1, 2]))
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)
    starts = np.cumsum(lengths) - lengths
    return rows, np.arange(len(rows)) - starts[rows]


class FeatureInputs(dict[str, Any]):
    """The `keras.Input`s of a network, each made when it is first looked up.

    | Name | For each token |
    |---|---|
    | `token_ids` | Its index in the vocabulary |
    | `padding_mask` | 0 on padding, else 1 |
    | `aspect_mask` | 1 on the aspect within the sentence |
    | `word_ids` | Its word's position in the sentence, or -1 outside it |
    | `position_ids` | Its position, which stays when Shapley takes words out |
    | `segment_ids` | 1 on the aspect appended to the sentence |

    An `AudioPreprocessor` also gives each row a `waveform` and its `waveform_length`.
    """

    def select(self, names: Iterable[str]) -> dict[str, Any]:
        """Returns the inputs in `names`, such as an encoder's `feature_names`."""
        return {name: self[name] for name in names}

    def __missing__(self, name: str) -> Any:
        import keras

        known = [*TOKEN_FEATURES, *AUDIO_FEATURES]
        if name not in known:
            raise KeyError(f"An input must be one of {known}, got {name!r}.")
        shape, dtype = AUDIO_FEATURES.get(name, ((None,), "int32"))
        self[name] = keras.Input(shape, dtype=dtype, name=name)
        return self[name]


@dataclasses.dataclass
class Encoded:
    """Tokenised rows without padding, as `Preprocessor.encode` returns them.

    Attributes:
        tokens: Each feature or target by token, with all rows end to end.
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

    @classmethod
    def from_padded(cls, features: Mapping[str, np.ndarray]) -> "Encoded":
        """Unpads `features`. By default, id 0 is padding and each token is a word."""
        ids = features["token_ids"]
        real = features.get("padding_mask", ids) != 0
        leading_padding = real.argmax(axis=1, keepdims=True)
        steps = np.arange(ids.shape[1]) - leading_padding
        usual = {"padding_mask": real, "word_ids": steps, "position_ids": steps}
        tokens = {
            name: x[real].astype("int32") for name, x in {**usual, **features}.items()
        }
        return cls(tokens, real.sum(axis=1), np.zeros(len(ids), bool))

    def followed_by(self, other: "Encoded") -> "Encoded":
        """Returns these rows and then `other`. A feature that one lacks is padding."""

        def column(rows: Encoded, name: str) -> np.ndarray:
            padding = np.full(
                rows.lengths.sum(), TOKEN_FEATURES.get(name, NO_LABEL), "int32"
            )
            return rows.tokens.get(name, padding)

        return Encoded(
            {
                name: np.concatenate([column(self, name), column(other, name)])
                for name in self.tokens | other.tokens
            },
            np.concatenate([self.lengths, other.lengths]),
            np.concatenate([self.truncated, other.truncated]),
        )

    def first_equal_rows(self) -> np.ndarray:
        """Returns for each row the first one that has the same tokens."""
        token_ids = self.tokens["token_ids"]
        first_by_tokens: dict[bytes, int] = {}
        first_rows = []
        for row, (start, length) in enumerate(
            zip(self.starts, self.lengths, strict=True)
        ):
            key = token_ids[start : start + length].tobytes()
            first_rows.append(first_by_tokens.setdefault(key, row))
        return np.array(first_rows, int)

    def pad(
        self,
        rows: np.ndarray,
        width: int | None = None,
        names: Collection[str] | None = None,
    ) -> dict[str, np.ndarray]:
        """Returns the features in `names` for `rows`, padded on the right to `width`."""
        lengths = self.lengths[rows]
        width = int(width or lengths.max(initial=1))
        row, step = token_places(np.minimum(lengths, width))
        sources = self.starts[rows][row] + step
        targets = row * width + step
        batch = {}
        for name, flat in self.tokens.items():
            if names is None or name in names:
                padded = np.full(len(rows) * width, padding_of(name), flat.dtype)
                padded[targets] = flat[sources]
                batch[name] = padded.reshape(len(rows), width)
        return batch | self.features_by_row(rows, names)

    def features_by_row(
        self, rows: np.ndarray, names: Collection[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Returns the features in `names` that `rows` have whole, such as a sound."""
        features = self.row_features(rows) if self.row_features else {}
        return {name: x for name, x in features.items() if names is None or name in names}
