import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_cabsa import shapley
from tests import tiny

ROWS = {
    "text": [
        "food",
        "Bad food",
        "Very bad food",
        "Unsurprisingly, dim sum disappointed!",
    ],
    "aspect": ["food", "food", "food", "dim sum"],
}


def game_of(name, rows, **options):
    model = tiny.fill_posce(tiny.model(name, posce=True))
    return shapley.WordGame(model, model.preprocessor.encode(rows), **options)


@pytest.mark.parametrize("name", ["c-atae-lstm", "c-bert", "c-roberta"])
def test_gathering_equals_masking(name):
    game = game_of(name, ROWS, max_tokens=128)
    results = shapley.corpus_values(game, budget=23)
    for row, n in enumerate([0, 1, 2, 4]):
        design = shapley.exact_design(n)
        features = game.encoded.pad(np.full(len(design), row), 48)
        for members, words, mask in zip(
            design.members, features["word_ids"], features["padding_mask"], strict=True
        ):
            mask &= ~np.isin(words, game.players(row)[~members])
        masked = tiny.numpy(game.model.predictor.compiled()(features))[:, :3]
        assert results[row].exact
        assert_allclose(results[row].values, design.weights @ masked, atol=1e-5)
        assert_allclose(
            [results[row].baseline, results[row].full], masked[[0, -1]], atol=1e-5
        )


def test_budgets_are_hard_limits_and_a_seed_repeats():
    game = game_of("lstm", tiny.ROWS, max_tokens=64)
    first = shapley.corpus_values(game, budget=200, seed=1)
    assert 170 < game.cost.coalitions <= 200
    again, other = (shapley.corpus_values(game, budget=200, seed=seed) for seed in (1, 2))
    assert first.keys() == again.keys() != other.keys()
    for row, result in first.items():
        assert_allclose(result.values, again[row].values, atol=1e-7)
        assert_allclose(result.values.sum(0), result.full - result.baseline, atol=1e-5)


def test_each_row_walks_its_own_orders_without_bias():
    row = {"text": "The slow staff spoiled good food", "aspect": "staff"}
    game = game_of("c-roberta", [row] * 400)
    exact = shapley.sentence_values(game, budget=32).values
    results = shapley.corpus_values(game, budget=400 * 10)
    estimates = np.array([result.values for result in results.values()])
    assert len(np.unique(estimates.round(6), axis=0)) > 20
    standard_error = estimates.std(axis=0) / np.sqrt(len(estimates))
    assert (abs(estimates.mean(axis=0) - exact) <= 4 * standard_error + 1e-5).all()
