import io
import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import keras_cabsa as cabsa
from keras_cabsa.recipes import Recipe
from keras_cabsa.src.experiments.bootstrap import Predictions
from tests import tiny


def single_rows(count):
    texts = [f"food {at}" for at in range(count)]
    labels = np.random.default_rng(0).choice(["a", "b", "c"], count).tolist()
    return cabsa.datasets.read(
        {"text": texts, "aspect": ["food"] * count, "label": labels}
    )


def guesses(rows, skill, seed):
    noise = np.random.default_rng(seed).dirichlet([1, 1, 1], len(rows))
    return Predictions(rows, (noise + skill * np.eye(3)[rows.label_ids()]) / (1 + skill))


def comparison(**by_model):
    return cabsa.evaluation.Comparison({"out of fold": by_model}, folds=2)


def test_scores_equal_scikit_learns_and_intervals_scipys():
    rows = single_rows(600)
    truth, runs = rows.label_ids(), [guesses(rows, 0.2, 0), guesses(rows, 0.4, 1)]
    result = comparison(old=runs[:1], new=runs[1:])
    for (_, found), (_, answers) in zip(result.means.iterrows(), runs, strict=True):
        labels = answers.argmax(axis=1)
        assert found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, labels))
        assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, answers))
        f1 = metrics.f1_score(truth, labels, average="macro")
        assert found["macro_f1"] == pytest.approx(f1)
    gains = np.diff([1.0 * (p.argmax(axis=1) == truth) for _, p in runs], axis=0)
    ends = stats.bootstrap(gains, np.mean, method="percentile", rng=0).confidence_interval
    found = result.differences.set_index("metric").loc["accuracy"]
    assert [found["low"], found["high"]] == pytest.approx(list(ends), abs=0.006)
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_rows_of_one_sentence_and_seeds_that_disagree_widen_the_interval():
    def width(old, new):
        found = comparison(old=old, new=new).differences.iloc[0]
        return found["high"] - found["low"]

    rows = single_rows(300)
    old, new, worse = guesses(rows, 0.2, 0), guesses(rows, 0.4, 1), guesses(rows, 0, 2)
    copied = [[Predictions(rows + rows, np.r_[p, p])] for _, p in (old, new)]
    assert width(*copied) == pytest.approx(width([old], [new]))
    assert width([old, old], [new, worse]) > 2 * width([old], [new])


def test_partners_keep_their_own_epochs(monkeypatch):
    epochs, build = [], tiny.always_says(0.5, 0.4, 0.1)
    monkeypatch.setattr(Recipe, "fit", lambda x, *_, **__: epochs.append(x.epochs))
    pair = Recipe(build, epochs=5, partners=[Recipe(build)])
    cabsa.evaluation.compare(
        {"pair": pair}, tiny.ROWS, seeds=1, folds=2, epochs=7, verbose=0
    )
    assert epochs == [5, 7, 5, 7]


def test_a_better_model_wins_and_a_second_call_trains_nothing(tmp_path, monkeypatch):
    def says(label):
        def build(rows):
            model = tiny.model("lstm", rows)
            model.get_layer("classifier").bias.assign(9 * np.eye(3)[label])
            return model

        return build

    trained, contenders = [], {"neutral": says(1), "$\x1b[2J positive$": says(2)}
    monkeypatch.setattr(Recipe, "fit", lambda _, model, rows, **__: trained.append(rows))
    options = {"seeds": 1, "folds": 2, "folder": tmp_path, "keep_members": True}
    result = cabsa.evaluation.compare(contenders, tiny.TRAIN, verbose=0, **options)
    assert [each.texts for each in trained[:2]] == [each.texts for each in trained[2:]]
    shares = np.divide([*tiny.TRAIN.label_counts.values()], len(tiny.TRAIN))
    assert result.means["accuracy"][:2].tolist() == pytest.approx(shares[1:])
    assert result.differences["low"][0] > 0
    assert "\x1b" not in str(result)
    result.plot().savefig(io.BytesIO())
    again = cabsa.evaluation.compare(
        contenders, tiny.TRAIN, also={"test": tiny.TEST}, verbose=0, **options
    )
    assert len(trained) == 4
    assert again.means[:2].equals(result.means[:2])
    rows = dict(zip(again.means["on"], again.means["rows"], strict=True))
    assert (rows["test"], rows["test, ensemble"]) == (2 * len(tiny.TEST), len(tiny.TEST))


def test_mistakes_are_refused_before_any_training():
    for contenders, error, message in (
        (["lstm", "c-lsmt"], ValueError, "neither a stored model"),
        ({"made": tiny.model("lstm")}, TypeError, "needs a new model"),
        ([], ValueError, "one model or more"),
    ):
        with pytest.raises(error, match=message):
            cabsa.evaluation.compare(contenders, tiny.ROWS)
