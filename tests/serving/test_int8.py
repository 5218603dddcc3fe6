"""The int8 runtime, against the Keras model that its graphs come from."""

import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import keras_cabsa as cabsa
from keras_cabsa.src.cli.commands.report import SAMPLE
from keras_cabsa.src.models.prediction.classification import classified
from keras_cabsa.src.reviews.open_model import open_encoder, open_model
from keras_cabsa.src.reviews.phrase_vectors import Int8Encoder
from keras_cabsa.src.utils.folders import ENGLISH_ENCODER

pytestmark = [pytest.mark.slow, pytest.mark.download]
NAME = "reviews-small"
TEXTS = pd.read_csv(SAMPLE).review.dropna().tolist()


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("graphs")


@pytest.fixture(autouse=True)
def shared_cache(own_cache, cache, monkeypatch):
    monkeypatch.setenv("KERAS_CABSA_CACHE", str(cache))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")


def spans(found):
    return {
        (at, x["start"], x["end"], x["kind"], str(x["opinions"]))
        for at, own in enumerate(found)
        for x in own
    }


def test_it_answers_nearly_as_the_keras_model_does():
    fast, exact = open_model(NAME), open_model(NAME, exact=True)
    assert (fast.predictor.precision(), exact.predictor.precision()) == (
        "int8",
        "float32",
    )
    ours, theirs = spans(fast.analyze(TEXTS)), spans(exact.analyze(TEXTS))
    assert len(ours & theirs) > 0.9 * len(ours | theirs) > 90
    rows = cabsa.datasets.load_split("sample", "test")
    ours = [[*x["probabilities"].values()] for x in classified(fast, rows.examples)]
    assert abs(ours - exact.predict(rows, verbose=0)).mean() < 0.02


def test_phrases_get_nearly_the_same_vectors():
    fast, exact = (open_encoder(ENGLISH_ENCODER, exact=x)(TEXTS) for x in (False, True))
    assert np.sum(fast * exact, axis=1).min() > 0.99


def test_a_rerun_encodes_no_phrase_again(monkeypatch):
    def problems():
        return cabsa.reviews.summarize(SAMPLE, model=NAME).problems.to_json()

    expected = problems()
    monkeypatch.setattr(Int8Encoder, "__call__", None)
    assert problems() == expected


def test_a_reviews_findings_do_not_depend_on_its_neighbours():
    model = open_model(NAME)
    together, alone = model.analyze(TEXTS), [model.analyze([x])[0] for x in TEXTS]
    assert spans(together) == spans(alone)
    ours, theirs = (
        [x["confidence"] for own in found for x in own] for found in (together, alone)
    )
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_damaged_graph_is_made_again_and_only_once(cache, capsys):
    expected = open_model(NAME).analyze(TEXTS[:3])
    (graph,) = (cache / "graphs" / NAME).glob("*/encode.onnx")
    with graph.open("r+b") as file:
        file.seek(10**7)
        file.write(b"damage")
    capsys.readouterr()
    for _ in range(2):
        assert open_model(NAME).analyze(TEXTS[:3]) == expected
    assert capsys.readouterr().err.count("Preparing") == 1


@pytest.mark.parametrize(
    "line",
    [
        f"report sample --model {NAME} --out r.json",
        f"predict {NAME} {SAMPLE} --out r.json",
    ],
)
def test_later_runs_import_no_framework(line, tmp_path):
    open_model(NAME), open_encoder(ENGLISH_ENCODER)
    code = "import atexit, os, sys, keras_cabsa.src.cli as c; "
    code += "atexit.register(lambda: os._exit('tensorflow' in sys.modules)); c.main()"
    subprocess.run(
        [sys.executable, "-c", code, *line.split()],
        cwd=tmp_path,
        env=os.environ,
        check=True,
    )
    assert "Wi-Fi" in json.dumps(json.loads((tmp_path / "r.json").read_bytes()))


def test_the_bundled_reviews_show_the_wifi_failing_and_a_gym_asked_for():
    summary = cabsa.reviews.summarize(SAMPLE, model=NAME)
    assert summary.model["precision"] == "int8"
    (changed,) = summary.topics.dropna(subset="change").to_dict("records")
    assert (changed["topic"].replace("-", ""), changed["change"]) == ("wifi", "worse")
    aspects = summary.findings.aspect[summary.findings.topic == changed["topic"]]
    assert set(aspects) >= {"Wi-Fi", "WiFi", "wifi", "internet"}
    assert summary.problems.topic[0] == changed["topic"]
    assert (
        summary.problems.problem[summary.problems.kind == "request"]
        .str.contains("gym")
        .any()
    )


@pytest.mark.parametrize("options", [{}, {"full_precision": True}], ids=str)
def test_a_report_with_cached_models_makes_no_request(options, monkeypatch):
    cabsa.reviews.summarize(SAMPLE, model=NAME, **options)
    asked = mock.Mock(side_effect=ConnectionError)
    for name in ("hf_hub_download", "file_exists"):
        monkeypatch.setattr(f"huggingface_hub.{name}", asked)
    for name in ("socket.getaddrinfo", "socket.socket.connect"):
        monkeypatch.setattr(name, asked)
    assert len(cabsa.reviews.summarize(SAMPLE, model=NAME, **options).findings)
    asked.assert_not_called()
