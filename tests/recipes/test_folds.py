import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

import keras_cabsa as cabsa
from keras_cabsa.recipes import Recipe
from keras_cabsa.tasks.calibration import with_temperature
from keras_cabsa.text.sentences import sentence_key
from tests import tiny

LSTM = Recipe("lstm", {"vectors": tiny.vectors(), "hidden_dim": 4}, epochs=1)


@given(st.integers(2, 9), st.integers(0, 99))
def test_folds_hold_out_each_sentence_once_however_it_is_typed(count, seed):
    rows = tiny.ROWS + tiny.ROWS[:9].rewritten(lambda text: (text.upper(), int))
    parts = rows.folds(count, seed=seed)
    assert sorted(text for _, held in parts for text in held.texts) == sorted(rows.texts)
    sizes = []
    for kept, held in parts:
        ours, theirs = ({*map(sentence_key, each.texts)} for each in (kept, held))
        assert not ours & theirs
        assert len(kept) + len(held) == len(rows)
        sizes.append(len(theirs))
    assert max(sizes) - min(sizes) <= 1


def test_each_row_is_predicted_by_the_member_new_to_it_also_after_a_kill(
    tmp_path, monkeypatch
):
    fit, trained_on = Recipe.fit, []

    def fail_once(recipe, model, rows, **options):
        trained_on.append(set(rows.texts))
        if len(trained_on) == 2:
            raise KeyboardInterrupt
        fit(recipe, model, rows, **options)

    monkeypatch.setattr(Recipe, "fit", fail_once)
    options = {"folds": 2, "folder": tmp_path, "verbose": 0}
    with pytest.raises(KeyboardInterrupt):
        cabsa.recipes.train_folds(LSTM, tiny.ROWS, **options)
    folds = cabsa.recipes.train_folds(LSTM, tiny.ROWS, **options)
    assert trained_on[0] != trained_on[1] == trained_on[2]
    temperature = folds.model.predictor.temperature
    for member, seen in zip(folds.model.members, trained_on[:2], strict=True):
        new = [at for at, text in enumerate(tiny.ROWS.texts) if text not in seen]
        expected = with_temperature(
            member.predict(tiny.ROWS[new], verbose=0), temperature
        )
        assert_allclose(folds.probabilities[new], expected, atol=1e-5)
    losses = [
        metrics.log_loss(tiny.ROWS.label_ids(), with_temperature(folds.probabilities, x))
        for x in (1, 1 / temperature)
    ]
    assert losses[0] < losses[1]
    again = cabsa.recipes.train_folds(LSTM, tiny.ROWS, **options)
    assert len(trained_on) == 3
    assert_allclose(again.probabilities, folds.probabilities, atol=1e-6)


def test_a_backbone_that_an_earlier_fold_trained_is_refused(monkeypatch):
    monkeypatch.setattr(Recipe, "fit", lambda *_, **__: None)
    with pytest.raises(ValueError, match="has seen its held-out rows"):
        cabsa.recipes.train_folds(
            Recipe("c-bert", tiny.backbone("bert")), tiny.ROWS, folds=2, verbose=0
        )


def test_the_best_recipe_starts_from_the_ready_model_on_its_backbone():
    small = "hf://sentence-transformers/all-MiniLM-L6-v2"
    assert cabsa.recipes.best().settings["start"] == "reviews-base"
    assert cabsa.recipes.best(backbone=small).settings["start"] == "reviews-small"
    for recipe in (cabsa.recipes.best(start=None), cabsa.recipes.best(backbone="mine")):
        assert not recipe.settings.get("start")
        assert recipe.settings["lora_rank"]


def test_a_stored_model_takes_a_lower_rate_on_few_rows(tmp_path):
    tiny.model("lstm", learning_rate=0.03).save(path := tmp_path / "model.keras")
    many = tiny.TRAIN + tiny.TRAIN
    rates = [
        recipe.build(rows).optimizer.learning_rate.numpy()
        for recipe, rows in (
            (Recipe(path), tiny.ROWS),
            (Recipe(path), many),
            (Recipe(path, {"learning_rate": 0.5}), tiny.ROWS),
        )
    ]
    assert_allclose(np.array(rates), [0.01, 0.03, 0.5], rtol=1e-5)
