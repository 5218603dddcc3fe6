"""Decides which rows train together, and in what shape.

A step that takes any shape gets rows of similar length, so that little is padding. A step
that is compiled or recorded for each shape gets sentences of all lengths, packed into one
shape. A network that cannot read packed rows, such as an LSTM, gets a few widths instead.
"""

import dataclasses
import math

import keras
import numpy as np

from keras_cabsa.src.data.preprocessing.packing import BatchPlan, Sequences, pack_evenly
from keras_cabsa.src.utils.devices import round_width

# Sizes are rounded up to this, so that similar data reuses a compiled step.
_SIZE_STEP = 8
# Attention costs more in a wider row, but a narrower one would fill unevenly.
_MIN_PACKED_WIDTH = 96
# Lengths are blurred by up to this many tokens, so that batches differ between epochs.
_LENGTH_JITTER = 2


@dataclasses.dataclass(kw_only=True)
class BatchPlanner:
    """Plans each epoch's batches. Their number, and any static shape, never change.

    Attributes:
        lengths: Each row's number of tokens.
        has_label: Whether each row has one. The others only teach a head to find spans.
        batch_size, order, static_shapes, packed, devices: As in `Batches`.
        rng: Shuffles.
    """

    lengths: np.ndarray
    has_label: np.ndarray
    batch_size: int
    order: str
    static_shapes: bool
    packed: bool
    devices: int
    rng: np.random.Generator

    def epoch(self, sentence_keys: np.ndarray | None) -> list[BatchPlan]:
        """Returns the batches. Rows with equal `sentence_keys` stay together."""
        if not len(self.lengths):
            return []
        if self.packed and self.static_shapes:
            return self._in_one_shape(sentence_keys)
        groups = self._in_order(self._groups(sentence_keys))
        widths = [max(int(self.lengths[rows].max()), 1) for rows in groups]
        if self.static_shapes:
            widths = [round_width(width) for width in widths]
        # On TensorFlow, Keras would fix any width that the first two batches share.
        is_tensorflow = keras.backend.backend() == "tensorflow"
        if is_tensorflow and len(widths) > 1 and widths[0] == widths[1]:
            widths[0] += 1
        size = max(len(rows) for rows in groups) if self.static_shapes else 0
        return [
            self._side_by_side(rows, max(size, len(rows)), width, sentence_keys)
            for rows, width in zip(groups, widths, strict=True)
        ]

    def _in_order(self, batches: list) -> list:
        if self.order != "shuffled":
            return batches
        return [batches[at] for at in self.rng.permutation(len(batches))]

    def _groups(self, sentence_keys: np.ndarray | None) -> list[np.ndarray]:
        """Returns the rows of each batch: neighbours in length, or as given."""
        count = len(self.lengths)
        keys = np.arange(count) if sentence_keys is None else sentence_keys
        if self.order == "given":
            places = self._places_with_unlabelled_spread()
        elif self.order == "sorted":
            places = self.lengths + keys / count
        else:
            places = self.lengths + self.rng.uniform(0, _LENGTH_JITTER, count)[keys]
        rows = np.argsort(places, kind="stable")
        cuts = np.arange(self.batch_size, count, self.batch_size)
        if not self.static_shapes:
            # A cut moves back to the first row of its sentence, unless that is far.
            firsts = np.flatnonzero(np.diff(keys[rows], prepend=-1))
            earlier = firsts[np.searchsorted(firsts, cuts, "right") - 1]
            cuts = np.where(cuts - earlier < self.batch_size, earlier, cuts)
        return np.split(rows, cuts)

    def _places_with_unlabelled_spread(self) -> np.ndarray:
        """Returns how far along each row is among those with, or without, a label."""
        places = np.zeros(len(self.lengths))
        for kind in (self.has_label, ~self.has_label):
            places[kind] = np.arange(1, kind.sum() + 1) / max(kind.sum(), 1)
        return places

    def _side_by_side(
        self, rows: np.ndarray, size: int, width: int, sentence_keys: np.ndarray | None
    ) -> BatchPlan:
        """Returns a batch in which each sentence has a packed row to itself."""
        shape = _round_up(size, self.devices), width
        if not self.packed:
            return BatchPlan(rows, shape)
        keys = rows if sentence_keys is None else sentence_keys[rows]
        distinct, sentences = np.unique(keys, return_inverse=True)
        return BatchPlan(rows, shape, sentences * width, (len(distinct), width))

    def _in_one_shape(self, sentence_keys: np.ndarray | None) -> list[BatchPlan]:
        count = math.ceil(len(self.lengths) / self.batch_size)
        is_given = self.order == "given"
        sequences = Sequences(
            self.lengths, None if is_given else sentence_keys, self.batch_size
        )
        least_width = max(self.lengths.max(), _MIN_PACKED_WIDTH)
        height = max(int(sequences.lengths.sum() / count / least_width), 1)
        height = _round_up(height, self.devices)
        if is_given:
            packed_rows, offsets = self._pack_each_group(height)
        else:
            packed_rows, offsets = self._pack_all_together(sequences, count, height)
        width = _round_up(int((offsets + sequences.lengths).max()), _SIZE_STEP)
        batch_ids = packed_rows % count
        first_slots = packed_rows // count * width + offsets
        most_rows = int(np.bincount(batch_ids, sequences.row_counts).max())
        size = _round_up(most_rows, math.lcm(_SIZE_STEP, self.devices))
        by_batch = np.argsort(batch_ids, kind="stable")
        plans = []
        for members in np.split(by_batch, np.cumsum(np.bincount(batch_ids))[:-1]):
            rows, owners = sequences.rows_of(members)
            slots = first_slots[members][owners]
            plans.append(BatchPlan(rows, (size, width), slots, (height, width)))
        return self._in_order(plans)

    def _pack_all_together(
        self, sequences: Sequences, count: int, height: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each sequence's packed row, of batch `row % count`, and its offset.

        Only sequences of equal length and equally many rows trade places between
        epochs, which keeps the shape.
        """
        ties = np.arange(len(sequences))
        if self.order == "shuffled":
            ties = self.rng.permutation(ties)
        order = np.lexsort((ties, -sequences.row_counts, -sequences.lengths))
        packed_rows, offsets = pack_evenly(sequences.lengths[order], count * height)
        places = np.argsort(order)
        return packed_rows[places], offsets[places]

    def _pack_each_group(self, height: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the same for each row, where the batches are given."""
        groups = self._groups(None)
        packed_rows = np.zeros(len(self.lengths), int)
        offsets = np.zeros(len(self.lengths), int)
        for batch, rows in enumerate(groups):
            rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
            within_batch, offsets[rows] = pack_evenly(self.lengths[rows], height)
            packed_rows[rows] = within_batch * len(groups) + batch
        return packed_rows, offsets


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step
