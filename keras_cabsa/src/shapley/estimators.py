"""Spends a budget of evaluations on one sentence, on many, or on any game."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
from keras import ops
from tqdm.auto import tqdm

from keras_cabsa.src.shapley import designs, interactions
from keras_cabsa.src.shapley.designs import Design
from keras_cabsa.src.shapley.game import WordGame
from keras_cabsa.src.utils import backends
from keras_cabsa.src.utils.backends import Tensor

# Bounds what the host and the device hold beside the forward passes.
COALITIONS_AT_ONCE, ROWS_AT_ONCE = 2**15, 512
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
    if interactions.applies_to(design):
        design = interactions.with_interactions(design, design.weights @ outputs)
    values = design.weights @ outputs
    return ShapleyValues(values, outputs[0], outputs[-1], design.exact, len(design))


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
    rng = np.random.default_rng(seed)
    design = designs.leverage_design(len(game.players(row)), budget, rng)
    evaluated = game.evaluate([row], [design])
    (solution,) = game.combine(*evaluated, [design])
    if interactions.applies_to(design):
        design = interactions.with_interactions(design, solution[:-2])
        (solution,) = game.combine(*evaluated, [design])
    return _result(solution, design)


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
    players = [len(game.players(row)) for row in range(len(game.encoded))]
    costs = np.array([designs.permutation_cost(n) for n in players])
    rows = np.random.default_rng(seed).permutation(len(players))
    rows = rows[np.cumsum(costs[rows]) <= budget]
    if not len(rows):
        raise ValueError(f"`budget` must be at least {costs.max()}, got {budget}.")
    pairs = max(budget // int(costs.sum()), 1)
    if sum(2**n for n in players) <= budget:
        pairs = budget
    process, processes = backends.this_process()
    # Rows of similar length go together, since they are padded together.
    rows = rows[np.argsort(game.encoded.lengths[rows], kind="stable")][process::processes]

    def groups() -> Iterator[dict[int, Design]]:
        group, size = {}, 0
        for row in rows.tolist():
            rng = np.random.default_rng([seed, row])
            group[row] = designs.permutation_design(players[row], pairs, rng)
            size += len(group[row])
            if (
                size >= COALITIONS_AT_ONCE
                or len(group) == ROWS_AT_ONCE
                or row == rows[-1]
            ):
                yield group
                group, size = {}, 0

    total = sum(designs.permutation_cost(players[row], pairs) for row in rows)
    results = {}
    with tqdm(
        total=total, desc="Shapley", unit=" coalitions", disable=not verbose
    ) as bar:
        for group in groups():
            solved = game.solve(list(group), list(group.values()), bar.update)
            for row, solution in zip(group, solved, strict=True):
                results[row] = _result(solution, group[row])
    return results


def _result(solution: np.ndarray, design: Design) -> ShapleyValues:
    return ShapleyValues(
        solution[:-2], solution[-2], solution[-1], design.exact, len(design)
    )
