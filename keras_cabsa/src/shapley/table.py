"""From noisy sums of Shapley values to the table that PosCE embeds."""

import numpy as np

# How many sentences' worth of evidence a prior counts for.
CELL_PRIOR = 300.0
OFFSET_PRIOR = 100.0
# Offsets blend with those within about this factor of their distance, as a logarithm.
OFFSET_BLUR = 0.4


def offsets(size: int) -> np.ndarray:
    """Returns `i - t` for each cell `[t, i]`."""
    return np.arange(size) - np.arange(size)[:, None]


def position_table(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns standardised mean values for `[aspect position, word position]`.

    Most cells see few sentences, so each is shrunk towards the mean at its offset
    from the aspect. Far offsets are rare too, and borrow from their neighbours.
    Over the words seen, the table has mean 0 and variance 1.

    Args:
        sums, counts: For each cell, the sum of its Shapley values and their number.
    """
    size = len(sums)
    total = counts.sum()
    if not total:
        return np.zeros_like(sums, "float32")
    offset_index = offsets(size) + size - 1
    blend = _offset_blend(size)
    offset_counts = blend @ np.bincount(offset_index.ravel(), counts.ravel())
    offset_sums = blend @ np.bincount(offset_index.ravel(), sums.ravel())
    offset_means = offset_sums / (offset_counts + OFFSET_PRIOR)
    prior = offset_means[offset_index]
    table = (sums + CELL_PRIOR * prior) / (counts + CELL_PRIOR)
    table -= (table * counts).sum() / total
    table /= np.sqrt((table**2 * counts).sum() / total) or 1.0
    np.fill_diagonal(table, 0.0)
    return table.astype("float32")


def _offset_blend(size: int) -> np.ndarray:
    """Returns how much each offset borrows from each other on its side of the aspect."""
    offset = np.arange(1 - size, size)
    log_distance = np.log(np.maximum(abs(offset), 1))
    gaps = (log_distance - log_distance[:, None]) / OFFSET_BLUR
    same_side = np.sign(offset) == np.sign(offset)[:, None]
    return np.where(same_side, np.exp(-0.5 * gaps**2), 0.0)
