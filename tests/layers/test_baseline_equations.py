"""The baselines' layers against their equations in NumPy, one unpadded row at a time."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from keras_cabsa import layers
from keras_cabsa.src.models.architectures.mcnn_lstm import verification_loss
from keras_cabsa.src.utils.backends import to_device
from tests import tiny

rng = np.random.default_rng(0)
SENTENCE, ASPECT = (rng.normal(size=(1, steps, 4)).astype("f") for steps in (9, 3))
# Seven words and two aspect states are real. The aspect is words 3 and 4.
S, A = SENTENCE[0, :7], ASPECT[0, :2]
MASK, ASPECT_MASK = np.arange(9)[None] < 7, np.arange(3)[None] < 2
SPAN, WORDS = np.isin(np.arange(9), [3, 4])[None], np.where(MASK, np.arange(9), -1)


def run(layer, *args):
    """Returns the first row's output, with random weights."""
    args = to_device(args)
    layer(*args)
    for weight in layer.weights:
        weight.assign(rng.normal(size=weight.shape) / 2)
    return tiny.numpy(layer(*args))[0]


def dense(layer, x):
    kernel, bias = layer.get_weights()
    return x @ kernel + bias


def lstm(layer, steps):
    kernel, recurrent, bias = layer.get_weights()
    hidden = memory = np.zeros(len(recurrent))
    states = []
    for x in steps:
        write, keep, candidate, show = np.split(x @ kernel + hidden @ recurrent + bias, 4)
        memory = expit(keep) * memory + expit(write) * np.tanh(candidate)
        hidden = expit(show) * np.tanh(memory)
        states.append(hidden)
    return np.array(states)


def test_bidirectional_lstm():
    layer = layers.BidirectionalLSTM(3)
    outputs = run(layer, SENTENCE, MASK)
    expected = np.hstack([lstm(layer.onward, S), lstm(layer.backward, S[::-1])[::-1]])
    assert_allclose(outputs[:7], expected, atol=1e-5)


def test_td_lstm_reads_up_to_the_aspect_from_each_end():
    model = tiny.model("td-lstm")
    rows = {"text": ["the great wine list was slow"], "aspect": ["wine list"]}
    ids = model.preprocessor(rows)["token_ids"][0]
    words = model.get_layer("embedding").get_weights()[0][ids]
    left = lstm(model.get_layer("left"), words[:4])[-1]
    right = lstm(model.get_layer("right"), words[2:][::-1])[-1]
    expected = softmax(dense(model.get_layer("classifier"), np.r_[left, right]))
    assert_allclose(model.predict(rows, verbose=0)[0], expected, atol=1e-5)


def test_attention_over_attention():
    outputs = run(layers.AttentionOverAttention(), SENTENCE, ASPECT, MASK, ASPECT_MASK)
    gamma = softmax(S @ A.T, axis=0) @ softmax(S @ A.T, axis=1).mean(axis=0)
    assert_allclose(outputs, gamma @ S, atol=1e-5)


@pytest.mark.parametrize("gated", [False, True])
def test_aspect_transform(gated):
    layer = layers.AspectTransform(gated=gated, reach=4)
    outputs = run(layer, SENTENCE, ASPECT, ASPECT_MASK, SPAN, WORDS)
    new = dense(layer.transform, np.hstack([S, softmax(S @ A.T, axis=1) @ A]))
    if gated:
        gate = expit(dense(layer.gate, S))
        states = gate * np.tanh(new) + (1 - gate) * S
    else:
        states = S + np.maximum(new, 0)
    nearness = 1 - np.array([4, 3, 2, 0, 1, 2, 3]) / 4
    assert_allclose(outputs[:7], nearness[:, None] * states, atol=1e-5)


@pytest.mark.parametrize(("size", "pooling"), [(3, "max"), (4, "mean"), (11, "mean")])
def test_pooled_convolution(size, pooling):
    layer = layers.PooledConvolution(5, size, pooling=pooling)
    outputs = run(layer, SENTENCE, MASK)
    kernel, bias = layer.get_weights()
    padded = np.pad(S, (((size - 1) // 2, size // 2), (0, 0)))
    steps = [np.tensordot(padded[at : at + size], kernel, 2) + bias for at in range(7)]
    assert_allclose(outputs, getattr(np, pooling)(np.maximum(steps, 0), 0), atol=1e-5)


def test_additive_attention():
    layer = layers.MultiHeadAdditiveAttention(5, num_heads=2, scoring="additive")
    outputs = run(layer, SENTENCE, ASPECT, MASK)
    scorer, heads = tiny.numpy(layer.scorer).ravel(), []
    for keys, queries in zip(
        np.split(dense(layer.key, S), 2, 1),
        np.split(dense(layer.query, A), 2, 1),
        strict=True,
    ):
        scores = [[np.tanh(scorer @ np.r_[k, q]) for k in keys] for q in queries]
        heads.append(softmax(scores, axis=1) @ keys)
    assert_allclose(outputs[:2], dense(layer.join, np.hstack(heads)), atol=1e-5)


def test_dot_attention():
    outputs = run(layers.DotAttention(), SENTENCE, A[:1], MASK)
    assert_allclose(outputs, softmax(S @ A[0]) @ S, atol=1e-5)


@pytest.mark.parametrize("focus", ["cdm", "cdw", "fusion"])
def test_local_context_focus(focus):
    def attend(projection, x):
        query, key, value = (
            np.split(part, 2, 1) for part in np.split(dense(projection, x), 3, 1)
        )
        heads = zip(query, key, value, strict=True)
        return np.tanh(np.hstack([softmax(q @ k.T / 2**0.5, 1) @ v for q, k, v in heads]))

    layer = layers.LCFHeads(2, focus=focus, threshold=1, pooling="first")
    features = {"padding_mask": MASK, "aspect_mask": SPAN, "word_ids": WORDS}
    outputs = run(layer, SENTENCE, features)
    beyond = np.array([2, 1, 0, 0, 0, 0, 1])[:, None]
    local = {"cdw": S * (1 - beyond / 7), "cdm": S * (beyond == 0)}
    parts = (
        local.values()
        if focus == "fusion"
        else [attend(layer.local_attention, local[focus])]
    )
    joined = attend(layer.joint_attention, dense(layer.join, np.hstack([S, *parts])))
    assert_allclose(outputs, np.tanh(dense(layer.pooler, joined[0])), atol=1e-5)


def test_verification_loss():
    labels = [0, 1, 0, 2, 1, 0]
    rows = np.vstack([np.eye(3)[labels], np.zeros(3)]).astype("f")  # The last is filler.
    unit = S / np.linalg.norm(S, axis=1, keepdims=True)
    losses = [
        -np.log(expit(unit[a] @ unit[b] * (1 if labels[a] == labels[b] else -1)))
        for a in range(6)
        for b in range(a)
    ]
    assert_allclose(
        tiny.numpy(verification_loss(*to_device((S, rows)))), np.mean(losses), 1e-5
    )


def test_speech_features_equal_scipys_and_ignore_padding():
    sound = (tiny.tone(400, 0.2) + rng.normal(size=3200) / 50).astype("f")
    padded = np.r_[sound, np.ones(700, "f")][None]
    frames, mask = tiny.numpy(layers.SpeechFeatures()(padded, np.array([3200])))
    assert mask.sum() == 20

    window = np.pad(scipy.signal.get_window("hann", 400), 56)
    signal = np.pad(np.r_[sound, np.zeros(512)], 256, "reflect")
    power = abs(np.fft.rfft([window * signal[at * 160 :][:512] for at in range(20)])) ** 2
    mel = 1127 * np.log1p(np.linspace(0, 8000, 257) / 700)
    edges = np.linspace(1127 * np.log1p(20 / 700), mel[-1], 42)
    bank = np.array([np.interp(mel, edges[at : at + 3], [0, 1, 0]) for at in range(40)])
    mfcc = scipy.fft.dct(np.log(power @ bank.T + 1e-4), norm="ortho")[:, :13]
    expected = (mfcc - mfcc.mean(axis=0)) / np.sqrt(mfcc.var(axis=0) + 1e-2)
    assert_allclose(frames[0, :20, :13], expected, atol=2e-3)
    assert_allclose(
        frames[0, 1:19, 13:26], np.gradient(expected, axis=0)[1:-1], atol=2e-3
    )
