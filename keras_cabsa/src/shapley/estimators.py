"""Spends a budget of evaluations on one sentence, on many, or on any game."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
from keras import ops
from tqdm.auto import tqdm

from keras_cabsa.src.shapley import designs, interactions
from keras_cabsa.src.shapley.designs import Design
from keras_cabsa.src.shapley.game import Group, WordGame
from keras_cabsa.src.utils import distribution
from keras_cabsa.src.utils.backends import Tensor

# Bounds what the host and the device hold beside the forward passes.
COALITIONS_AT_ONCE = 2**18
MAX_SENTENCE_BUDGET = 2**20


@dataclasses.dataclass(frozen=True)
class ShapleyValues:
    """`values`, one row a player, add up to `full - baseline`.

    Args:
        baseline: The value of the empty coalition.
        exact: Whether all coalitions were evaluated.
        evaluations: How many were.
    """

    values: np.ndarray
    baseline: np.ndarray
    full: np.ndarray
    exact: bool
    evaluations: int


def game_values(
    game: Callable[[Tensor], Tensor], players: int, *, budget: int, seed: int = 0
) -> ShapleyValues:
    """Solves any game from `(coalitions, players)` booleans to values.

    Args:
        game: Maps that array to one value a coalition.
        players: How many there are.
        budget: The most coalitions to evaluate.
        seed: Repeats the sampling.

    Example:
        >>> game = lambda members: ops.sum(ops.cast(members, "float32"), axis=1)
        >>> game_values(game, 3, budget=8).values.round(3)
        array([1., 1., 1.])
    """
    design = designs.leverage_design(players, budget, np.random.default_rng(seed))
    outputs = ops.convert_to_numpy(game(ops.convert_to_tensor(design.members)))
    return _solved(design, outputs)


def sentence_values(
    game: WordGame, row: int = 0, *, budget: int, seed: int = 0
) -> ShapleyValues:
    """Estimates one row accurately, for all labels: exactly, or by Leverage SHAP.

    Up to 8,192 evaluations, that is corrected for interactions.

    Args:
        game, row: The model with its rows, and the index of one.
        budget: The most coalitions to evaluate.
        seed: Repeats the sampling.
    """
    if budget > MAX_SENTENCE_BUDGET:
        raise ValueError(f"`budget` must be at most {MAX_SENTENCE_BUDGET}, got {budget}.")
    count = len(game.players(row))
    design = designs.leverage_design(count, budget, np.random.default_rng(seed))
    (by_row,) = game.evaluate([Group(design, np.array([row]), np.arange(count)[None])])
    return _solved(design, by_row[0])


def _solved(design: Design, outputs: np.ndarray) -> ShapleyValues:
    """Returns the values from each coalition's output, with any correction."""
    if interactions.applies_to(design):
        design = interactions.with_interactions(design, design.weights @ outputs)
    values = design.weights @ outputs
    return ShapleyValues(values, outputs[0], outputs[-1], design.exact, len(design))


def cost_of_all_rows(game: WordGame) -> int:
    """Returns the least budget with which `corpus_values` leaves no row out."""
    return int(_row_costs(game, pairs=1).sum())


def _row_costs(game: WordGame, pairs: int) -> np.ndarray:
    counts = game.all_players.counts
    by_count = [designs.permutation_cost(n, pairs) for n in range(counts.max() + 1)]
    return np.array(by_count)[counts]


def corpus_values(
    game: WordGame, *, budget: int, seed: int = 0, verbose: bool = False
) -> dict[int, ShapleyValues]:
    """Estimates many rows cheaply and without bias, by antithetic permutations.

    If the budget allows, all rows are enumerated or get several permutations;
    otherwise a random part of them gets one pair each. Processes that train
    together each return their own share of the rows.

    Args:
        game: The model and its rows.
        budget: The most coalitions to evaluate.
        seed: Repeats the sampling.
        verbose: Whether to show a progress bar.
    """
    rng = np.random.default_rng(seed)
    costs = _row_costs(game, pairs=1)
    rows = rng.permutation(len(costs))
    rows = rows[np.cumsum(costs[rows]) <= budget]
    if not len(rows):
        raise ValueError(f"`budget` must be at least {costs.max()}, got {budget}.")
    pairs = max(budget // int(costs.sum()), 1)
    if np.exp2(game.all_players.counts).sum() <= budget:
        pairs = budget  # So many that each row is enumerated.
    groups = list(_groups(game, rows, pairs, rng))
    total = sum(len(group.rows) * len(group.design) for group in groups)
    results = {}
    with tqdm(
        total=total, desc="Shapley", unit=" coalitions", disable=not verbose
    ) as bar:
        for part in _in_bounded_parts(groups):
            for group, outputs in zip(part, game.evaluate(part, bar.update), strict=True):
                results.update(_values_by_row(group, outputs))
    return results


def _groups(
    game: WordGame, rows: np.ndarray, pairs: int, rng: np.random.Generator
) -> Iterator[Group]:
    """Yields this process's rows, by their number of players.

    A group shares one design, and each row deals its words to the design's players at
    random. So each row still walks its own random orders.
    """
    process, processes = distribution.this_process()
    counts = game.all_players.counts[rows]
    is_own = np.arange(len(rows)) % processes == process
    for count in np.unique(counts).tolist():
        design = designs.permutation_design(count, pairs, rng)
        alike = np.flatnonzero(counts == count)
        roles = rng.permuted(np.tile(np.arange(count), (len(alike), 1)), axis=1)
        own_rows = rows[alike][is_own[alike]]
        own_roles = roles[is_own[alike]]
        size = max(COALITIONS_AT_ONCE // len(design), 1)
        for start in range(0, len(own_rows), size):
            part = slice(start, start + size)
            yield Group(design, own_rows[part], own_roles[part])


def _in_bounded_parts(groups: list[Group]) -> Iterator[list[Group]]:
    """Yields runs of groups with about `COALITIONS_AT_ONCE` coalitions together."""
    part = []
    size = 0
    for group in groups:
        part.append(group)
        size += len(group.rows) * len(group.design)
        if size >= COALITIONS_AT_ONCE:
            yield part
            part = []
            size = 0
    if part:
        yield part


def _values_by_row(group: Group, outputs: np.ndarray) -> dict[int, ShapleyValues]:
    design = group.design
    by_role = design.weights @ outputs
    by_word = np.take_along_axis(by_role, group.roles[..., None], axis=1)
    return {
        row: ShapleyValues(values, own[0], own[-1], design.exact, len(design))
        for row, values, own in zip(group.rows.tolist(), by_word, outputs, strict=True)
    }
