"""Which coalitions to evaluate, and how their values combine.

Every estimator here is linear in the game, and so can be laid out before a single
value is known. That is done on the host in float64, the same on each backend. `n` is
always the number of players.
"""

import dataclasses
import itertools
import math

import numpy as np


@dataclasses.dataclass(frozen=True)
class Design:
    """Coalitions of `n` players, and the weights that give Shapley values.

    Coalition `j` holds the players whose `ranks[order[j]]` is below `cutoff[j]`.
    The first is always the empty one, and the last the full one.

    Args:
        order: For each coalition, which row of `ranks` it is cut from.
        exact: Whether the weights give the true values.

    Attributes:
        weights: `(n, coalitions)`. Its product with their values is the estimate.
        paired: Whether the second half of the other coalitions complements the first.
    """

    ranks: np.ndarray
    order: np.ndarray
    cutoff: np.ndarray
    weights: np.ndarray
    exact: bool = False
    paired: bool = False

    def __len__(self) -> int:
        return len(self.order)

    @property
    def members(self) -> np.ndarray:
        """`(coalitions, n)` booleans."""
        return self.ranks[self.order] < self.cutoff[:, None]


def _listed(members: np.ndarray, weights: np.ndarray, **flags: bool) -> Design:
    """Returns the design of the coalitions in `members`, each with ranks of its own."""
    count = len(members)
    ranks = np.where(members, 0, 1).astype("int32")
    return Design(ranks, np.arange(count), np.ones(count, int), weights, **flags)


def exact_design(n: int) -> Design:
    """Enumerates all coalitions of `n` players."""
    # Coalition `j` holds the players whose bits are set in `j`.
    bits = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    members = bits.astype(bool)
    sizes = members.sum(axis=1)
    # Shapley's weight on joining a coalition of each size. Nobody joins the full one.
    joining = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)] + [0])
    weights = np.where(members.T, joining[sizes - 1], -joining[sizes])
    return _listed(members, weights, exact=True)


def permutation_cost(n: int, pairs: int = 1) -> int:
    """Counts the coalitions of `permutation_design` for `n` players and `pairs`."""
    return min(2**n, 2 + 2 * pairs * max(n - 1, 0))


def permutation_design(n: int, pairs: int, rng: np.random.Generator) -> Design:
    """Walks `pairs` random orders of the players, and their reverses. Unbiased.

    Args:
        n: The number of players.
        rng: Draws the coalitions.
    """
    if permutation_cost(n, pairs) == 2**n:
        return exact_design(n)
    ranks = rng.permuted(np.tile(np.arange(n), (pairs, 1)), axis=1)
    ranks = np.concatenate([ranks, n - 1 - ranks])
    walks = len(ranks)
    count = permutation_cost(n, pairs)
    # All walks share the empty coalition and the full one.
    order = np.concatenate([[0], np.repeat(np.arange(walks), n - 1), [0]])
    cutoff = np.concatenate([[0], np.tile(np.arange(1, n), walks), [n]])
    # The coalition of each walk's first 0, 1, ..., n players.
    path = np.zeros((walks, n + 1), int)
    path[:, 1:n] = np.arange(1, count - 1).reshape(walks, n - 1)
    path[:, n] = count - 1
    # A player is credited with the coalition after it joins, less the one before.
    after = np.take_along_axis(path, ranks + 1, axis=1)
    before = np.take_along_axis(path, ranks, axis=1)
    players = np.broadcast_to(np.arange(n), ranks.shape)
    weights = np.zeros((n, count))
    np.add.at(weights, (players, after), 1 / walks)
    np.add.at(weights, (players, before), -1 / walks)
    return Design(ranks, order, cutoff, weights)


def leverage_design(n: int, budget: int, rng: np.random.Generator) -> Design:
    """Lays out paired Leverage SHAP (Musco and Witter, 2025) within `budget`.

    Coalitions are spread evenly over sizes and come with their complements. The
    estimate is exact for games with at most pairwise interactions.

    Args:
        n: The number of players.
        rng: Draws the coalitions.
    """
    if budget >= 2**n:
        return exact_design(n)
    if budget < permutation_cost(n):
        raise ValueError(
            f"`budget` must be {permutation_cost(n)} or more for {n} words, got {budget}."
        )
    if budget < 4 * n:  # The regression is unstable with so few equations.
        return permutation_design(n, (budget - 2) // (2 * n - 2), rng)
    halves = []
    kernel_weights = []
    for size, count in _pairs_by_size(n, (budget - 2) // 2).items():
        halves.append(_distinct_coalitions(n, size, count, rng))
        # At the middle size, the complements have that size too.
        drawn_of_size = 2 * count if 2 * size == n else count
        kernel_weights += [1 / (drawn_of_size * size * (n - size))] * count
    half = np.concatenate(halves)

    # Weighted least squares on each pair's difference, with the values' sum held fixed.
    signs = np.where(half, 1.0, -1.0)
    means = signs.mean(axis=1)
    centred = signs - means[:, None]
    weighted = centred.T * np.array(kernel_weights)
    on_pairs = np.linalg.pinv(weighted @ centred + 1 / n, hermitian=True) @ weighted
    on_full = (1 / n - on_pairs @ means)[:, None]
    empty = np.zeros((1, n), bool)
    members = np.concatenate([empty, half, ~half, ~empty])
    weights = np.hstack([-on_full, on_pairs, -on_pairs, on_full])
    return _listed(members, weights, paired=True)


def _pairs_by_size(n: int, pairs: int) -> dict[int, int]:
    """Shares pairs among sizes. A size that runs out hands its surplus on."""
    # The middle size is its own complement, so it takes half a share.
    shares = {size: 1 if 2 * size == n else 2 for size in range(1, n // 2 + 1)}
    counts = {}
    for size in sorted(shares, key=lambda size: math.comb(n, size)):
        fair = round(pairs * shares[size] / sum(shares.values()))
        available = math.comb(n, size) * shares[size] // 2
        counts[size] = min(fair, available)
        del shares[size]
        pairs -= counts[size]
    return {size: count for size, count in counts.items() if count}


def _distinct_coalitions(
    n: int, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws `count` different coalitions of one size, as `(count, n)` booleans."""
    if 2 * size == n:  # All hold the first player, so that none complements another.
        others = _distinct_coalitions(n - 1, size - 1, count, rng)
        return np.insert(others, 0, True, axis=1)
    if math.comb(n, size) <= 2 * count:
        every = np.array(list(itertools.combinations(range(n), size)))
        chosen = rng.permutation(every)[:count]
        return (chosen[..., None] == np.arange(n)).any(axis=1)
    drawn = np.zeros((0, n), bool)
    while len(drawn) < count:
        more = rng.random((count - len(drawn), n)).argsort(axis=1) < size
        drawn = np.unique(np.concatenate([drawn, more]), axis=0)
    return drawn
