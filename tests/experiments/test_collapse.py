"""A run that ends with one label for every row, made so by a callback."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.recipes import CollapseError, Recipe
from keras_cabsa.src import cli

VECTORS = cabsa.datasets.WordVectors(["food", "good", "bad"], np.eye(3, dtype="float32"))
SETTINGS = {"vectors": VECTORS, "hidden_dim": 8, "dropout": 0.0, "learning_rate": 0.1}
TABLE = pd.DataFrame(
    {"text": f"{number} food {word}", "aspect": "food", "label": label}
    for number in range(24)
    for word, label in (("good", "positive"), ("bad", "negative"))
)
ROWS = cabsa.datasets.read(TABLE)


def favour_first_label(model, kernel_scale):
    """Makes "negative" win in each row, by a margin that the scale lets vary."""
    classifier = model.get_layer("classifier")
    kernel = classifier.kernel.numpy()
    classifier.kernel.assign(kernel_scale * kernel / np.abs(kernel).sum())
    classifier.bias.assign([2.0, 0.0])


class Collapse(keras.callbacks.Callback):
    """Ruins the weights after each batch from `epoch` on, and notes the earlier ones."""

    def __init__(self, epoch, kernel_scale=1.0):
        super().__init__()
        self.epoch = epoch
        self.kernel_scale = kernel_scale

    def on_epoch_begin(self, epoch, logs=None):
        self.is_due = epoch + 1 >= self.epoch
        if epoch + 1 == self.epoch:
            self.kernel_before = self.model.get_layer("classifier").kernel.numpy().copy()

    def on_train_batch_end(self, batch, logs=None):
        if self.is_due:
            favour_first_label(self.model, self.kernel_scale)


def collapsing(callbacks, **fields):
    return Recipe("lstm", SETTINGS, callbacks=lambda *_: callbacks, **fields)


def test_train_fails_with_the_last_good_epoch_and_again_on_a_rerun(tmp_path):
    kernels = {}

    class Noting(Collapse):
        def on_train_end(self, logs=None):
            kernels.setdefault("good", getattr(self, "kernel_before", None))

    # The recipe's key must not depend on what the callback has noted.
    class Collapsing(Recipe):
        def fit(self, model, rows, *, callbacks, **options):
            return super().fit(model, rows, callbacks=[Noting(4), *callbacks], **options)

    recipe = Collapsing("lstm", SETTINGS, epochs=4, batch_size=4)
    for _ in range(2):
        with pytest.raises(
            CollapseError, match=r"'negative'.*by epoch 3\. Lower"
        ) as info:
            cabsa.recipes.train(recipe, ROWS, folder=tmp_path, verbose=0)
        model = info.value.model
        assert info.value.epoch == 3
        assert_allclose(model.get_layer("classifier").kernel.numpy(), kernels["good"])
        assert (model.predict(ROWS, verbose=0).argmax(axis=1) == ROWS.label_ids()).all()


def test_a_short_run_that_has_not_learned_yet_is_no_error():
    recipe = collapsing([Collapse(1)], epochs=1)
    model = cabsa.recipes.train(recipe, ROWS, verbose=0).model
    assert not model.predict(ROWS, verbose=0).argmax(axis=1).any()


def test_one_label_after_plenty_of_steps_leaves_no_model():
    recipe = collapsing([Collapse(1)], epochs=2, batch_size=1)
    with pytest.raises(CollapseError, match=r"after \d\d steps") as info:
        cabsa.recipes.train(recipe, ROWS, verbose=0)
    assert (info.value.epoch, info.value.model) == (None, None)


@pytest.mark.thorough
def test_rows_of_one_label_cannot_collapse():
    recipe = collapsing([Collapse(1, kernel_scale=0)], epochs=1)
    negative = ROWS[1::2]
    assert recipe.fit(recipe.build(ROWS), negative, verbose=0).epoch == [0]


@pytest.mark.thorough
def test_folds_and_compare_keep_no_member_whose_answers_ignore_the_text(tmp_path):
    recipe = collapsing([Collapse(1, kernel_scale=0)], epochs=1)
    options = {"folds": 2, "folder": tmp_path, "verbose": 0}
    with pytest.raises(CollapseError, match="do not depend on the text"):
        cabsa.recipes.train_folds(recipe, ROWS, **options)
    with pytest.raises(CollapseError, match="do not depend on the text"):
        cabsa.evaluation.compare({"ours": recipe}, ROWS, seeds=1, **options)
    assert not any(tmp_path.iterdir())


@pytest.mark.thorough
def test_the_command_saves_an_epoch_from_before_posce_under_another_name(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("rows.csv", index=False)
    (tmp_path / "vectors.txt").write_text("food 1 0 0\ngood 0 1 0\nbad 0 0 1\n")
    fit = Recipe.fit

    def fit_and_collapse(recipe, model, rows, *, callbacks, **options):
        return fit(recipe, model, rows, callbacks=[Collapse(3), *callbacks], **options)

    monkeypatch.setattr(Recipe, "fit", fit_and_collapse)
    line = (
        "train rows.csv --model lstm --vectors vectors.txt --out m.keras --posce "
        "--epochs 7 --batch-size 4 --learning-rate 0.05 --set dropout=0 "
        "--set hidden_dim=8"
    )
    with pytest.raises(ValueError, match=r"collapsed.*epoch 2 is in m\.last-good\.keras"):
        cli.app(line.split(), standalone_mode=False)
    assert [path.name for path in tmp_path.glob("m.*")] == ["m.last-good.keras"]
    model = cabsa.models.load("m.last-good.keras")
    assert (model.predict(ROWS, verbose=0).argmax(axis=1) == ROWS.label_ids()).all()
    assert not model.posce_layers()[0].table.numpy().any()
