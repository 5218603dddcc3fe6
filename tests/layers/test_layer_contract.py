"""What every layer does in a user's own model, with Keras's implicit masks."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_cabsa import layers
from keras_cabsa.src.utils.graphs import dtype_policy
from tests.tiny import numpy

IDS = np.array([[3, 1, 4, 2], [5, 2, 0, 0], [0, 0, 0, 0]])


def real(ids):
    return keras.layers.Embedding(6, 4, mask_zero=True)(ids)


def embedded(ids, **options):
    return layers.ComplexEmbedding(6, 4, **options)(ids)


def posce(ids):
    layer = layers.PosCEEmbedding(8)
    outputs = layer(embedded(ids), keras.ops.equal(ids, 2))
    layer.table.assign(np.arange(64).reshape(8, 8))
    return outputs


GRAPHS = {
    "embedding": lambda ids: embedded(ids, normalize=True),
    "random embedding": lambda ids: embedded(ids, form="random"),
    "projection": lambda ids: layers.ComplexProjection(form="polar")(real(ids)),
    "dense": lambda ids: layers.ComplexDense(3)(embedded(ids)),
    "dual lstm": lambda ids: layers.DualLSTM(3)(embedded(ids)),
    "lstm": lambda ids: layers.SequenceLSTM(3, return_sequences=True)(real(ids)),
    "attention": lambda ids: layers.AspectAttention()(real(ids)),
    "complex attention": lambda ids: layers.ComplexAttention()(embedded(ids)),
    "posce": posce,
    "dropout": lambda ids: layers.DualLSTM(
        3, dropout=0.1, recurrent_dropout=0.1, kernel_regularizer="l2"
    )(layers.ComplexDropout(0.1)(embedded(ids))),
}


def build(name):
    ids = keras.Input((None,), dtype="int32")
    parts = keras.tree.flatten(GRAPHS[name](ids))
    parts = [layers.MaskedPooling()(x) if len(x.shape) == 3 else x for x in parts]
    return keras.Model(ids, keras.ops.concatenate(parts, axis=-1))


@pytest.mark.parametrize("name", GRAPHS)
def test_ignores_padding_and_survives_saving(name, tmp_path):
    model = build(name)
    outputs = numpy(model(IDS))
    assert outputs.shape[1:] == model.output.shape[1:]
    assert_allclose(numpy(model(IDS[1:2, :2])), outputs[1:2], atol=1e-6)
    model.save(tmp_path / "model.keras")
    assert_allclose(
        numpy(keras.saving.load_model(tmp_path / "model.keras")(IDS)), outputs
    )


@pytest.mark.parametrize("name", GRAPHS)
def test_trains_in_mixed_precision_with_an_empty_row(name):
    with dtype_policy("mixed_bfloat16"):
        model = build(name)
    before = numpy(model.trainable_weights)
    model.compile(keras.optimizers.SGD(0.5), "mse", run_eagerly=True)
    model.train_on_batch(IDS, np.arange(3.0 * model.output.shape[1]).reshape(3, -1))
    for old, new in zip(before, numpy(model.trainable_weights), strict=True):
        assert np.isfinite(new).all()
        assert (old != new).any()


def test_a_real_tensor_is_refused_by_name():
    with pytest.raises(ValueError, match=r"\(real, imaginary\) pair"):
        layers.DualLSTM(3)(np.ones((2, 3, 4)))


def test_keras_dropout_on_a_pair_is_refused_while_the_model_is_built():
    z = keras.layers.Dropout(0.5)(embedded(keras.Input((None,), dtype="int32")))
    with pytest.raises(ValueError, match="ComplexDropout"):
        layers.DualLSTM(3)(z)


def test_complex_dropout_drops_whole_numbers_and_keeps_the_mean():
    real, imaginary = numpy(
        layers.ComplexDropout(0.25)(
            (np.ones((99, 99)), 2 * np.ones((99, 99))), training=True
        )
    )
    assert_allclose(imaginary, 2 * real)
    assert (real == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert real.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("kind", ["dropout", "recurrent_dropout"])
def test_an_lstms_dropout_acts_in_training_only(kind):
    layer, z = layers.DualLSTM(8, **{kind: 0.5}), [np.ones((2, 4, 8), "float32")] * 2
    for training in (False, True):
        real, imaginary = numpy(layer(z, training=training))
        assert np.allclose([real[0], imaginary[0]], [real[1], imaginary[1]]) != training


def test_regularisers_penalise_both_parts_of_every_weight_and_are_saved(tmp_path):
    ids, l2 = keras.Input((None,), dtype="int32"), keras.regularizers.L2(0.5)
    both = {"kernel_regularizer": l2, "bias_regularizer": l2}
    z = embedded(ids, embeddings_regularizer=l2)
    z = layers.DualLSTM(3, return_sequences=True, recurrent_regularizer=l2, **both)(z)
    z = layers.ComplexDense(2, **both)(layers.ComplexAttention(kernel_regularizer=l2)(z))
    keras.Model(ids, z).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    weights = [numpy(x) for x in model.weights if not x.name.endswith("_map")]
    expected = sum(0.5 * (x**2).sum() for x in weights)
    assert sum(numpy(model.losses)) == pytest.approx(expected, rel=1e-5)
