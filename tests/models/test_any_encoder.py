"""Encoders beyond BERT's close kin, from training to an export."""

import itertools
import math

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from tests import tiny

ROWS = {
    "text": [*tiny.PAIR["text"], "so " * 200 + "NAÏVE ``Café'' 面条 😍"],
    "aspect": ["food", "service", "面条"],
}


@pytest.mark.thorough
@pytest.mark.parametrize("family", ["deberta-v2", "electra", "albert"])
def test_it_trains_takes_posce_explains_and_is_stored_and_exported(family, tmp_path):
    keras.utils.set_random_seed(0)
    rows = tiny.ROWS[:16]
    model = tiny.model("c-roberta", posce=True, **tiny.backbone(family, 2))
    trainable = model.backbone.trainable_weights
    before = tiny.numpy(trainable)
    posce = cabsa.callbacks.PosCE(rows, 1, budget=200)
    model.fit(rows, epochs=2, verbose=0, callbacks=[posce])
    for weight, earlier in zip(trainable, before, strict=True):
        assert weight.ndim == 1 or (tiny.numpy(weight) != earlier).any(), weight.path
    assert tiny.numpy(model.posce_layers()[0].table).any()
    with_small_vector = model.predict(ROWS, verbose=0)
    expected = tiny.fill_posce(model).predict(ROWS, verbose=0)
    assert abs(expected - with_small_vector).max() > 1e-4

    why = cabsa.explain(model, ROWS["text"][0], "food")
    assert_allclose(why.baseline + sum(why.values), expected[0].max(), atol=1e-5)

    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    for name in ("model.keras", "preset"):
        loaded = cabsa.models.load(tmp_path / name)
        assert_allclose(loaded.predict(ROWS, verbose=0), expected, atol=1e-6)

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        model.export(tmp_path / "export")
        exported = tf.saved_model.load(str(tmp_path / "export"))
        inputs = {name: tf.constant(values) for name, values in ROWS.items()}
        served = exported.signatures["serving_default"](**inputs)
        assert_allclose(served["probabilities"], expected, atol=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("family", ["roformer", "fnet"])
def test_the_other_encoders_train_ignore_padding_and_are_stored(family, tmp_path):
    model = tiny.model("c-bert", posce=True, **tiny.backbone(family))
    tiny.fill_posce(model).fit(tiny.ROWS[:16], verbose=0)
    model.save(tmp_path / "model.keras")
    beside_a_long_row = model.predict(ROWS, batch_size=3, verbose=0)[:2]
    loaded = cabsa.models.load(tmp_path / "model.keras")
    assert_allclose(loaded.predict(tiny.PAIR, verbose=0), beside_a_long_row, atol=1e-5)


def test_on_its_own_layers_an_absent_word_is_masked_where_it_stands():
    model = tiny.model("roberta-mlp", **tiny.backbone("deberta-v2"))
    text = "Slow cold food here"
    why = cabsa.explain(model, text, "food", label="negative")
    features = model.preprocessor({"text": [text], "aspect": ["food"]})
    players = (0, 1, 3)

    def value(present):
        absent = np.isin(features["word_ids"], list(set(players) - set(present)))
        masked = features | {"padding_mask": np.where(absent, 0, 1).astype("int32")}
        inputs = {name: masked[name] for name in model.feature_names}
        return tiny.numpy(model(inputs))[0, model.labels.index("negative")]

    expected = np.zeros(4)
    for order in itertools.permutations(players):
        for count, word in enumerate(order):
            gain = value(order[: count + 1]) - value(order[:count])
            expected[word] += gain / math.factorial(len(players))
    assert_allclose(why.values, expected, atol=1e-5)
