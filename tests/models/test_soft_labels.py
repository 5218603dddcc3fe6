import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import tiny


def test_a_student_learns_its_teachers_doubt_from_unlabelled_rows():
    wanted = np.array([[0.1, 0.3, 0.6], [0.7, 0.2, 0.1]])
    model = tiny.model("td-lstm", dropout=0.0, learning_rate=0.05)
    model.fit(tiny.PAIR, wanted, epochs=80, verbose=0)
    assert_allclose(model.predict(tiny.PAIR, verbose=0), wanted, atol=0.03)
    entropy = -(wanted * np.log(wanted)).sum(axis=1).mean()
    loss = model.evaluate(tiny.PAIR, wanted, verbose=0)[0]
    assert loss == pytest.approx(entropy, abs=0.01)


def test_one_hot_rows_train_a_finder_as_its_labels_do():
    rows, histories = tiny.ROWS[:20], []
    for y in (None, np.eye(3)[rows.label_ids()]):
        keras.utils.set_random_seed(0)
        model = tiny.model("c-roberta", finder=True)
        histories.append(model.fit(rows, y, 8, verbose=0, validation_split=0.3).history)
    for key in ("loss", "accuracy", "val_loss"):
        assert histories[1][key] == pytest.approx(histories[0][key], abs=1e-4)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0.5, 0.5]] * 2, r"of shape \(2, 3\)"),
        ([[2.0, -1.5, 0.5]] * 2, "add up to 1"),
        ([[0.1, 0.1, 0.1]] * 2, "add up to 1"),
        ([[np.nan, 0.5, 0.5]] * 2, "add up to 1"),
        ([["a", "b", "c"]] * 2, "add up to 1"),
    ],
)
def test_what_is_not_probabilities_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        tiny.model("lstm").fit(tiny.PAIR, y)
