from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

import keras_cabsa as cabsa
from keras_cabsa.prediction.calibration import with_temperature
from keras_cabsa.recipes import Recipe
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


def test_partners_train_on_the_same_folds_and_answer_together():
    partner = LSTM.changed({"hidden_dim": 6}, epochs=2)
    too_few = LSTM.changed(min_rows=len(tiny.ROWS) + 1)
    recipe = LSTM.changed(partners=(partner, too_few))
    folds = cabsa.recipes.train_folds(recipe, tiny.ROWS, folds=2, verbose=0)
    members, temperature = folds.model.members, folds.model.predictor.temperature
    assert [each.get_config()["hidden_dim"] for each in members] == [4, 6, 4, 6]
    for fold, (_, held) in enumerate(tiny.ROWS.folds(2, seed=0)):
        pair = members[2 * fold : 2 * fold + 2]
        mean = np.mean([each.predict(held, verbose=0) for each in pair], axis=0)
        is_held = [text in held.texts for text in tiny.ROWS.texts]
        expected = with_temperature(mean, temperature)
        assert_allclose(folds.probabilities[is_held], expected, atol=1e-5)


def test_a_misspelt_partner_is_refused_before_any_member_trains(monkeypatch):
    monkeypatch.setattr(Recipe, "build", lambda *_: pytest.fail("A member was built."))
    recipe = LSTM.changed(partners=[LSTM.changed(partners=[Recipe("c-lsmt")])])
    with pytest.raises(ValueError, match="c-lsmt is neither"):
        cabsa.recipes.train_folds(recipe, tiny.ROWS)
    with pytest.raises(ValueError, match="c-lsmt is neither"):
        cabsa.evaluation.compare({"first": LSTM, "second": recipe}, tiny.ROWS)


def test_partners_follow_a_change_unless_it_is_of_the_base():
    recipe, many = cabsa.recipes.best(), tiny.TRAIN + tiny.TRAIN + tiny.TRAIN + tiny.TRAIN
    assert len(recipe.members_for(tiny.ROWS)) == 1
    first, second = recipe.changed({"max_length": 64}, epochs=7).members_for(many)
    assert "large" in second.settings["backbone"]
    assert {(x.epochs, x.settings["max_length"]) for x in (first, second)} == {(7, 64)}
    for settings in ({"backbone": "mine"}, {"start": "reviews-small"}):
        assert not recipe.changed(settings).partners
        assert not cabsa.recipes.best(**settings).partners
    assert not cabsa.recipes.best("c-bert").partners
    assert cabsa.recipes.best(start=None) == recipe.partners[0]


@pytest.mark.parametrize(("steps", "epochs", "expected"), [(5, None, 3), (5, 1, 1)])
def test_steps_set_the_epochs_unless_those_are_given(steps, epochs, expected):
    rows, recipe = tiny.ROWS[:16], LSTM.changed(steps=steps, epochs=epochs, batch_size=8)
    assert len(recipe.fit(recipe.build(rows), rows, verbose=0).epoch) == expected


@pytest.mark.parametrize(
    ("joins", "several", "joined"),
    [("auto", 1, False), ("auto", 2, True), (0.5, 0, True), (0, 20, False)],
)
def test_the_best_recipe_joins_only_if_texts_have_several_aspects(joins, several, joined):
    examples = []
    for at in range(20):
        text, label = f"Dish{at} and wine, {at} stars.", ("positive", "negative")[at % 2]
        spans = [(0, text.index(" ")), (text.index("wine"), text.index(","))]
        # A row that was saved twice is not a second aspect.
        for span in spans if at < several else spans[:1] * 2:
            examples.append(cabsa.datasets.Example(text, *span, label))
    rows, recipe = cabsa.datasets.AspectDataset(examples), cabsa.recipes.best("lstm")
    recipe = recipe if joins == "auto" else recipe.changed(joins=joins)
    for each in (recipe, *recipe.members_for(rows)):
        each.fit(model := mock.MagicMock(default_epochs=1), rows, verbose=0)
        assert (len(model.fit.call_args.args[0]) > len(rows)) == joined


def test_a_sentence_that_is_spaced_anew_for_each_aspect_has_several(tmp_path):
    lines = "$T$ , and slow service.", "Good food", "1"
    lines += "Good food, and slow $T$ .", "service", "-1"
    (file := tmp_path / "rows.raw").write_text("\n".join(lines))
    rows = cabsa.datasets.read(file)
    assert len(set(rows.texts)) == 2
    assert cabsa.recipes.best().joins_for(rows) == 0.5


@pytest.mark.parametrize("joins", [-1, float("nan"), "0.5"])
def test_joins_must_be_a_share_or_auto(joins):
    with pytest.raises(ValueError, match="must be 0 or more"):
        LSTM.changed(joins=joins)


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
