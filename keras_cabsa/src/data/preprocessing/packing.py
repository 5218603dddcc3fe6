"""Lays the rows of a batch end to end, so that an encoder computes little padding.

A batch always has its padded features, `(rows, steps)`, which the heads read. A packed
batch also says where each token goes in a smaller table of slots, `(packed rows, width)`,
which is what the encoder computes on. With a width of 6, three sentences may lie so:

    a0 a1 a2 a3 c0 c1
    b0 b1 b2 b3 b4 --

Rows that have the same tokens form one *sequence*, and get the same slots.
"""

import collections
import dataclasses
import heapq
from collections.abc import Collection
from typing import Protocol

import numpy as np

from keras_cabsa.src.data.preprocessing.features import (
    SLOT_STARTS,
    SLOT_TOKENS,
    token_places,
)


class Rows(Protocol):
    """Tokenised rows, from which batches are made."""

    lengths: np.ndarray

    def pad(
        self, rows: np.ndarray, width: int, names: Collection[str] | None, /
    ) -> dict[str, np.ndarray]:
        """Returns the features in `names` for `rows`, padded to `width`."""


@dataclasses.dataclass(frozen=True)
class BatchPlan:
    """Which rows form a batch, and in what shape.

    Attributes:
        rows: Their indices.
        shape: That of the padded features. Spare places repeat the last row.
        first_slots: Each row's first slot, or None if the batch is not packed.
        packed_shape: That of the slots, or None if the batch is not packed.
    """

    rows: np.ndarray
    shape: tuple[int, int]
    first_slots: np.ndarray | None = None
    packed_shape: tuple[int, int] | None = None

    @property
    def computed_tokens(self) -> int:
        """How many tokens an encoder computes, padding included."""
        height, width = self.packed_shape or self.shape
        return height * width

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Repeats the last of one value a row, up to the size of the batch."""
        return values[np.minimum(np.arange(self.shape[0]), len(values) - 1)]

    def features(
        self, source: Rows, names: Collection[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Returns the padded features, and for a packed batch, the slots' two."""
        steps = self.shape[1]
        features = source.pad(self.filled(self.rows), steps, names)
        if self.first_slots is None or self.packed_shape is None:
            return features
        starts, owners = np.unique(self.first_slots, return_index=True)
        sequence, step = token_places(source.lengths[self.rows[owners]])
        slot_tokens = np.full(self.computed_tokens, -1, "int32")
        slot_tokens[starts[sequence] + step] = owners[sequence] * steps + step
        features[SLOT_TOKENS] = slot_tokens.reshape(self.packed_shape)
        features[SLOT_STARTS] = self.filled(self.first_slots).astype("int32")
        return features


class Sequences:
    """Groups the rows that an encoder has to read only once.

    Args:
        row_lengths: Each row's number of tokens.
        keys: Equal for the rows that have the same tokens. By default, none do.
        max_rows: A sequence with more rows is split.

    Attributes:
        lengths, row_counts: Each sequence's numbers of tokens and of rows.
    """

    def __init__(
        self, row_lengths: np.ndarray, keys: np.ndarray | None, max_rows: int
    ) -> None:
        if keys is None:
            self._rows = np.arange(len(row_lengths))
            self._starts = self._rows
        else:
            self._rows = np.argsort(keys, kind="stable")
            _, place_among_equals = token_places(np.bincount(keys))
            self._starts = np.flatnonzero(place_among_equals % max_rows == 0)
        self.row_counts = np.diff(self._starts, append=len(row_lengths))
        self.lengths = row_lengths[self._rows[self._starts]]

    def __len__(self) -> int:
        return len(self._starts)

    def rows_of(self, sequences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows of `sequences`, and each row's place among `sequences`."""
        owner, place = token_places(self.row_counts[sequences])
        return self._rows[self._starts[sequences][owner] + place], owner


def pack_evenly(lengths: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each sequence's packed row and its offset there, for `count` such rows.

    Each sequence in turn goes to the emptiest row. So if the longest come first, the
    rows end up nearly equally full.
    """
    loads = [(0, packed_row) for packed_row in range(count)]
    packed_rows = []
    offsets = []
    for length in lengths.tolist():
        load, packed_row = loads[0]
        heapq.heapreplace(loads, (load + length, packed_row))
        packed_rows.append(packed_row)
        offsets.append(load)
    return np.array(packed_rows, int), np.array(offsets, int)


class TightPacker:
    """Fills packed rows one after another, each with the longest sequences that fit.

    It works on counts of lengths, so a million sequences take no loop over them.
    """

    def __init__(self, lengths: np.ndarray) -> None:
        counts = np.bincount(np.maximum(lengths, 1))
        self._by_length = np.argsort(lengths, kind="stable")
        self._waiting = counts.tolist()
        self._ends = np.cumsum(counts).tolist()

    def longest(self) -> int:
        """Returns the length of the longest sequence that waits, or 0 if none does."""
        while self._waiting and not self._waiting[-1]:
            self._waiting.pop()
        return max(len(self._waiting) - 1, 0)

    def fill(
        self, height: int, width: int, max_sequences: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Places some sequences in the slots, and returns them with their first slots."""
        sequences = []
        first_slots = []
        filled = 0
        while filled < height and max_sequences and self.longest():
            pattern = self._next_pattern(width, max_sequences)
            uses = collections.Counter(pattern).items()
            in_stock = min(self._waiting[length] // count for length, count in uses)
            repeats = min(in_stock, height - filled, max_sequences // len(pattern))
            slots = (filled + np.arange(repeats)) * width
            for length in pattern:
                start = self._ends[length] - self._waiting[length]
                sequences.append(self._by_length[start : start + repeats])
                first_slots.append(slots)
                self._waiting[length] -= repeats
                slots = slots + length
            filled += repeats
            max_sequences -= repeats * len(pattern)
        return np.concatenate(sequences), np.concatenate(first_slots)

    def _next_pattern(self, room: int, max_sequences: int) -> list[int]:
        """Returns the lengths that fill one packed row."""
        pattern: list[int] = []
        for length in range(self.longest(), 0, -1):
            if length <= room and self._waiting[length]:
                count = min(self._waiting[length], room // length)
                pattern += [length] * count
                room -= length * count
        return pattern[:max_sequences]
