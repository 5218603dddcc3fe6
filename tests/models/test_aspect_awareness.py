"""A model that is meant to see the aspect learns opposite labels in one sentence."""

import itertools

import keras
import numpy as np
import pytest
import soundfile

import keras_cabsa as cabsa
from keras_cabsa.src.models.creation import architectures, default_backbone
from tests import tiny

BLIND = ("lstm", "c-lstm", "c-lstm-polar", "c-lstm-random")
QUICK = ("c-roberta", "aen-bert", "lcf-atepc")
OPINIONS = {"great": "positive", "rude": "negative"}


def opposite_rows():
    """Neither a sentence, an aspect nor a position tells the label on its own."""
    rows = []
    for aspects in itertools.permutations(["food", "service", "price"], 2):
        for opinions in itertools.permutations(OPINIONS):
            pairs = [*zip(aspects, opinions, strict=True)]
            text = " and the ".join(f"{opinion} {aspect}" for aspect, opinion in pairs)
            rows += [{"text": text, "aspect": a, "label": OPINIONS[o]} for a, o in pairs]
    return cabsa.datasets.read(rows)


def accuracy_after_training(name, folder, **settings):
    rows, known = opposite_rows(), architectures()[name].known_settings()
    if "max_seconds" in known:
        soundfile.write(folder / "same.wav", tiny.tone(300), 16_000)
        rows = cabsa.datasets.read(rows.to_frame().assign(audio=folder / "same.wav"))
    if default_backbone(name):
        settings |= tiny.backbone("bert", width=32, dropout=0.0)
        settings |= {"tokenizer": tiny.tokenizer("wordpiece"), "learning_rate": 3e-3}
    settings |= {key: 16 for key in ("hidden_dim", "filters") if key in known}
    model = tiny.model(name, rows, **{"dropout": 0.0, "learning_rate": 0.02} | settings)
    repeated = rows[[*range(len(rows))] * 200]
    model.fit(repeated, batch_size=len(rows), shuffle=False, verbose=0)
    return np.mean(model.predict(rows, verbose=0).argmax(axis=1) == rows.label_ids())


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
        for name in cabsa.models.NAMES
        if name not in (*BLIND, "bert-ada")  # That one is bert-spc.
    ],
)
def test_opposite_labels_in_one_sentence(name, tmp_path):
    assert accuracy_after_training(name, tmp_path) == 1


@pytest.mark.slow
def test_a_blind_model_gets_half(tmp_path):
    assert accuracy_after_training("lstm", tmp_path) == 0.5


@pytest.mark.parametrize(("scoring", "differs"), [("additive", False), ("cosine", True)])
def test_aens_published_attention_favours_one_key_whatever_the_query(scoring, differs):
    layer = cabsa.layers.MultiHeadAdditiveAttention(4, num_heads=1, scoring=scoring)
    keys, mask = np.eye(4, dtype="float32")[None], np.ones((1, 4), bool)
    queries = np.random.default_rng(0).normal(size=(1, 50, 4)).astype("float32")
    layer(keys, queries, mask)
    for dense in (layer.key, layer.join):  # The outputs are now the attention weights.
        dense.kernel.assign(np.eye(4))
    favourites = tiny.numpy(layer(keys, queries, mask))[0].argmax(axis=1)
    assert (len(set(favourites)) > 1) == differs


def test_cosine_attention_trains_on_a_vector_of_zeros():
    steps, mask = keras.Input((2, 4)), keras.Input((2,))
    layer = cabsa.layers.MultiHeadAdditiveAttention(4, num_heads=1, scoring="cosine")
    network = keras.Model([steps, mask], layer(steps, steps, mask))
    network.compile("sgd", "mse")
    inputs = np.array([[[1, 2, 3, 4], [0, 0, 0, 0]]], "float32")
    network.train_on_batch([inputs, np.ones((1, 2))], inputs)
    assert all(np.isfinite(weight).all() for weight in network.get_weights())
