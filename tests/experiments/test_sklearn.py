import keras
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

import keras_cabsa as cabsa
from keras_cabsa.models import SKLearnAspectClassifier
from tests import tiny

SETTINGS = {"vectors": tiny.vectors(), "hidden_dim": 4}
TABLE = tiny.ROWS.to_frame()
X = TABLE.drop(columns="label")


def test_it_answers_as_a_model_trained_by_hand_with_any_kind_of_label():
    y = TABLE.label.map({"negative": 10, "neutral": 2, "positive": -1})
    estimator = SKLearnAspectClassifier("lstm", settings=SETTINGS, epochs=1).fit(X, y)
    keras.utils.set_random_seed(0)
    rows = tiny.ROWS.with_labels(map(str, y))
    model = cabsa.models.create("lstm", rows, **SETTINGS)
    model.fit(rows, verbose=0)
    answers = model.classify(X)
    expected = [[x["probabilities"][key] for key in ("-1", "2", "10")] for x in answers]
    np.testing.assert_allclose(estimator.predict_proba(X), expected, atol=1e-5)
    assert estimator.predict(X).tolist() == [int(x["label"]) for x in answers]
    with pytest.raises(ValueError, match="a label for each"):
        estimator.fit(X, y[1:])


def test_groups_keep_a_sentence_together_however_it_is_typed():
    table = {
        "text": ["Good food", "Bad tea", "GOOD  food"],
        "aspect": ["food", "tea", "food"],
    }
    assert SKLearnAspectClassifier.groups(table).tolist() == [0, 1, 0]


@pytest.mark.thorough
def test_it_works_in_cross_validation_and_a_grid_search():
    estimator = SKLearnAspectClassifier("lstm", settings=SETTINGS, epochs=1)
    groups = estimator.groups(X)
    grid = {"settings__hidden_dim": [6]}
    search = GridSearchCV(estimator, grid, cv=GroupKFold(2), error_score="raise")
    search.fit(X, TABLE.label, groups=groups)
    assert search.best_estimator_.model_.settings["hidden_dim"] == 6
    scores = cross_val_score(
        search.best_estimator_, X, TABLE.label, groups=groups, cv=GroupKFold(2)
    )
    assert scores.mean() == pytest.approx(search.best_score_)
