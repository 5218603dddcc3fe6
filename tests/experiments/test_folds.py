import dataclasses
import functools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

import keras_cabsa as cabsa
from keras_cabsa.recipes import Recipe
from keras_cabsa.src.data.text.sentences import sentence_key
from keras_cabsa.src.models.prediction.calibration import with_temperature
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


def says(*shares):
    return Recipe(tiny.always_says(*shares), epochs=1)


def test_partners_that_help_out_of_fold_answer_together(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Recipe, "fit", lambda *_, **__: None)
    by_label = {
        label: [at for at, row in enumerate(tiny.TRAIN) if row.label == label]
        for label in tiny.TRAIN.labels
    }
    counts = zip(by_label.values(), (5, 30, 15), strict=True)
    rows = tiny.TRAIN[[at for places, count in counts for at in places[:count]]]
    # The mean of the last two is each label's share, which no constant answer can beat.
    harmful, helpful = (
        says(0.9, 0.05, 0.05),
        [says(0.1, 0.85, 0.05), says(0.1, 0.35, 0.55)],
    )
    recipe = harmful.changed(partners=helpful)

    folds = cabsa.recipes.train_folds(recipe, rows, folds=2, verbose=0)
    assert (folds.left_out, len(folds.model.members)) == ((harmful,), 4)
    folds.model.save(tmp_path / "kept.keras")
    stored = cabsa.models.load(tmp_path / "kept.keras").predict(rows, verbose=0)
    compared = cabsa.evaluation.compare({"all": recipe}, rows, seeds=1, folds=2)
    assert "without the recipe's own members\n" in capsys.readouterr().out
    ((_, in_comparison),) = compared.predictions["out of fold"]["all"]
    for answers in (folds.probabilities, stored, in_comparison):
        assert_allclose(answers, [[0.1, 0.6, 0.3]] * len(rows), atol=2e-3)


def test_each_partner_answers_for_its_own_held_out_rows():
    recipe = LSTM.changed(partners=[LSTM.changed({"hidden_dim": 6})])
    folds = cabsa.recipes.train_folds(recipe, tiny.ROWS, folds=2, verbose=0)
    members = folds.model.members
    widths = {4, 6} - {each.settings["hidden_dim"] for each in folds.left_out}
    assert [each.get_config()["hidden_dim"] for each in members] == sorted(widths) * 2
    for fold, (_, held) in enumerate(tiny.ROWS.folds(2, seed=0)):
        own = members[fold * len(widths) : (fold + 1) * len(widths)]
        mean = np.mean([member.predict(held, verbose=0) for member in own], axis=0)
        expected = with_temperature(mean, folds.model.predictor.temperature)
        is_held = [text in held.texts for text in tiny.ROWS.texts]
        assert_allclose(folds.probabilities[is_held], expected, atol=1e-5)


def test_members_are_trained_anew_once_their_start_has_changed(tmp_path, monkeypatch):
    trained = []
    monkeypatch.setattr(Recipe, "fit", lambda *_, **__: trained.append(1))
    start, options = tmp_path / "start.keras", {"seeds": 1, "folds": 2, "verbose": 0}
    for width, expected in ((4, 2), (None, 2), (6, 4)):
        if width:
            tiny.model("lstm", hidden_dim=width).save(start)
        cabsa.evaluation.compare([start], tiny.ROWS, folder=tmp_path / "runs", **options)
        assert len(trained) == expected


def test_a_run_that_diverges_is_an_error_and_is_not_kept(tmp_path):
    wild = LSTM.changed({"learning_rate": 1e38}, epochs=2)
    with pytest.raises(ValueError, match="diverged"):
        cabsa.recipes.train_folds(wild, tiny.ROWS, folds=2, folder=tmp_path, verbose=0)
    assert not any(tmp_path.iterdir())
    with pytest.raises(ValueError, match="diverged"):
        cabsa.recipes.train(wild, tiny.ROWS, verbose=0)


@pytest.mark.parametrize("value", [np.nan, -1e30])
def test_divergence_is_found_in_a_weight_that_the_answers_hide(value, monkeypatch):
    model = tiny.model("c-bert")
    (positions,) = (x for x in model.weights if "position_embedding" in x.path)
    table = positions.numpy()
    table[-1] = value  # No row is this long.
    positions.assign(table)
    assert np.isfinite(model.predict(tiny.ROWS, verbose=0)).all()
    monkeypatch.setattr(type(model), "fit", lambda *_, **__: None)
    with pytest.raises(ValueError, match="diverged"):
        LSTM.fit(model, tiny.ROWS, verbose=0)


def test_a_partner_that_reads_differently_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(Recipe, "fit", lambda *_, **__: pytest.fail("A member trained."))
    recipe = LSTM.changed(partners=[LSTM.changed({"max_length": 20})])
    with pytest.raises(ValueError, match="must read text alike"):
        cabsa.recipes.train_folds(recipe, tiny.ROWS)


def test_a_misspelt_partner_is_refused_before_any_member_trains(monkeypatch):
    monkeypatch.setattr(Recipe, "build", lambda *_: pytest.fail("A member was built."))
    recipe = LSTM.changed(partners=[LSTM.changed(partners=[Recipe("c-lsmt")])])
    with pytest.raises(ValueError, match="c-lsmt is neither"):
        cabsa.recipes.train_folds(recipe, tiny.ROWS)
    with pytest.raises(ValueError, match="c-lsmt is neither"):
        cabsa.evaluation.compare({"first": LSTM, "second": recipe}, tiny.ROWS)


def test_partners_follow_a_change_unless_it_is_of_the_base():
    recipe = Recipe("c-roberta", partners=[Recipe("c-roberta", {"backbone": "large"})])
    first, second = recipe.changed({"max_length": 64}, epochs=7).members()
    assert second.settings["backbone"] == "large"
    assert {(x.epochs, x.settings["max_length"]) for x in (first, second)} == {(7, 64)}
    for settings in ({"backbone": "mine"}, {"start": "reviews-small"}):
        assert not recipe.changed(settings).partners


@pytest.mark.parametrize("joins", [None, 0.5])
def test_the_best_recipe_joins_sentences_only_if_asked(joins, monkeypatch):
    recipe = cabsa.recipes.best("lstm")
    recipe = recipe.changed(joins=joins) if joins else recipe
    model = tiny.model("lstm")
    sizes = []
    monkeypatch.setattr(type(model), "fit", lambda _, rows, **__: sizes.append(len(rows)))
    recipe.fit(model, tiny.ROWS, verbose=0)
    assert (sizes[0] > len(tiny.ROWS)) == bool(joins)


@pytest.mark.parametrize("joins", [-1, float("nan"), "0.5"])
def test_joins_must_be_a_share(joins):
    with pytest.raises(ValueError, match="must be 0 or more"):
        LSTM.changed(joins=joins)


def test_a_backbone_that_an_earlier_fold_trained_is_refused(monkeypatch):
    monkeypatch.setattr(Recipe, "fit", lambda *_, **__: None)
    with pytest.raises(ValueError, match="has seen its held-out rows"):
        cabsa.recipes.train_folds(
            Recipe("c-bert", tiny.backbone("bert")), tiny.ROWS, folds=2, verbose=0
        )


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


def with_callbacks(count):
    return LSTM.changed(callbacks=lambda rows, epochs: [] * count)


def with_other_vectors():
    vectors = tiny.vectors()
    return LSTM.changed({"vectors": dataclasses.replace(vectors, matrix=-vectors.matrix)})


def of_width(width):
    return Recipe(functools.partial(tiny.model, "lstm", hidden_dim=width))


@pytest.fixture
def count_fits(monkeypatch, tmp_path):
    """Gives a function that compares in one folder, and counts the members it trains."""

    def count_fits(recipe, rows=tiny.ROWS):
        monkeypatch.setattr(Recipe, "fit", fit := mock.Mock())
        options = {"seeds": 1, "folds": 2, "folder": tmp_path / "runs", "verbose": 0}
        cabsa.evaluation.compare({"ours": recipe}, rows, **options)
        return fit.call_count

    return count_fits


@pytest.mark.parametrize(
    ("first", "make_second"),
    [
        (LSTM, with_other_vectors),
        (with_callbacks(1), lambda: with_callbacks(2)),
        (with_callbacks(1), lambda: LSTM.changed(callbacks=lambda rows, epochs: ())),
        (of_width(4), lambda: of_width(6)),
    ],
    ids=["vectors", "closure", "code", "partial"],
)
def test_a_contender_gets_its_own_predictions_and_no_others(
    count_fits, first, make_second
):
    recipes = first, make_second(), make_second()
    assert [count_fits(recipe) for recipe in recipes] == [2, 2, 0]


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"opinions": ()}, 2),
        ({"cells": {"urgent": "yes"}}, 2),
        ({"fully_marked": False}, 2),
        ({"place": "another file"}, 0),
    ],
)
def test_a_run_resumes_only_on_rows_that_teach_the_same(count_fits, change, fits):
    def rows_with(**fields):
        rows = [dataclasses.replace(row, **fields) for row in tiny.ROWS]
        return cabsa.datasets.AspectDataset(rows)

    count_fits(LSTM, rows_with())
    assert count_fits(LSTM, rows_with(**change)) == fits


def test_a_run_does_not_resume_once_its_file_of_vectors_has_changed(count_fits, tmp_path):
    path = tmp_path / "vectors.txt"
    for content in ("food 1 0\n", "food 0.5 1\n"):
        path.write_text(content)
        assert count_fits(LSTM.changed({"vectors": path})) == 2
