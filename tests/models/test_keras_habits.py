"""What an engineer does with any Keras model."""

import itertools

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from tests import tiny

ROWS = tiny.ROWS[:12]
COLUMNS = ROWS.to_frame().to_dict("list")
on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="needs TensorFlow"
)


@pytest.mark.parametrize("name", ["c-atae-lstm", "c-bert"])
def test_a_clone_takes_the_weights_and_trains_on_features(name):
    model = tiny.model(name)
    clone = keras.models.clone_model(model)
    assert not {*map(id, clone.weights)} & {*map(id, model.weights)}
    clone.set_weights(model.get_weights())
    features = {x: model.preprocessor(ROWS)[x] for x in model.feature_names}
    assert_allclose(
        clone.predict(features, verbose=0), model.predict(ROWS, verbose=0), atol=1e-6
    )
    assert np.isfinite(clone.train_on_batch(features, ROWS.label_ids())).all()


class Weighted(keras.losses.CategoricalCrossentropy):
    pass


def own_one_hot_loss(truth, probabilities):
    return -keras.ops.sum(truth * keras.ops.log(probabilities), axis=-1)


def categorical_by_ids(ids, probabilities):
    return keras.losses.sparse_categorical_crossentropy(ids, probabilities)


@pytest.mark.parametrize(
    "loss", ["categorical_crossentropy", Weighted(), own_one_hot_loss, categorical_by_ids]
)
def test_a_loss_gets_one_hot_rows_or_ids_as_it_needs(loss):
    model = tiny.model("lstm")
    usual = model.evaluate(ROWS, verbose=0)[0]
    model.compile(loss=loss)
    assert model.evaluate(ROWS, verbose=0)[0] == pytest.approx(usual, abs=1e-5)


@on_tensorflow
@pytest.mark.parametrize("form", ["dicts", "batched pairs"])
def test_tf_data_of_strings_trains_as_the_rows_do(form):
    import tensorflow as tf

    data = tf.data.Dataset.from_tensor_slices(COLUMNS)
    if form != "dicts":
        x = {name: COLUMNS[name] for name in ("text", "aspect", "start")}
        data = tf.data.Dataset.from_tensor_slices((x, ROWS.label_ids())).batch(5)

    def trained(given):
        keras.utils.set_random_seed(0)
        model = tiny.model("lstm", posce=True)
        posce = cabsa.callbacks.PosCE(given, 1, budget=64, seed=0)
        model.fit(given, validation_data=given, callbacks=[posce], verbose=0)
        return model.predict(given, verbose=0)

    assert_allclose(trained(data), trained(ROWS), atol=1e-6)


@on_tensorflow
def test_the_preprocessor_maps_over_tf_data_before_or_after_batching():
    import tensorflow as tf

    model = tiny.model("atae-lstm", max_length=32)
    data = tf.data.Dataset.from_tensor_slices((COLUMNS, ROWS.label_ids()))
    expected = model.evaluate(ROWS, verbose=0)
    for mapped in (
        data.batch(4).map(model.preprocessor),
        data.map(model.preprocessor).batch(4),
        data.map(lambda x, y: x | {"label": y}).batch(4).map(model.preprocessor),
    ):
        assert model.evaluate(mapped, verbose=0) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match="Labels must be ids"):
        data.map(lambda x, _: (x, "positive")).map(model.preprocessor)
    with pytest.raises(ValueError, match="must end"):
        model.fit(data.repeat())


@on_tensorflow
@pytest.mark.thorough
def test_an_onnx_export_runs_on_other_rows(tmp_path):
    import onnxruntime

    model = tiny.model("c-bert")
    model.export(tmp_path / "m.onnx", format="onnx")
    session, features = (
        onnxruntime.InferenceSession(tmp_path / "m.onnx"),
        model.preprocessor(ROWS),
    )
    (outputs,) = session.run(
        None, {x.name: features[x.name] for x in session.get_inputs()}
    )
    assert_allclose(outputs, model.predict(ROWS, verbose=0), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "form"), [("c-atae-lstm", "litert"), ("lstm", "onnx"), ("lstm", "openvino")]
)
def test_a_format_that_would_not_run_is_refused_and_leaves_no_file(name, form, tmp_path):
    with pytest.raises(ValueError, match="tf_saved_model"):
        tiny.model(name).export(tmp_path / "m.tflite", format=form)
    assert not [*tmp_path.iterdir()]


def test_an_h5_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.keras"):
        tiny.model("lstm").save(tmp_path / "model.h5")
    assert not [*tmp_path.iterdir()]


def test_positions_in_place_of_the_aspects_mask_are_refused():
    with pytest.raises(ValueError, match="a 0 or 1 for each of the 5 tokens"):
        cabsa.layers.PosCEEmbedding()(np.zeros((2, 5, 4), "f"), np.array([[3], [1]]))


def test_a_plain_model_is_told_how_to_read_text(tmp_path):
    plain = keras.Sequential([keras.Input((1,)), keras.layers.Dense(3)])
    for job in (
        lambda: cabsa.serving.publish(plain, tmp_path),
        lambda: cabsa.explain(plain, "Good food", "food"),
        lambda: cabsa.evaluation.score(plain, ROWS),
    ):
        with pytest.raises(TypeError, match="AspectClassifier"):
            job()
    with pytest.raises(ValueError, match="no PosCE table"):
        cabsa.evaluation.plot_posce(plain)


class PositionTable(keras.layers.Layer):
    """Numbers its steps itself, as a stock backbone does."""

    def call(self, x):
        steps = keras.ops.cumsum(keras.ops.ones_like(x), axis=1)
        return x * steps


@pytest.mark.parametrize("head", ["sigmoid", "logit", "two outputs"])
def test_posce_gives_any_functional_model_its_exact_shapley_values(head):
    words, marks, tags = (
        keras.Input((4,), dtype="int32", name=x) for x in ("words", "marks", "tags")
    )
    stars = keras.Input((1,), name="stars")
    x = keras.layers.Embedding(5, 1, weights=np.arange(5.0)[:, None] / 9)(words)
    posce = cabsa.layers.PosCEEmbedding(4)
    x = PositionTable()(posce(x, marks)) * keras.ops.cast(tags, "float32")[..., None]
    score = keras.ops.sum(x, axis=1) - stars
    outputs = score if head == "logit" else keras.layers.Activation("sigmoid")(score)
    y = np.ones((1, 1))
    if head == "two outputs":
        outputs, y = [outputs, 2 * score], [y, y]
    model = keras.Model([marks, words, tags, stars], outputs)
    given = [np.array([x]) for x in ([0, 1, 0, 0], [3, 1, 4, 2], [1, 1, 2, 1], [2.0])]
    callback = cabsa.callbacks.PosCE((given, y), 1)
    callback.set_model(model)
    callback.update()

    def value(present):
        shares = [0.0, 3 * 1 * 1, 4 * 3 * 2, 2 * 4 * 1]
        return 1 / (1 + np.exp(2 - (2 + sum(shares[at] for at in present)) / 9))

    totals = np.zeros((2, 4, 4), "float32")
    for order in itertools.permutations((1, 2, 3)):
        for count, player in enumerate(order):
            totals[0, 1, (0, 0, 2, 3)[player]] += (
                value(order[: count + 1]) - value(order[:count])
            ) / 6
    totals[1, 1, [0, 2, 3]] = 1
    assert_allclose(
        tiny.numpy(posce.table), cabsa.shapley.position_table(*totals), atol=1e-3
    )


def test_posce_says_at_once_when_it_cannot_work():
    ids, mask = (keras.Input((3,), dtype="int32") for _ in range(2))
    x = cabsa.layers.PosCEEmbedding(4)(keras.layers.Embedding(4, 2)(ids), mask)
    model, given = keras.Model([ids, mask], x), [np.ones((2, 3), "int32")] * 2
    model.compile("sgd", "mse")
    callback = cabsa.callbacks.PosCE((given, np.zeros(2)), 1)
    with pytest.raises(TypeError, match="first output"):
        model.fit(given, np.zeros((2, 3, 2)), callbacks=[callback], verbose=0)
    assert tiny.numpy(model.optimizer.iterations) == 0
