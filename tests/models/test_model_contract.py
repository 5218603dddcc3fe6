"""What every model does, on each backend."""

import shutil

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.src.models.creation import settings_of
from keras_cabsa.src.models.training.optimizer import OPTIMIZER_SETTINGS
from tests import tiny

ROWS = tiny.ROWS[:16]
BASELINES = [x for x in cabsa.models.NAMES if "form" not in settings_of(x)]
ONE_OF_EACH_KIND = ("lstm", "c-lstm-polar", "c-atae-lstm", "bert-spc", "c-roberta", "own")


@pytest.mark.parametrize(
    "name",
    [
        name
        if name in ONE_OF_EACH_KIND
        else pytest.param(name, marks=pytest.mark.thorough)
        for name in (*cabsa.models.NAMES, "own", "distilbert", "xlm-roberta")
    ],
)
def test_contract(name, tmp_path):
    rows = tiny.with_sounds(ROWS, tmp_path)
    if name in cabsa.backbones.FAMILIES:
        model = tiny.model("c-bert", posce=True, lora_rank=2, **tiny.backbone(name))
    else:
        model = tiny.own_model() if name == "own" else tiny.model(name, posce=True)
    model.fit(
        rows, epochs=2, verbose=0, callbacks=[cabsa.callbacks.PosCE(rows, 1, budget=99)]
    )
    assert tiny.numpy(model.posce_layers()[0].table).any()
    tiny.fill_posce(model)
    together = model.predict(rows, verbose=0)
    assert_allclose(together.sum(axis=1), 1, atol=1e-5)
    assert abs(together[0] - together[1]).max() > 1e-5, "two aspects of one sentence"

    encoded = model.preprocessor.encode(rows[:1])
    for width in (None, 32):
        alone = model.predictor.compiled()(encoded.pad(np.array([0]), width))[:, :3]
        assert_allclose(tiny.numpy(alone), together[:1], atol=1e-5)

    stored = {*model.get_config(), *OPTIMIZER_SETTINGS, "categories"}  # It has none.
    assert model.known_settings().keys() <= stored

    first = rows[0]
    why = cabsa.explain(model, first.text, first.aspect, audio=first.audio, budget=64)
    assert_allclose(why.baseline + sum(why.values), together[0].max(), atol=1e-5)

    model.save(tmp_path / "model.keras")
    moved = shutil.move(tmp_path / "model.keras", tmp_path / "moved.keras")
    loaded = keras.saving.load_model(moved, safe_mode=True)
    assert loaded.labels == ("negative", "neutral", "positive")
    assert tiny.numpy(loaded.optimizer.iterations) == tiny.numpy(
        model.optimizer.iterations
    )
    assert_allclose(loaded.predict(rows, verbose=0), together, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("c-atae-lstm", "mixed_bfloat16"),
        ("atae-lstm", "mixed_float16"),
        ("c-bert", "mixed_float16"),
        ("c-roberta-polar", "mixed_bfloat16"),
        *(
            pytest.param(name, "mixed_bfloat16", marks=pytest.mark.slow)
            for name in BASELINES
        ),
    ],
)
def test_mixed_precision(name, policy, tmp_path):
    def build(dtype):
        # In a head one number wide, a cosine is only a sign, which rounding can flip.
        wide = name == "aen-bert"
        parts = {"hidden_dim": 64, **tiny.backbone("bert", width=64)} if wide else {}
        return tiny.model(name, posce=True, dtype=dtype, **parts)

    rows = tiny.with_sounds(ROWS, tmp_path)
    model, exact = build(policy), build("float32")
    posce = cabsa.callbacks.PosCE(rows, 1, budget=99)
    history = model.fit(rows, verbose=0, callbacks=[posce]).history
    assert np.isfinite(history["loss"]).all()
    exact.set_weights(model.get_weights())
    half, full = (each.predict(rows, verbose=0) for each in (model, exact))
    assert 0 < abs(half - full).max() < 0.05


@pytest.mark.parametrize("name", ["lstm", "atae-lstm", "bert-spc", "roberta-mlp"])
def test_zero_imaginary_weights_give_the_real_twin(name):
    real = tiny.model(name)
    twin = tiny.model(
        "c-" + name.removesuffix("-spc").removesuffix("-mlp"),
        **({} if "lstm" in name else {"hidden_dim": 8}),
    )
    kept = []
    for weight in twin.weights:
        if "imaginary" in weight.path:
            weight.assign(np.zeros(weight.shape))
        elif weight.name != "real_map":  # The real map starts as the identity.
            kept.append(tiny.numpy(weight))
    kept[-2] = kept[-2][: len(kept[-2]) // 2]  # The classifier's real half.
    real.set_weights(kept)
    expected = real.predict(ROWS, verbose=0)
    assert_allclose(twin.predict(ROWS, verbose=0), expected, atol=1e-5)
    assert expected.std(axis=0).min() > 1e-3


@pytest.mark.parametrize("name", ["c-lstm", "c-bert"])
def test_a_seed_repeats_a_run(name):
    def run(seed):
        keras.utils.set_random_seed(seed)
        model = tiny.model(name, posce=True)
        posce = cabsa.callbacks.PosCE(ROWS, 1, budget=99)
        model.fit(ROWS, batch_size=8, epochs=2, verbose=0, callbacks=[posce])
        return model.predict(ROWS, verbose=0)

    assert_allclose(run(1), run(1), atol=1e-6)


@pytest.mark.parametrize(
    ("input_form", "pooling"),
    [("pair", "first"), ("separate", "first"), ("pair", "mean")],
)
def test_the_papers_input_forms_see_the_aspect(input_form, pooling, tmp_path):
    model = tiny.model("c-bert", input_form=input_form, pooling=pooling)
    outputs = model.predict(tiny.PAIR, verbose=0)
    assert abs(outputs[0] - outputs[1]).max() > 1e-4
    model.save(tmp_path / "model.keras")
    loaded = cabsa.models.load(tmp_path / "model.keras")
    assert_allclose(loaded.predict(tiny.PAIR, verbose=0), outputs, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "pooling"),
    [("c-roberta", "aspect"), ("roberta-mlp", "mean"), ("c-bert", "first")],
)
def test_encoding_a_sentence_once_changes_nothing(name, pooling):
    model = tiny.model(name, input_form="sentence", pooling=pooling)
    features = model.preprocessor(ROWS)
    expected = tiny.numpy(model({name: features[name] for name in model.feature_names}))
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)


def test_training_on_each_sentence_once_takes_the_same_step():
    def step(shares_rows):
        keras.utils.set_random_seed(0)
        model = tiny.model(
            "c-roberta",
            dropout=0.0,
            training_dtype="float32",
            share_sentences=shares_rows,
        )
        model.compile(keras.optimizers.SGD(0.1), jit_compile=False)
        model.get_layer("encoder").dropout.rate = 0.0
        ids = model.batches(ROWS)[0][0]["token_ids"]
        runs = 1 + (ids[1:] != ids[:-1]).any(axis=1).sum()
        assert not shares_rows or runs == len(set(ROWS.texts)) < len(ROWS)
        model.fit(ROWS, verbose=0)
        return model.predict(ROWS, verbose=0)

    assert_allclose(step(True), step(False), atol=1e-5)


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="It predicts with every row")
def test_a_head_that_branches_gets_each_sentence_encoded_once(monkeypatch):
    parts, inputs = tiny.backbone("roberta"), cabsa.preprocessing.FeatureInputs()
    encoder = cabsa.layers.BackboneEncoder(parts["backbone"])
    tokens = encoder(inputs.select(encoder.feature_names))
    pool = cabsa.layers.MaskedPooling()
    aspect, whole = (
        pool(tokens, mask=inputs[n]) for n in ("aspect_mask", "padding_mask")
    )
    model = cabsa.models.AspectClassifier(
        inputs,
        keras.layers.Dense(3, "softmax")(aspect * keras.layers.Dense(8)(whole)),
        preprocessor=cabsa.preprocessing.Preprocessor(parts["tokenizer"]),
        labels=ROWS.labels,
    )
    features = model.preprocessor(ROWS)
    expected = tiny.numpy(model({name: features[name] for name in model.feature_names}))
    assert_allclose(model.predict(ROWS, verbose=0), expected, atol=1e-5)
    shapes = tiny.embedded_shapes(monkeypatch)
    model.predictor.forward(features, deduplicate_rows=True)
    assert [rows for rows, _ in shapes] == [len(ROWS.sentences)] != [len(ROWS)]
