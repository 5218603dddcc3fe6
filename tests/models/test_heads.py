"""A second output, from the rows' column to every place that gives answers."""

import keras
import numpy as np
import pandas as pd
import pytest

import keras_cabsa as cabsa
from keras_cabsa import layers, preprocessing
from keras_cabsa.src import cli
from tests import tiny

TABLE = pd.DataFrame(
    [
        ("good food", "food", "positive", "low", 5),
        ("bad food", "food", "negative", "High", 1),
        ("slow service", "service", "negative", "low", 2),
        ("cold wine", "wine", "negative", None, None),
    ],
    columns=["text", "aspect", "label", "Urgency", "stars"],
)


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    parts, inputs = (
        tiny.backbone("bert", width=16, dropout=0.0),
        preprocessing.FeatureInputs(),
    )
    encoder = layers.BackboneEncoder(parts["backbone"])
    tokens = encoder(inputs.select(encoder.feature_names))
    aspect = layers.MaskedPooling()(tokens, mask=inputs["aspect_mask"])
    outputs = [
        keras.layers.Dense(2, "softmax")(aspect),
        layers.Head("urgency", ["low", "high"])(keras.layers.Dense(8)(aspect)),
        layers.Head("stars")(aspect),
    ]
    model = cabsa.models.AspectClassifier(
        inputs,
        outputs,
        preprocessor=preprocessing.Preprocessor(parts["tokenizer"]),
        labels=["negative", "positive"],
        span_finder=layers.AspectTagger(),
    )
    model.change_optimizer(learning_rate=0.02)
    model.fit(pd.concat([TABLE] * 8), batch_size=4, epochs=12, verbose=0)
    return model


def check(urgencies, stars):
    assert [*urgencies][:3] == ["low", "high", "low"]
    assert np.round([*stars][:3]).tolist() == [5, 1, 2]


def test_heads_learn_their_columns_and_add_their_fields(model):
    answers = model.classify(TABLE[["text", "aspect"]], as_frame=True)
    check(answers.urgency, answers.stars)
    found = model.analyze(TABLE.text, as_frame=True)
    check(found.urgency, found.stars)
    assert model.predict(TABLE, verbose=0).shape == (4, 2)


def test_they_are_stored_and_reach_the_command(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("a.keras")
    model.save_to_preset("preset")
    TABLE.to_csv("rows.csv", index=False)
    for stored in ("a.keras", "preset"):
        cli.app(["predict", stored, "rows.csv", "--out", "a.csv"], standalone_mode=False)
        written = pd.read_csv("a.csv")
        check(written.urgency, written.stars)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")
def test_they_reach_the_export(model, tmp_path):
    import tensorflow as tf

    served = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path)))
    text, aspect = (tf.constant(TABLE[name].tolist()) for name in ("text", "aspect"))
    named = served.signatures["serving_default"](text=text, aspect=aspect)
    check(map(bytes.decode, named["urgency"].numpy()), named["stars"].numpy())
    found = served.signatures["analyze"](text=text)
    check(map(bytes.decode, found["urgency"].numpy()[:, 0]), found["stars"].numpy()[:, 0])


def test_mistakes_are_named(model):
    with pytest.raises(
        cabsa.datasets.DataError, match="row 1: the urgency must be one of"
    ):
        model.evaluate(TABLE.assign(Urgency="soon"))
    own = tiny.own_model()
    parts = {"preprocessor": own.preprocessor, "labels": own.labels}
    for second, message in (
        (own.layers[-1].input, "must come from a `Head`"),
        (layers.Head("confidence")(own.output), "a name of its own"),
    ):
        with pytest.raises(ValueError, match=message):
            cabsa.models.AspectClassifier(own.input, [own.output, second], **parts)
