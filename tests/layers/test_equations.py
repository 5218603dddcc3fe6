"""Each layer against the papers' equations in NumPy's complex numbers."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from keras_cabsa import layers
from keras_cabsa.src.utils import backends
from tests.tiny import numpy

rng = np.random.default_rng(0)
MASK = np.array([[1, 1, 1, 1], [1, 0, 1, 0]], bool)


def normal(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def pair(z):
    return tuple(keras.ops.convert_to_tensor(x, "float32") for x in (z.real, z.imag))


def joined(parts):
    return numpy(parts[0]) + 1j * numpy(parts[1])


def run(layer, *args, **kwargs):
    """Calls a layer with random weights, so that no initial value hides a term."""
    layer(*args, **kwargs)
    for weight in layer.weights:
        weight.assign(rng.normal(size=weight.shape))
    return layer(*args, **kwargs)


def tanh(z):
    return np.tanh(z.real) + 1j * np.tanh(z.imag)


def test_complex_dense():
    z, layer = normal(2, 4, 3), layers.ComplexDense(5, activation="tanh")
    outputs = run(layer, pair(z))
    kernel = joined((layer.real_kernel, layer.imaginary_kernel))
    bias = joined((layer.real_bias, layer.imaginary_bias))
    assert_allclose(joined(outputs), tanh(z @ kernel + bias), atol=1e-5)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("form", ["linear", "polar", "random"])
def test_complex_embedding(form, normalize):
    ids = np.array([[1, 4, 2]])
    layer = layers.ComplexEmbedding(5, 3, form=form, normalize=normalize)
    outputs = run(layer, ids)
    x = numpy(layer.vectors)[ids]
    if form == "linear":
        maps = layer.projection.real_map, layer.projection.imaginary_map
        expected = x @ joined(maps)
    elif form == "polar":
        expected = x * np.exp(1j * numpy(layer.projection.phase))
    else:
        expected = x @ numpy(layer.real_map) + 1j * numpy(layer.imaginary_vectors)[ids]
    if normalize:
        expected /= np.linalg.norm(expected, axis=-1, keepdims=True)
    assert_allclose(joined(outputs), expected, atol=1e-5)


def test_pretrained_vectors_are_frozen_and_the_phase_starts_at_a_quarter_pi():
    vectors = rng.normal(size=(5, 3))
    layer = layers.ComplexEmbedding(5, 3, vectors=vectors, form="polar")
    expected = vectors[[[2]]] * np.exp(0.25j * np.pi)
    assert_allclose(joined(layer(np.array([[2]]))), expected, atol=1e-6)
    assert [weight.name for weight in layer.trainable_weights] == ["phase"]


def lstm(x, layer):
    kernel, recurrent, bias = layer.get_weights()
    states = np.zeros((*x.shape[:2], len(recurrent)))
    for row, steps in enumerate(MASK):
        h = c = np.zeros(len(recurrent))
        for t in np.flatnonzero(steps):
            i, f, g, o = np.split(x[row, t] @ kernel + h @ recurrent + bias, 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            states[row, t] = h = expit(o) * np.tanh(c)
    return states


@pytest.mark.parametrize("keras_lstm", [False, True], ids=["scan", "gpu-branch"])
@pytest.mark.parametrize("sequences", [False, True])
def test_dual_lstm(sequences, keras_lstm, monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: keras_lstm)
    z, aspect = normal(2, 4, 3), normal(2, 2)
    layer = layers.DualLSTM(5, return_sequences=sequences)
    outputs = run(layer, pair(z), pair(aspect), mask=MASK)
    x = np.concatenate([np.repeat(aspect[:, None], 4, 1), z], -1)
    expected = lstm(x.real, layer.real) + 1j * lstm(x.imag, layer.imaginary)
    expected = expected if sequences else expected[[0, 1], [3, 2]]
    assert_allclose(joined(outputs), expected, atol=1e-5)


def test_complex_attention():
    states, aspect = normal(2, 4, 3), normal(2, 2)
    layer = layers.ComplexAttention(5, return_weights=True)
    pooled, weights = run(layer, pair(states), pair(aspect), mask=MASK)
    w = np.concatenate([joined(layer.state_kernel), joined(layer.aspect_kernel)])
    m = tanh(np.concatenate([states, np.repeat(aspect[:, None], 4, 1)], -1) @ w)
    alpha = softmax(np.where(MASK, (m @ joined(layer.query))[..., 0].real, -np.inf), -1)
    assert_allclose(numpy(weights), alpha, atol=1e-5)
    assert_allclose(joined(pooled), np.einsum("bt,btd->bd", alpha, states), atol=1e-5)


def test_posce_adds_its_cell_to_context_words_only():
    x = rng.normal(size=(1, 7, 3)).astype("float32")
    word_ids, aspect = (
        np.array([[-1, 0, 0, 1, 2, 3, 9]]),
        np.array([[0, 0, 0, 1, 1, 0, 0]]),
    )
    layer = layers.PosCEEmbedding(4, gain=2.0)
    outputs = run(layer, x, aspect, word_ids)
    row = numpy(layer.table)[1]
    cells = np.array([0, row[0], row[0], 0, 0, row[3], 0])
    assert_allclose(
        numpy(outputs), x + 2 * cells[:, None] * numpy(layer.vector), atol=1e-5
    )


@pytest.mark.parametrize(
    ("mode", "expected"), [("mean", -3), ("max", -1), ("first", -1), ("last", -5)]
)
def test_masked_pooling(mode, expected):
    x = np.array([[9, -1, 9, -5, 9]] * 2, "float32")[..., None]
    mask = np.array([[0, 1, 0, 1, 0], [0] * 5], bool)
    assert numpy(layers.MaskedPooling(mode)(x, mask=mask)).tolist() == [[expected], [0]]
