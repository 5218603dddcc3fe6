"""The `analyze` signature against Python's `analyze`."""

import functools
import sys
import tempfile
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_cabsa as cabsa
from keras_cabsa.src.data.text.sentences import sentence_edges
from keras_cabsa.src.serving.graph import text as graph_text
from keras_cabsa.src.serving.graph.finding import MAX_FINDINGS
from tests import tiny
from tests.reviews.stand_ins import embed
from tests.serving.test_export import check_operations

MARKS = [". ", "!", "?) ", "\n", "。", "Dr. ", "... ", "etc. ", "ok.The ", "3.5", " "]
MARKS += ["? ", "? No.", "? Not at all"]
reviews = st.lists(tiny.texts | st.sampled_from(MARKS), max_size=6).map("".join)
_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def exported(name, family):
    keras.utils.set_random_seed(0)
    options = {"finder": name != "lcf-atepc", "max_length": 24} | tiny.backbone(family)
    if name == "c-roberta":
        options |= {"requests": True, "force_best_opinion": True}
    model = tiny.find_at_random(tiny.model(name, **options))
    folder = cabsa.serving.publish(model, _FOLDER.name)
    return model, tf.saved_model.load(str(folder)), folder


def served(loaded, texts):
    outputs = loaded.signatures["analyze"](text=tf.constant(texts, tf.string))
    return {name: tensor.numpy().tolist() for name, tensor in outputs.items()}


def check_row(outputs, row, findings):
    count, opinion_count = outputs["count"][row], outputs["opinion_count"][row]
    columns = (outputs[name][row][:count] for name in ("start", "end", "label", "kind"))
    assert [*zip(*columns, strict=True)] == [
        (
            *((x["start"], x["end"]) if x["aspect"] else (-1, -1)),
            x["label"].encode(),
            x["kind"].encode(),
        )
        for x in findings
    ]
    expected = [each["confidence"] for each in findings]
    assert outputs["confidence"][row][:count] == pytest.approx(expected, abs=1e-5)
    columns = (outputs[f"opinion_{name}"][row] for name in ("start", "end", "finding"))
    assert [*zip(*columns, strict=True)][:opinion_count] == sorted(
        (opinion["start"], opinion["end"], at)
        for at, each in enumerate(findings)
        for opinion in each["opinions"]
    )


each_finder = pytest.mark.parametrize(
    ("name", "family"),
    [
        ("c-roberta", "roberta"),
        pytest.param("c-bert", "xlm-roberta", marks=pytest.mark.thorough),
        pytest.param("lcf-atepc", "bert", marks=pytest.mark.slow),
    ],
)


@each_finder
def test_it_uses_only_the_servers_operations(name, family):
    check_operations(exported(name, family)[2])


@each_finder
@settings(max_examples=25)
@given(st.lists(reviews, min_size=1, max_size=3))
def test_it_agrees_with_python_on_every_finding(name, family, texts):
    model, loaded, _ = exported(name, family)
    texts = [*texts, " ".join(tiny.ROWS.sentences[:4])]
    outputs, found = served(loaded, texts), model.analyze(texts)
    assert found[-1]
    for row, findings in enumerate(found):
        check_row(outputs, row, findings)


def test_bad_rows_fail_no_other_and_the_cap_is_flagged():
    model, loaded, _ = exported("c-roberta", "roberta")
    text = " ".join(tiny.ROWS.sentences[:4])
    outputs = served(loaded, [b"\xff", "a" * 100_001, "", text, "\n".join([text] * 100)])
    assert outputs["usable"] == [False, False, True, True, True]
    assert outputs["capped"] == [False] * 4 + [True]
    (found,) = model.analyze([text])
    assert outputs["count"] == [0, 0, 0, len(found), MAX_FINDINGS]
    assert any(each["aspect"] and each["opinions"] for each in found)
    assert not all(each["aspect"] for each in found)
    check_row(outputs, 3, found)
    assert served(loaded, [])["count"] == []


def test_the_other_signatures_read_only_the_aspects_sentence():
    model, loaded, _ = exported("c-roberta", "roberta")
    texts = ["Good food.", "", "Bad wine. Good food. Slow!", "Good. Food."]
    rows = {"text": texts, "aspect": ["food", "a", "food", "good. food"]}
    outputs = loaded.signatures["serving_default"](
        **{k: tf.constant(v) for k, v in rows.items()}
    )
    expected = model.predict({k: v[2:] for k, v in rows.items()}, verbose=0)
    assert outputs["probabilities"].numpy()[[0, 2, 3]] == pytest.approx(
        expected[[0, 0, 1]], abs=1e-5
    )
    assert outputs["start"].numpy().tolist() == [5, -1, 15, 0]


@given(reviews)
def test_sentences_are_cut_alike(text):
    texts = graph_text.GraphText.shared().decode(tf.constant([text]))
    starts = graph_text.sentences(texts).starts.numpy().tolist()
    assert starts == [*sentence_edges(text)[:-1]]


@pytest.mark.slow
def test_spark_takes_bare_reviews_and_a_report_sums_them_up(monkeypatch, tmp_path):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    model, _, folder = exported("c-roberta", "roberta")
    texts = tiny.ROWS.sentences[:5]
    builder = sql.SparkSession.builder.master("local[1]").config(
        "spark.ui.enabled", False
    )
    with builder.getOrCreate() as spark:
        frame = spark.createDataFrame([(text,) for text in (*texts, None)], "text string")
        scored = cabsa.serving.analyze_spark(frame, folder, batch_size=4).collect()
        cabsa.serving.analyze_spark(frame, folder).write.parquet(str(tmp_path / "found"))
        released = Path(__file__).parents[1] / "fixtures" / "format-4" / "saved-model"
        (first, *_) = cabsa.serving.analyze_spark(frame, released).collect()
        assert first.analysis.findings[0].label in model.labels
    for row, findings in zip(scored, [*model.analyze(texts), []], strict=True):
        assert [
            (x.label, x.kind, [o.start for o in x.opinions])
            for x in row.analysis.findings
        ] == [
            (x["label"], x["kind"], [o["start"] for o in x["opinions"]]) for x in findings
        ]
    stored = cabsa.reviews.summarize(tmp_path / "found", encoder=embed)
    run = cabsa.reviews.summarize(texts, model=model, encoder=embed, cache=False)
    columns = ["row", "aspect", "start", "kind", "opinions", "sentence"]
    assert stored.findings[columns].to_dict("records") == run.findings[columns].to_dict(
        "records"
    )
    assert (len(run.findings) > 0, stored.model["name"]) == (True, model.name)
