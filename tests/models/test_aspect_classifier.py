import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn import metrics

import keras_cabsa as cabsa
from tests import tiny

ROWS = tiny.ROWS


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    model = tiny.model("atae-lstm", hidden_dim=16, dropout=0.0, learning_rate=0.03)
    model.fit(ROWS, epochs=25, verbose=0)
    return model


def test_it_learns(model):
    assert model.evaluate(ROWS, verbose=0, return_dict=True)["accuracy"] > 0.8


def test_evaluate_agrees_with_scikit_learn(model):
    truth, outputs = tiny.TEST.label_ids(), model.predict(tiny.TEST, verbose=0)
    expected = {
        "loss": metrics.log_loss(truth, outputs),
        "accuracy": metrics.accuracy_score(truth, outputs.argmax(1)),
        "macro_f1": metrics.f1_score(truth, outputs.argmax(1), average="macro"),
    }
    scores = model.evaluate(tiny.TEST, verbose=0, return_dict=True)
    assert scores == pytest.approx(expected, abs=1e-4)


def test_every_kind_of_rows_gives_the_same_answers_in_order(model):
    frame, features = ROWS.to_frame(), model.preprocessor(ROWS)
    tensors = {name: features[name] for name in model.feature_names}
    expected = model.predict(tensors, verbose=0)
    for rows in (ROWS, frame, frame.to_dict("list"), frame.to_dict("records")):
        assert_allclose(model.predict(rows, verbose=0), expected, atol=1e-5)
    assert model.predict({"text": [], "aspect": []}, verbose=0).shape == (0, 3)


def test_classify_keeps_the_users_offsets_and_says_when_it_cut(model):
    texts = ["  😍 WiFi", "so " * 300 + "bad wifi"]
    short, long = model.classify(pd.DataFrame({"text": texts, "aspect": "wifi"}))
    assert (short["aspect"], short["start"], short["end"]) == ("WiFi", 4, 8)
    assert (short["truncated"], long["truncated"], long["start"]) == (False, True, 904)
    assert short["label"] == max(short["probabilities"], key=short["probabilities"].get)


def test_prediction_never_drops_a_row(model):
    with pytest.raises(cabsa.datasets.DataError, match="row 2: the text is empty"):
        model.predict({"text": ["a", None], "aspect": ["a", None]})


def test_weights_follow_their_rows_through_shuffling_and_splitting():
    ids = ROWS.label_ids()
    options = (
        {"class_weight": {"negative": 0, 1: 0}},
        {"sample_weight": ids == 2, "y": ids, "validation_split": 0.2},
    )
    for each in options:
        model = tiny.model("lstm", learning_rate=0.1)
        history = model.fit(ROWS, epochs=8, verbose=0, **each).history
        assert (model.predict(ROWS, verbose=0).argmax(1) == 2).all()
    assert len(history["val_macro_f1"]) == 8


def test_fit_takes_tensors_and_compile_overrides_the_defaults():
    model = tiny.model("lstm")
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
    features = model.preprocessor(ROWS)
    features = {name: features[name] for name in model.feature_names}
    history = model.fit(features, ROWS.label_ids(), validation_split=0.25, verbose=0)
    assert set(history.history) == {"loss", "accuracy", "val_loss", "val_accuracy"}


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")
def test_fit_takes_tf_data():
    import tensorflow as tf

    model = tiny.model("lstm")
    data = tf.data.Dataset.from_tensor_slices(
        (model.preprocessor(ROWS), ROWS.label_ids())
    )
    model.fit(data.batch(16), verbose=0, shuffle=False)
    assert tiny.numpy(model.optimizer.iterations) == 3


def test_batches_may_differ_in_width_after_two_equal_ones():
    texts = ["food"] * 4 + ["very good food"] * 2
    rows = {"text": texts, "aspect": ["food"] * 6, "label": ["a", "b"] * 3}
    model = tiny.model("lstm", rows)
    assert np.isfinite(model.evaluate(rows, batch_size=2, verbose=0)).all()


def test_an_unknown_label_is_reported_with_its_row(model):
    rows = tiny.PAIR | {"label": ["Positive", "2"]}
    with pytest.raises(cabsa.datasets.DataError, match=r"row 2.*'2'.*label map"):
        model.fit(rows)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("c-lsmt", {}, "must be one of"),
        ("lstm", {"backbone": "x"}, "takes `vectors` only"),
        ("lstm", {"units": 3}, "no setting units. Its settings are: .*hidden_dim"),
        ("c-bert", {"backbone": object()}, "pass `tokenizer=`"),
    ],
)
def test_create_refuses(name, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cabsa.models.create(name, ROWS, **settings)


def test_the_vocabulary_is_the_training_words_and_the_frequent_ones(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("unseen 1 2\nfood 3 4\n")
    model = cabsa.models.create("lstm", tiny.PAIR | {"label": ["a", "b"]}, vectors=path)
    words = {"unseen", "food", "great", ",", "slow", "service", "."}
    assert set(model.preprocessor.tokenizer.vocabulary[2:]) == words


def test_keras_metrics_that_need_one_hot_rows_take_our_labels(model):
    copy = model.with_settings()
    copy.compile(metrics=[keras.metrics.F1Score("macro"), keras.metrics.AUC(9999)])
    truth, outputs = tiny.TEST.label_ids(), model.predict(tiny.TEST, verbose=0)
    _, f1, auc = copy.evaluate(tiny.TEST, verbose=0)
    expected = metrics.f1_score(truth, outputs.argmax(1), average="macro")
    assert f1 == pytest.approx(expected, abs=1e-5)
    expected = metrics.roc_auc_score(np.eye(3)[truth].ravel(), outputs.ravel())
    assert auc == pytest.approx(expected, abs=0.003)


def test_a_network_that_ends_in_logits_answers_in_probabilities(tmp_path):
    own = tiny.own_model()
    logits = keras.layers.Dense(3, kernel_initializer="he_normal")(own.layers[-1].input)
    parts = {"preprocessor": own.preprocessor, "labels": own.labels}
    model = cabsa.models.AspectClassifier(own.input, 9 * logits, **parts)
    features = model.preprocessor(ROWS)
    raw = tiny.numpy(model({name: features[name] for name in model.feature_names}))
    expected = special.softmax(raw, axis=1)
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)
    loss = model.evaluate(ROWS, verbose=0)[0]
    assert loss == pytest.approx(metrics.log_loss(ROWS.label_ids(), expected), abs=1e-4)
    model.save(tmp_path / "model.keras")
    loaded = cabsa.models.load(tmp_path / "model.keras")
    why = cabsa.explain(loaded, ROWS[0].text, ROWS[0].aspect, budget=64)
    assert why.probability == pytest.approx(expected[0].max(), abs=1e-5)
    assert not own.predictor.from_logits


def test_gradients_are_clipped_and_weights_decay():
    def step(**settings):
        keras.utils.set_random_seed(0)
        model = tiny.model("lstm", learning_rate=0.1, dropout=0.0, **settings)
        model.compile()  # The settings outlast it.
        kernel = model.get_layer("classifier").kernel
        before = tiny.numpy(kernel).copy()
        model.fit(ROWS[:8], verbose=0)
        return before, tiny.numpy(kernel) - before

    before, plain = step()
    assert_allclose(step(weight_decay=0.5)[1] - plain, -0.05 * before, atol=1e-6)
    # Adam's first step has the size of the rate, until the gradient nears its epsilon.
    assert abs(step(global_clipnorm=1e-9)[1]).max() < abs(plain).max() / 50


def test_a_backbone_is_clipped_by_default():
    assert tiny.model("c-roberta").optimizer.global_clipnorm == 1
    assert tiny.model("c-roberta", global_clipnorm=0).optimizer.global_clipnorm is None
    assert tiny.model("lstm").optimizer.global_clipnorm is None


def test_gradients_accumulate_as_a_setting():
    model = tiny.model("lstm", gradient_accumulation_steps=2)
    model.fit(ROWS, batch_size=12, verbose=0)
    assert tiny.numpy(model.optimizer.iterations) == 2


def test_fit_warns_if_it_ends_with_one_label():
    model = tiny.always_says(0.98, 0.01, 0.01)(ROWS)
    with pytest.warns(UserWarning, match="every row the same label"):
        model.fit(ROWS, validation_data=ROWS, verbose=0)


@pytest.mark.parametrize("name", ["lstm", "c-roberta"])
def test_pure_bfloat16_trains(name):
    model = tiny.model(name, dtype="bfloat16", learning_rate=0.03, dropout=0.0)
    losses = model.fit(ROWS[:8], epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
