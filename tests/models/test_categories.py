"""Aspects from a fixed list, from the file to the export and the report."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import keras_cabsa as cabsa
from keras_cabsa.datasets import AspectDataset, DataError, Example
from keras_cabsa.preprocessing import CategoryPreprocessor, Preprocessor
from keras_cabsa.src import cli
from keras_cabsa.src.models.prediction.second_segment import with_category
from tests import tiny
from tests.reviews.stand_ins import embed

TABLE = pd.DataFrame(
    [
        ("good pizza", "food", "positive"),
        ("cold pizza but friendly waiter", "food", "negative"),
        ("cold pizza but friendly waiter", "SERVICE#STAFF", "positive"),
        ("rude waiter", "SERVICE#STAFF", "negative"),
        ("we left", None, None),
    ],
    columns=["text", "category", "label"],
)
TEXTS = TABLE.text.unique().tolist()
XML = """<sentences><sentence><text>Dear, but good.</text><Opinions>
<Opinion target="NULL" category="price" polarity="negative"/>
<Opinion target="NULL" category="food" polarity="positive"/>
<Opinion target="NULL" category="food" polarity="negative"/>
</Opinions></sentence></sentences>"""
pytestmark = pytest.mark.filterwarnings("ignore:.*rows left out")


def rows():
    return cabsa.datasets.read(TABLE, categories=True)


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    parts = tiny.backbone("bert", width=16, dropout=0.0)
    model = cabsa.models.create(
        "c-bert",
        rows(),
        **parts,
        max_length=32,
        dropout=0.0,
        learning_rate=0.01,
        train_embeddings=True,
    )
    model.fit(TABLE, epochs=60, verbose=0)
    return model


def test_categories_are_read_when_asked_for_and_else_the_option_is_named(tmp_path):
    (path := tmp_path / "a.xml").write_text(XML)
    read = cabsa.datasets.read(path, categories=True)
    assert [(x.aspect, x.label) for x in read] == [("price", "negative")]
    assert (read.categories, read.dropped["conflict"]) == (("food", "price"), 1)
    for source in (path, TABLE.rename(columns={"category": "aspect"})):
        with pytest.raises(DataError, match="--categories"):
            cabsa.datasets.read(source)


def test_they_are_learned_detected_scored_and_explained(model):
    found = [
        [(x["category"], x["label"], x["start"]) for x in own]
        for own in model.analyze(TEXTS)
    ]
    expected = TABLE.dropna().groupby("text")[["category", "label"]]
    assert found[:3] == [
        [(*pair, None) for pair in expected.get_group(x).to_numpy()] for x in TEXTS[:3]
    ]
    assert found[3] == []
    report = cabsa.evaluation.score(model, TABLE)
    assert (report.accuracy, report.detection_f1, report.joint_f1) == (1, 1, 1)
    answer = model.classify(TEXTS[1], "Food")
    assert answer["probabilities"] == pytest.approx(
        model.analyze(TEXTS[1:2])[0][0]["probabilities"], abs=1e-4
    )
    why = cabsa.explain(model, TEXTS[1], "food")
    assert why.words == TEXTS[1].split()
    assert why.baseline + sum(why.values) == pytest.approx(
        max(answer["probabilities"].values()), abs=1e-4
    )


def test_an_unknown_category_is_refused_or_marked(model):
    with pytest.raises(
        DataError, match="not one of the model's categories: food, SERVICE"
    ):
        model.classify("good pizza", "pizza")
    assert not model.classify("good pizza", "pizza", mark_missing=True)["found"]


@settings(max_examples=15)
@given(st.lists(tiny.texts.filter(str.strip), min_size=2, max_size=2), st.booleans())
def test_the_suffix_is_the_same_in_lists_and_in_tensors(texts, lists_all):
    tokenizer = tiny.tokenizer("bert")
    reader = CategoryPreprocessor(
        tokenizer, ["food", "wine list"], lists_all=lists_all, max_length=16
    )
    named = AspectDataset(
        Example(x, 0, 0, category=c)
        for x, c in zip(texts, reader.categories, strict=True)
    )
    bare = Preprocessor(tokenizer, max_length=16)(
        AspectDataset(Example(x, 0, 0) for x in texts)
    )
    appended = tiny.numpy(with_category(reader, bare, keras.ops.array([0, 1], "int32")))
    for name, expected in reader(named).items():
        assert appended[name][:, : expected.shape[1]].tolist() == expected.tolist(), name


@pytest.mark.parametrize("name", ["c-atae-lstm", "aoa"])
def test_a_model_on_word_vectors_tells_categories_apart(name):
    table = TABLE.dropna().replace("SERVICE#STAFF", "service")
    model = tiny.model(name, table, categories=True)
    first, second = model.predict(table[1:3], verbose=0)
    assert abs(first - second).max() > 1e-6


@pytest.mark.parametrize(
    ("name", "options"),
    [("td-lstm", {}), ("c-bert", {"posce": True}), ("c-bert", {"finder": True})],
)
def test_what_needs_a_place_in_the_text_is_refused(name, options):
    with pytest.raises(ValueError, match="a category has none"):
        tiny.model(name, rows(), **options)


def test_commands_and_the_report_follow_the_stored_model(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.keras")
    TABLE.dropna().to_csv("rows.csv", index=False)
    cli.app("predict m.keras rows.csv --out a.json".split(), standalone_mode=False)  # noqa: SIM905
    assert [
        x["label"] for x in json.loads((tmp_path / "a.json").read_bytes())
    ] == TABLE.label[:4].tolist()
    summary = cabsa.reviews.summarize(TEXTS, model="m.keras", encoder=embed)
    assert summary.topics.set_index("topic").complaints.to_dict() == dict.fromkeys(
        model.categories, 1
    )
    assert "rude waiter" in summary.to_html()


@pytest.mark.thorough
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")
def test_the_export_classifies_and_detects_them(model, tmp_path):
    import tensorflow as tf

    served = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path))).signatures
    text = tf.constant([*TABLE.text[:4], "good pizza", b"\xff"])
    named = served["serving_default"](
        text=text, aspect=tf.constant([*TABLE.category[:4].str.upper(), b"\xff", "food"])
    )
    assert named["found"].numpy().tolist() == [True] * 4 + [False] * 2
    assert_allclose(
        named["probabilities"][:4], model.predict(TABLE[:4], verbose=0), atol=1e-5
    )
    texts = [*TEXTS, "", "rude waiter\ngood pizza"]
    found = {k: x.numpy() for k, x in served["analyze"](text=tf.constant(texts)).items()}
    for at, own in enumerate(model.analyze(texts)):
        ours = np.c_[found["category"][at], found["label"][at]][: found["count"][at]]
        assert ours.astype(str).tolist() == [[x["category"], x["label"]] for x in own]


@pytest.mark.thorough
@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs TensorFlow")
def test_the_export_knows_a_category_by_the_spellings_that_python_does(tmp_path):
    import tensorflow as tf

    names = ["price", "Straße", "café", "tiện ích", "2", "가격"]
    known = [" Price. ", "STRASSE", "cafe\u0301", "tiê\u0323n\xa0 ích", "２.0", "가격"]
    known += ["pri\u200bce", "\u1100\u1161격"]
    unknown = ["price..", "cafe", "2.5", "", "tiên ích"]
    table = {"text": ["good"] * 6, "category": names, "label": ["good", "bad"] * 3}
    rows = cabsa.datasets.read(table, categories=True)
    words = cabsa.datasets.WordVectors([x.lower() for x in names], np.eye(6, dtype="f"))
    model = cabsa.models.create("atae-lstm", rows, vectors=words, hidden_dim=4)
    served = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path))).signatures
    asked = known + unknown
    answers = served["serving_default"](
        text=tf.constant(["good"] * len(asked)), aspect=tf.constant(asked)
    )
    expected = [name in known for name in asked]
    assert answers["found"].numpy().tolist() == expected
    assert [model.preprocessor.knows(name) for name in asked] == expected
