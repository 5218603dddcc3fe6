import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from numpy.testing import assert_allclose

from keras_cabsa import shapley
from keras_cabsa.src.shapley.interactions import with_interactions


def solve(design, game):
    return design.weights @ game(design.members)


def corrected(design, game):
    return solve(with_interactions(design, solve(design, game)), game)


def random_game(n, seed=0):
    table = np.random.default_rng(seed).normal(size=2**n)
    return lambda members: table[members @ 2 ** np.arange(n)]


def brute_force(game, n):
    orders = list(itertools.permutations(range(n)))
    ranks = np.array(orders, int).reshape(len(orders), n)
    return [
        np.mean(game(ranks <= ranks[:, [i]]) - game(ranks < ranks[:, [i]]))
        for i in range(n)
    ]


@pytest.mark.parametrize("n", [0, 1, 2, 3, 6])
def test_a_full_budget_equals_brute_force(n):
    rng, game = np.random.default_rng(0), random_game(n)
    for design in (
        shapley.leverage_design(n, 2**n, rng),
        shapley.permutation_design(n, 99, rng),
    ):
        assert design.exact
        assert_allclose(solve(design, game), brute_force(game, n), atol=1e-12)


def test_symmetry_dummy_and_additivity():
    def game(members):
        return np.sin(members[:, 0] * 1.0 + members[:, 1] + 3 * members[:, 2])

    design, other = shapley.exact_design(4), random_game(4)
    values = solve(design, game)
    assert values[0] == pytest.approx(values[1])
    assert values[3] == pytest.approx(0)
    both = solve(design, lambda members: game(members) + other(members))
    assert_allclose(both, values + brute_force(other, 4))


@given(st.integers(1, 14), st.integers(0, 600), st.integers(0, 99))
def test_any_budget_is_kept_and_the_values_add_up(n, extra, seed):
    game, budget = random_game(n), 2 * n + extra
    design = shapley.leverage_design(n, budget, np.random.default_rng(seed))
    assert len(design) <= budget
    empty, full = game(np.array([[False] * n, [True] * n]))
    assert solve(design, game).sum() == pytest.approx(full - empty)
    if design.paired:
        assert corrected(design, game).sum() == pytest.approx(full - empty)
    assert budget < 4 * n or len(np.unique(design.members, axis=0)) == len(design)


@pytest.mark.parametrize("n", [9, 10, 80])
def test_both_estimators_are_exact_on_pairwise_games(n):
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(n, n))
    for design in (
        shapley.leverage_design(n, 10 * n, rng),
        shapley.permutation_design(n, 1, rng),
    ):
        values = solve(design, lambda members: ((members @ pairs) * members).sum(1))
        assert_allclose(values, (pairs.sum(0) + pairs.sum(1)) / 2, atol=1e-7)


def test_the_correction_spares_pairwise_games_and_helps_saturating_ones():
    rng = np.random.default_rng(0)
    pairs, weights = rng.normal(size=(12, 12)), rng.laplace(size=12)
    design = shapley.leverage_design(12, 240, rng)
    values = corrected(design, lambda members: ((members @ pairs) * members).sum(1))
    assert_allclose(values, (pairs.sum(0) + pairs.sum(1)) / 2, atol=1e-7)

    def game(members):
        return np.tanh(members @ weights / 2)

    truth = solve(shapley.exact_design(12), game)
    plain, better = (
        np.var(estimate(design, game) - truth) for estimate in (solve, corrected)
    )
    assert better < plain / 3


def test_estimates_converge_on_a_game_with_all_interactions():
    game, rng = random_game(7), np.random.default_rng(0)
    walks = [solve(shapley.permutation_design(7, 1, rng), game) for _ in range(3000)]
    assert_allclose(np.mean(walks, 0), brute_force(game, 7), atol=0.06)
    almost_all = solve(shapley.leverage_design(7, 126, rng), game)
    assert_allclose(almost_all, brute_force(game, 7), atol=0.06)


def test_a_backends_game_gives_the_values_of_numpys():
    weights = np.linspace(-1, 1, 20, dtype="float32")

    def game(members):
        return ops.tanh(ops.matmul(ops.cast(members, "float32"), weights))

    design = shapley.leverage_design(20, 200, np.random.default_rng(3))
    expected = corrected(design, lambda members: np.tanh(members @ weights))
    assert_allclose(
        shapley.game_values(game, 20, budget=200, seed=3).values, expected, atol=1e-5
    )


def test_the_table_shrinks_rare_cells_towards_their_offset():
    counts = 1 - np.eye(12)
    counts *= 50
    offset = np.arange(12) - np.arange(12)[:, None]
    means = 1 / np.maximum(abs(offset), 1)
    means[0, 5], counts[0, 5] = 3, 1
    table = shapley.position_table(means * counts, counts)
    assert table[0, 1] > table[0, 5] > table[1, 6]
    assert np.average(table, weights=counts) == pytest.approx(0, abs=1e-6)
    assert np.average(table**2, weights=counts) == pytest.approx(1)
