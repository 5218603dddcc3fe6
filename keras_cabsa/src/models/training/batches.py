"""Groups rows of similar length, so that little of a batch is padding."""

from collections.abc import Collection, Mapping
from typing import Any

import keras
import numpy as np

from keras_cabsa.src.data.preprocessing.features import (
    NO_LABEL,
    SENTENCE_SLOTS,
    TOKEN_FEATURES,
    Encoded,
)
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.devices import round_width

# A batch of fixed shape has room for this many rows of each of its sentences.
ROWS_A_SENTENCE = 4


def width_marker(index: int) -> int:
    """Is 1 for TensorFlow's first batch: Keras fixes a width that the first two share."""
    return int(index == 0 and keras.backend.backend() == "tensorflow")


class Batches(keras.utils.PyDataset):
    """Labelled batches for `fit` and `evaluate`, regrouped at each epoch.

    Args:
        encoded, label_ids: The tokenised rows, and each one's index among the labels.
        sample_weight: Each row's weight in the loss.
        targets: The first rows' probabilities, to learn in place of their labels. Later
            rows then get one-hot labels, and those labelled -1 get zeros.
        head_targets: More features, of one number a row. NaN teaches nothing.
        batch_size: The rows in a batch.
        seed: Repeats the shuffling.
        names: The features to keep.
        order: "shuffled" or "sorted" by length, or as "given".
        few_shapes: Whether to round widths up and fill each batch to one size with rows
            labelled -1, for a compiled training step.
        together: Whether rows with the same tokens stay side by side, in one batch.
        devices: A batch is filled to a multiple of this with rows labelled -1, which
            count for nothing. Each process then takes its share.
    """

    def __init__(
        self,
        encoded: Encoded,
        label_ids: np.ndarray,
        *,
        sample_weight: np.ndarray | None = None,
        targets: np.ndarray | None = None,
        head_targets: Mapping[str, np.ndarray] = {},
        batch_size: int = 16,
        names: Collection[str] | None = None,
        order: str = "shuffled",
        few_shapes: bool = False,
        together: bool = False,
        devices: int = 1,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        if batch_size < 1:
            raise ValueError(f"`batch_size` must be positive, got {batch_size!r}.")
        self.encoded, self.label_ids = encoded, label_ids
        self._targets, self.head_targets = None, head_targets
        if targets is not None:
            one_hot = label_ids[len(targets) :, None] == np.arange(targets.shape[1])
            self._targets = np.r_[targets, one_hot].astype("float32")
        self.sample_weight, self.batch_size = sample_weight, batch_size
        self.names, self.order, self.few_shapes = names, order, few_shapes
        self.devices, self._process = devices, backends.this_process()
        self.scored_rows: Any = None  # Lets `fit` score a model's findings on validation.
        self._rng = np.random.default_rng(
            backends.shared_seed(seed) if order == "shuffled" else 0
        )
        self._leaders = (
            encoded.first_equal_rows() if together else np.arange(len(encoded))
        )
        self._packs = together and few_shapes
        self._size = min(batch_size, len(encoded))
        self.on_epoch_begin()

    def __len__(self) -> int:
        return len(self._groups) if len(self.encoded) else 0

    def on_epoch_begin(self) -> None:
        lengths = self.encoded.lengths
        if self.order == "given":
            # Rows without a label, which only teach a head to find spans, are spread out.
            has_label = self.label_ids != NO_LABEL
            counts = np.cumsum([has_label, ~has_label], axis=1)
            place = np.where(has_label, *(counts / np.maximum(counts[:, -1:], 1)))
        else:
            jitter = self._rng.uniform(0, 2, len(lengths)) * (self.order == "shuffled")
            place = lengths + jitter[self._leaders]
        rows = np.argsort(place, kind="stable")
        runs = np.flatnonzero(np.diff(self._leaders[rows], prepend=-1))
        cuts = self._cuts_by_sentence(runs) if self._packs else self._cuts_by_row(runs)
        groups = np.split(rows, cuts)
        if self.order == "shuffled":
            groups = [groups[at] for at in self._rng.permutation(len(groups))]
        self._groups = groups

    def _cuts_by_row(self, runs: np.ndarray) -> np.ndarray:
        """A cut moves back to the start of a run of equal rows, unless it is long."""
        cuts = np.arange(self.batch_size, len(self.encoded), self.batch_size)
        before = runs[np.searchsorted(runs, cuts, "right") - 1]
        return np.where(cuts - before < self.batch_size, before, cuts)

    def _cuts_by_sentence(self, runs: np.ndarray) -> np.ndarray:
        """Gives each batch as many sentences as `batch_size` rows have on average."""
        count = len(self.encoded)
        places = np.arange(count) - np.repeat(runs, np.diff(runs, append=count))
        starts = np.flatnonzero(places % ROWS_A_SENTENCE == 0)
        self._sentences = max(round(min(self.batch_size / count, 1) * len(starts)), 1)
        self._size = self._sentences * min(int(places.max()) + 1, ROWS_A_SENTENCE)
        return starts[self._sentences :: self._sentences]

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        rows = self._groups[index]
        size = max(len(rows), self._size * self.few_shapes)
        size += -size % self.devices
        real = np.arange(size) < len(rows)
        rows = np.pad(rows, (0, size - len(rows)), mode="edge")
        features = self.encoded.pad(rows, self._width(index), self.names)
        for name in features.keys() & (
            self.encoded.tokens.keys() - TOKEN_FEATURES.keys()
        ):
            features[name][~real] = NO_LABEL
        for name, numbers in self.head_targets.items():
            features[name] = np.where(real, numbers[rows], np.nan).astype("float32")
        if self._packs:
            features[SENTENCE_SLOTS] = np.zeros((size, self._sentences), "int32")
        batch = [features, np.where(real, self.label_ids[rows], NO_LABEL)]
        if self._targets is not None:
            batch[1] = self._targets[rows] * real[:, None]
        if self.few_shapes:  # Keras's mean loss counts the filling, which this undoes.
            weights = 1.0 if self.sample_weight is None else self.sample_weight[rows]
            growth = len(self) * size / len(self.encoded)
            batch.append((real * weights * growth).astype("float32"))
        elif self.sample_weight is not None:
            batch.append(self.sample_weight[rows])
        process, count = self._process
        share = keras.tree.map_structure(lambda x: np.split(x, count)[process], batch)
        return tuple(share)

    def _width(self, index: int) -> int:
        def width(at: int) -> int:
            longest = int(self.encoded.lengths[self._groups[at]].max())
            return round_width(longest) if self.few_shapes else longest

        if index == 0 and len(self) > 1 and width(0) == width(1):
            return width(0) + width_marker(index)
        return width(index)
