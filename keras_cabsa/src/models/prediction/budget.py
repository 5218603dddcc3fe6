"""Plans forward passes that are as large as the device can hold."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from keras_cabsa.src.data.preprocessing.packing import BatchPlan, Sequences, TightPacker
from keras_cabsa.src.utils import backends, devices

# Where each shape is compiled, every job with no longer row is packed to this width.
PACKED_WIDTH = 128
# The heads read padded rows, so a batch may have only this many for each packed one.
ROWS_PER_PACKED_ROW = 16
_MAX_ROWS_PER_SEQUENCE = 16
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Job:
    """Rows to run a network on.

    Attributes:
        lengths: Each row's number of tokens.
        packed: Whether the network can read packed batches.
        keys: Equal for the rows that a packed batch encodes only once.
        max_rows: The most rows in one batch.
    """

    lengths: np.ndarray
    packed: bool = False
    keys: np.ndarray | None = None
    max_rows: int | None = None

    def subset(self, rows: np.ndarray) -> "Job":
        keys = None if self.keys is None else self.keys[rows]
        return dataclasses.replace(self, lengths=self.lengths[rows], keys=keys)


class TokenBudget:
    """The most tokens in one forward pass. It halves for good when memory runs out."""

    def __init__(self, max_tokens: int | None = None) -> None:
        self.max_tokens = max_tokens or devices.batch_tokens()
        self._compiled_tokens = 0

    def run(
        self, job: Job, forward: Callable[[BatchPlan], Result]
    ) -> Iterator[tuple[BatchPlan, Result]]:
        """Yields each batch's plan, and what `forward` returns for it."""
        is_done = np.zeros(len(job.lengths), bool)
        while not is_done.all():
            waiting = np.flatnonzero(~is_done)
            for plan in self.plans(job.subset(waiting)):
                plan = dataclasses.replace(plan, rows=waiting[plan.rows])
                try:
                    result = forward(plan)
                except Exception as error:
                    smaller = min(plan.computed_tokens, self.max_tokens) // 2
                    if not smaller or not devices.is_out_of_memory(error):
                        raise
                    self.max_tokens = smaller
                    break
                is_done[plan.rows] = True
                yield plan, result

    def plans(self, job: Job) -> Iterator[BatchPlan]:
        """Yields batches that hold each row of `job` once."""
        if len(job.lengths):
            yield from self._packed(job) if job.packed else self._padded(job)

    def _packed(self, job: Job) -> Iterator[BatchPlan]:
        """Packs to one shape where shapes are compiled, and else as narrowly as fits."""
        static_shapes = backends.compiles_each_shape()
        sequences = Sequences(job.lengths, job.keys, _MAX_ROWS_PER_SEQUENCE)
        rows_per_sequence = len(job.lengths) / len(sequences)
        packer = TightPacker(sequences.lengths)
        if static_shapes:
            height, width = self._static_shape(sequences.lengths, job.max_rows)
        while packer.longest():
            if not static_shapes:
                width = packer.longest()
                height = max(self.max_tokens // width, 1)
            size = min(height * ROWS_PER_PACKED_ROW, job.max_rows or len(job.lengths))
            if static_shapes and not job.max_rows:
                size = height * ROWS_PER_PACKED_ROW
            max_sequences = max(int(size / rows_per_sequence), 1)
            chosen, first_slots = packer.fill(height, width, max_sequences)
            rows, owners = sequences.rows_of(chosen)
            for start in range(0, len(rows), size):
                part = rows[start : start + size]
                slots = first_slots[owners[start : start + size]]
                if static_shapes:
                    yield BatchPlan(part, (size, width), slots, (height, width))
                else:
                    yield _without_spare_room(part, slots, width)

    def _static_shape(self, lengths: np.ndarray, max_rows: int | None) -> tuple[int, int]:
        """Returns the shape of a job's slots, which is the last job's if that will do."""
        width = min(PACKED_WIDTH, self.max_tokens)
        if lengths.max() > width:
            width = devices.round_width(lengths.max())
        # With six batches or more, what the last one leaves empty costs little.
        wanted = 2 ** int(math.log2(max(lengths.sum() / 6, 1)))
        wanted = min(wanted, devices.static_batch_tokens())
        if wanted >= 4 * self._compiled_tokens:
            self._compiled_tokens = max(wanted, width)
        tokens = min(self._compiled_tokens, self.max_tokens)
        if max_rows:
            tokens = min(tokens, int(max_rows * lengths.mean()))
        return max(tokens // width, 1), width

    def _padded(self, job: Job) -> Iterator[BatchPlan]:
        """Groups rows of similar length, from the shortest on."""
        static_shapes = backends.compiles_each_shape()
        order = np.argsort(job.lengths, kind="stable")
        widths = np.maximum(job.lengths[order], 1)
        if static_shapes:
            distinct, inverse = np.unique(widths, return_inverse=True)
            widths = np.array([devices.round_width(each) for each in distinct])[inverse]
        max_rows = min(job.max_rows or self.max_tokens, self.max_tokens)
        # Past this much padding, another batch costs less than a fuller one.
        max_padding = 0 if static_shapes else self.max_tokens // 32
        start = 0
        while start < len(order):
            ahead = widths[start : start + max_rows]
            tokens = ahead * np.arange(1, len(ahead) + 1)
            padding = tokens - np.cumsum(ahead)
            fits = (tokens <= self.max_tokens) & (padding <= max_padding)
            count = max(int(fits.sum()), 1)
            width = int(ahead[count - 1])
            size = count
            if static_shapes:  # Each width has a full size, and a small one.
                full_size = max(min(self.max_tokens // width, max_rows), count)
                size = min(full_size, 8) if count <= 8 else full_size
            yield BatchPlan(order[start : start + count], (size, width))
            start += count


def _without_spare_room(rows: np.ndarray, slots: np.ndarray, width: int) -> BatchPlan:
    """Returns a packed batch that has no spare row and no empty packed row."""
    used, packed_rows = np.unique(slots // width, return_inverse=True)
    slots = packed_rows * width + slots % width
    return BatchPlan(rows, (len(rows), width), slots, (len(used), width))
