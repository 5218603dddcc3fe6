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
    size, total = len(sums), counts.sum()
    if not total:
        return np.zeros_like(sums, "float32")
    offset = offsets(size) + size - 1
    signed = np.arange(1 - size, size)
    distance = np.log(np.maximum(abs(signed), 1))
    blend = np.exp(-0.5 * ((distance - distance[:, None]) / OFFSET_BLUR) ** 2)
    blend *= np.sign(signed) == np.sign(signed)[:, None]
    seen, summed = (
        blend @ np.bincount(offset.ravel(), x.ravel()) for x in (counts, sums)
    )
    prior = (summed / (seen + OFFSET_PRIOR))[offset]
    table = (sums + CELL_PRIOR * prior) / (counts + CELL_PRIOR)
    table -= (table * counts).sum() / total
    table /= np.sqrt((table**2 * counts).sum() / total) or 1.0
    np.fill_diagonal(table, 0.0)
    return table.astype("float32")
