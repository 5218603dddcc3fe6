import keras
import pytest

import keras_cabsa as cabsa
from keras_cabsa.recipes import Recipe
from keras_cabsa.src import cli
from keras_cabsa.src.experiments import holdout
from tests import tiny


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    keras.utils.set_random_seed(0)
    model = tiny.model("atae-lstm", hidden_dim=16, dropout=0.0, learning_rate=0.03)
    model.fit(tiny.TRAIN[:150], epochs=15, verbose=0)
    model.save(path := tmp_path_factory.mktemp("stored") / "a.keras")
    return path


def test_a_model_that_got_worse_is_not_saved_in_the_named_place(stored, tmp_path):
    rows, out = tmp_path / "rows.csv", tmp_path / "out.keras"
    tiny.TRAIN[:150].to_frame().to_csv(rows, index=False)
    line = f"train {rows} --from {stored} --out {out} --epochs 1 --learning-rate 1"
    with pytest.raises(ValueError, match=r"worse.*right labels fell from"):
        cli.app([*line.split(), "--validation-split", "0.5"], standalone_mode=False)
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out.worse.keras"]


def test_python_gets_the_rules_for_few_rows_and_calibration(stored, monkeypatch):
    trained = cabsa.recipes.train(Recipe(stored, epochs=2), tiny.ROWS, verbose=0)
    assert (trained.epoch, trained.is_chosen, trained.harm) == (2, False, None)
    assert Recipe(stored).build(
        tiny.ROWS
    ).optimizer.learning_rate.numpy() == pytest.approx(0.01)
    monkeypatch.setattr(holdout, "MIN_VALIDATION_ROWS", 2)
    recipe = Recipe(lambda rows: tiny.model("c-roberta", rows, finder=True), epochs=1)
    assert (
        cabsa.recipes.train(recipe, tiny.ROWS, verbose=0).model.predictor.temperature != 1
    )
