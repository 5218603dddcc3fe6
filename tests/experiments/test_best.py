"""The best recipe's first training, on a tiny backbone and stand-ins for public sets."""

import re

import pytest

import keras_cabsa as cabsa
from keras_cabsa.recipes import Recipe
from keras_cabsa.src.data.datasets import named
from tests import tiny

BASE = str(tiny.FIXTURES / "format-2" / "base")


def rows_of(*rows):
    names = ("text", "aspect", "label")
    return cabsa.datasets.read([dict(zip(names, row, strict=True)) for row in rows])


@pytest.fixture(autouse=True)
def public_sets(monkeypatch):
    sets = {
        ("mams", "train"): rows_of(
            ("Nice wine -LRB- red -RRB- .", "wine", "positive"),
            ("The soup was cold.", "soup", "negative"),
            ("Lovely bread.", "bread", "positive"),
        ),
        ("dmaste", "train"): rows_of(
            ("It came today. The strap broke. Sad.", "strap", "negative"),
            ("I like it. A bright screen!", "screen", "positive"),
        ),
        ("laptop14", "test"): rows_of(("a BRIGHT screen", "screen", "positive")),
    }
    other = rows_of(("Some tea", "tea", "neutral"))
    monkeypatch.setattr(named, "load_split", lambda *key: sets.get(key, other))


def test_the_first_training_is_cached_and_has_no_sentence_that_is_scored(monkeypatch):
    trained_on = []

    def fit(recipe, model, rows, **options):
        trained_on.append([(row.text.strip(), row.aspect) for row in rows])
        bias = model.get_layer("mlp").bias
        bias.assign(bias + 1)

    monkeypatch.setattr(Recipe, "fit", fit)
    recipe = cabsa.recipes.best(backbone=BASE)
    own = tiny.ROWS + rows_of(("We ate late. Nice wine (red).", "wine", "positive"))
    folds = cabsa.recipes.train_folds(recipe, own, folds=2, verbose=0)
    assert len(trained_on) == 3
    assert trained_on[0] == [
        ("The soup was cold.", "soup"),
        ("Lovely bread.", "bread"),
        ("The strap broke.", "strap"),
    ]
    for member in folds.model.members:
        assert set(member.get_layer("mlp").bias.numpy()) == {2}
        assert member.labels == own.labels

    recipe.started(own[20:], verbose=0)
    assert len(trained_on) == 3
    # These rows do not hold the sentence on wine, so their start may learn from it.
    recipe.started(tiny.ROWS, verbose=0)
    assert len(trained_on[3]) == 4


def test_a_start_of_ones_own_takes_the_place_of_the_first_training():
    assert "roberta-large" in cabsa.recipes.best().settings["backbone"]
    assert cabsa.recipes.best().trains_first
    assert "roberta-large" in cabsa.recipes.best(start=None).settings["backbone"]
    assert "backbone" not in cabsa.recipes.best(start="reviews-base").settings
    for recipe in (
        cabsa.recipes.best(start=None),
        cabsa.recipes.best().changed({"start": "mine.keras"}),
        cabsa.recipes.best("lstm"),
    ):
        assert recipe.started(tiny.ROWS) is recipe
    with pytest.raises(ValueError, match="on a backbone"):
        Recipe("lstm", first_training=True)


@pytest.mark.thorough
def test_on_a_cpu_it_says_how_long_it_takes_before_it_trains(capsys):
    recipe = cabsa.recipes.best(backbone=BASE).changed(epochs=1)
    model = cabsa.recipes.train(recipe, tiny.ROWS, verbose=2).model
    printed = capsys.readouterr().out
    assert re.search(r"(?s)take roughly .*, once.*--folds 5.*First training", printed)
    assert "mams" in model.training_data[0]
    assert model.provenance.parent["name"].startswith("first-training")
