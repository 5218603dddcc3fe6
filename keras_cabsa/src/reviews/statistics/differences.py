"""Tests whether a group complains of a topic, or talks of it, more than others do."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import stats

MIN_GROUP = 10
_ORDERED = re.compile(
    r"version|release|build|year|quarter|month|week|wave|round", re.IGNORECASE
)


def in_order(names: Sequence[str], header: str) -> list[str]:
    """Returns groups such as app versions from first to last, if they have an order."""
    numbers = {name: [*map(int, re.findall(r"\d{1,9}", name))] for name in names}
    numbered = [name for name in names if numbers[name]]
    dotted = sum(bool(re.fullmatch(r"v?\d+(\.\d+)+\w*", name)) for name in numbered)
    is_ordered = _ORDERED.search(header) or dotted >= 0.8 * len(names)
    if is_ordered and len(numbered) >= max(0.7 * len(names), 3):
        return sorted(numbered, key=numbers.__getitem__)
    return []


def p_values(hits: np.ndarray, sizes: np.ndarray, level: float) -> np.ndarray:
    """Returns Fisher's two-sided p-value for each group against the others, adjusted.

    All are `(tests, groups)`. The adjustment is Tarone's (1990): a test that could never
    reach the level does not count, so topics and groups with few reviews weaken no other.
    """
    all_hits = hits.sum(axis=1, keepdims=True)
    total = sizes.sum(axis=1, keepdims=True)
    law = stats.hypergeom(np.maximum(total, 1), all_hits, sizes)

    def two_sided(count: np.ndarray) -> np.ndarray:
        return 2 * np.minimum(law.cdf(count), law.sf(count - 1))

    fewest = np.maximum(sizes - (total - all_hits), 0)
    most = np.minimum(sizes, all_hits)
    reachable = np.sort(np.minimum(two_sided(fewest), two_sided(most)).ravel())
    # With two groups, both tests are the same one.
    share = 0.5 if hits.shape[1] == 2 else 1.0
    counts = np.arange(1, len(reachable) + 2)
    testable = np.searchsorted(reachable, level / counts, "right") * share
    return np.minimum(two_sided(hits) * counts[np.argmax(testable <= counts)], 1.0)
