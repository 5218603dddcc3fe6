"""Whatever changes a model's weights reaches every path that answers."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.src.backbones.block import block_parts
from tests import tiny

ROWS = tiny.ROWS[:16]
thorough = pytest.mark.thorough


def called(model):
    features = model.preprocessor(ROWS)
    return tiny.numpy(model({name: features[name] for name in model.feature_names}))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("c-bert", {"lora_rank": 2}),
        pytest.param("c-roberta", {"finder": True}, marks=thorough),
        pytest.param("atae-lstm", {}, marks=thorough),
        pytest.param("own", {}, marks=thorough),
    ],
)
def test_a_quantized_model_answers_alike_everywhere(name, settings, tmp_path):
    model = tiny.own_model() if name == "own" else tiny.model(name, **settings)
    exact = tiny.fill_adapters(model).predict(ROWS, verbose=0)
    model.optimizer.build(model.trainable_variables)
    model.quantize("int8")
    answers = model.predict(ROWS, verbose=0)
    assert 0 < abs(answers - exact).max() < 0.08
    assert_allclose(called(model), answers, atol=1e-5)
    right = -np.log(answers[np.arange(len(ROWS)), ROWS.label_ids()])
    assert model.evaluate(ROWS, verbose=0)[0] == pytest.approx(right.mean(), abs=1e-4)
    model.save(tmp_path / "a.keras")
    model.save_to_preset(tmp_path / "preset")
    for stored in ("a.keras", "preset"):
        loaded = cabsa.models.load(tmp_path / stored)
        assert_allclose(loaded.predict(ROWS, verbose=0), answers, atol=1e-5)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")
def test_an_export_gives_the_quantized_answers(tmp_path):
    import tensorflow as tf

    model = tiny.model("c-bert")
    model.quantize("int8")
    served = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path)))
    outputs = served.signatures["serving_default"](
        **{k: tf.constant(x) for k, x in tiny.PAIR.items()}
    )
    assert_allclose(
        outputs["probabilities"], model.predict(tiny.PAIR, verbose=0), atol=1e-5
    )


def test_other_modes_are_refused_and_change_nothing():
    model = tiny.model("c-bert")
    with pytest.raises(ValueError, match='Only "int8"'):
        model.quantize("int4")
    assert model.get_config()["quantized"] == []


def test_a_change_to_one_row_of_a_base_reaches_the_merged_adapters():
    model = tiny.fill_adapters(tiny.model("c-roberta", lora_rank=2))
    before = model.predict(ROWS, verbose=0)
    kernel = block_parts(model.backbone.transformer_layers[0])["value"].kernel
    kernel.assign_add(np.eye(8, dtype="f")[5][:, None, None] * np.ones(kernel.shape, "f"))
    assert abs(called(model) - before).max() > 1e-3
    assert_allclose(model.predict(ROWS, verbose=0), called(model), atol=1e-5)
