"""Finds steps, drifts and spikes in how often reviews complain of something.

The reviews are cut into bins, in order. In every series, each cut and window of bins
gets the likelihood ratio of having its own share of complaints. A series has changed only
if its best ratio beats the best of any series when the order is shuffled, as in Westfall
and Young (1993). So one level holds for all the series together.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

SHUFFLES = 249
MIN_REVIEWS = 12
MIN_COMPLAINTS = 5
_BINS = 120
_WIDTHS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48)
# A window with more of the reviews or of the time is a step up and a step down.
_LONGEST_SPIKE = 0.2
# What a shape's further free numbers must gain in log likelihood, for it to be named.
_COST_OF_A_CUT = 2.0
# Fewer dates cannot show that a change was gradual.
_PLACES_IN_A_DRIFT = 4
# In a large file, a change that nobody would notice is beyond chance too.
_LEAST_RATIO = 1.25


class Change(NamedTuple):
    """`first` and `last` are places in the order. `before` and `after` are shares."""

    series: int
    shape: str
    direction: str
    first: Any
    last: Any
    before: float
    after: float
    p_value: float


class Scan:
    """Some reviews in an order, with flags of shape `(reviews, series)`."""

    def __init__(
        self, places: np.ndarray, flags: np.ndarray, *, has_spikes: bool = True
    ) -> None:
        self.places = places
        self.flags = flags
        self.has_spikes = has_spikes
        self.series = np.flatnonzero(flags.sum(axis=0) >= MIN_COMPLAINTS)
        self._hits = sparse.coo_array(flags[:, self.series])
        ranks = np.searchsorted(np.sort(places), places)  # Equal places share a bin.
        _, self.bins = np.unique(
            ranks * _BINS // max(len(places), 1), return_inverse=True
        )
        self._sizes = np.r_[0, np.cumsum(np.bincount(self.bins))]
        count = len(self._sizes) - 1
        windows = [(cut, count) for cut in range(1, count)]
        windows += [(at, at + x) for x in _WIDTHS for at in range(1, count - x)]
        self._low, self._high = np.array(windows, int).reshape(-1, 2).T
        self._xlogx = special.xlogy(*[np.arange(len(places) + 1.0)] * 2)

    @property
    def can_run(self) -> bool:
        return len(self.places) >= MIN_REVIEWS and bool(
            len(self.series) and len(self._low)
        )

    def _counts(self, bins: np.ndarray) -> np.ndarray:
        """Returns `(bins + 1, series)`: the complaints up to each bin."""
        cells = (bins[self._hits.row] + 1) * len(self.series) + self._hits.col
        counts = np.bincount(cells, minlength=len(self._sizes) * len(self.series))
        return counts.reshape(len(self._sizes), -1).cumsum(axis=0)

    def _ratios(self, counts: np.ndarray) -> np.ndarray:
        """Returns `(windows, series)` of log likelihood ratios."""
        f = self._xlogx
        total = len(self.places)
        all_hits = counts[-1]
        size = (self._sizes[self._high] - self._sizes[self._low])[:, None]
        hits = counts[self._high] - counts[self._low]
        own = (
            f[hits]
            + f[size - hits]
            + f[all_hits - hits]
            + f[total - size - all_hits + hits]
        )
        ratios = (
            own - f[size] - f[total - size] - f[all_hits] - f[total - all_hits] + f[total]
        )
        # A short lull is no finding, and a few reviews at one end are no step down.
        is_short = np.minimum(size, total - size) <= _LONGEST_SPIKE * total
        is_lull = (hits * total < all_hits * size) == (size <= total - size)
        is_inner = (self._high < len(self._sizes) - 1)[:, None]
        return np.where(is_short & is_lull & is_inner, 0.0, ratios)

    def shuffled_best(self, rng: np.random.Generator) -> float:
        return self._ratios(self._counts(rng.permutation(self.bins))).max()

    def changes(self, by_chance: np.ndarray, level: float) -> Iterator[Change]:
        counts = self._counts(self.bins)
        is_step = self._high == len(self._sizes) - 1
        for at, ratios in enumerate(self._ratios(counts).T):
            p_value = (1 + (by_chance >= ratios.max() - 1e-9).sum()) / (
                1 + len(by_chance)
            )
            if p_value <= level:
                merits = ratios - np.where(is_step, 1, 2) * _COST_OF_A_CUT
                found = self._shaped(self.series[at], merits.argmax(), merits.max())
                for shape, first, last, before, after in found:
                    if max(before, after) >= _LEAST_RATIO * min(before, after):
                        direction = "worse" if after > before else "better"
                        yield Change(
                            self.series[at],
                            shape,
                            direction,
                            first,
                            last,
                            before,
                            after,
                            p_value,
                        )

    def _shaped(self, series: int, window: int, merit: float) -> list[tuple[Any, ...]]:
        flags = self.flags[:, series]
        places = self.places
        early = self.bins < self._low[window]
        late = self.bins >= self._high[window]
        within = ~early & ~late
        if self.bins.max() + 1 >= _PLACES_IN_A_DRIFT and self._drift(flags) >= merit:
            first = places <= np.quantile(places, 0.25, method="lower")
            last = places >= np.quantile(places, 0.75, method="higher")
            return [
                (
                    "drift",
                    places.min(),
                    places.max(),
                    flags[first].mean(),
                    flags[last].mean(),
                )
            ]
        burst = within if late.any() else early
        lasts = (places[burst].max() - places[burst].min()) / (
            places.max() - places.min()
        )
        is_spike = self.has_spikes and max(burst.mean(), lasts) <= _LONGEST_SPIKE
        if is_spike and flags[burst].mean() > flags[~burst].mean():
            days = places[burst & flags]
            return [
                (
                    "spike",
                    days.min(),
                    days.max(),
                    flags[~burst].mean(),
                    flags[burst].mean(),
                )
            ]
        parts = [part for part in (early, within, late) if part.any()]
        return [
            (
                "step",
                places[new].min(),
                places[new].max(),
                flags[old].mean(),
                flags[new].mean(),
            )
            for old, new in itertools.pairwise(parts)
        ]

    def _drift(self, flags: np.ndarray) -> float:
        """Returns the log likelihood ratio of a share that follows a logistic curve."""
        sizes = np.diff(self._sizes)
        hits = np.bincount(self.bins, flags)
        middles = (self._sizes[:-1] + sizes / 2) / len(flags) - 0.5

        def loss(line: Sequence[float]) -> float:
            logits = line[0] + line[1] * middles
            return (sizes * np.logaddexp(0, logits) - hits * logits).sum()

        flat = special.logit(flags.mean()), 0.0
        # A steep curve is a step.
        return (
            loss(flat) - optimize.minimize(loss, flat, bounds=[(None, None), (-5, 5)]).fun
        )


def find_changes(scans: Sequence[Scan], level: float) -> list[list[Change]]:
    """Returns each scan's changes, at one `level` for all of them."""
    rng = np.random.default_rng(0)
    running = [scan for scan in scans if scan.can_run]
    by_chance = np.array(
        [
            max((scan.shuffled_best(rng) for scan in running), default=0)
            for _ in range(SHUFFLES)
        ]
    )
    return [[*scan.changes(by_chance, level)] if scan.can_run else [] for scan in scans]
