import concurrent.futures
import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf import saved_model_pb2

import keras_cabsa as cabsa
from keras_cabsa.src.serving import exporting as publishing
from keras_cabsa.src.utils.migrations import upgraded_export
from tests import tiny

HERE = Path(__file__).parent
FAMILIES = ["c-atae-lstm", "c-bert", "c-roberta", "own", "xlm-roberta", "distilbert"]
BASELINES = ["td-lstm", "aoa", "tnet-as", "aen-bert", "lcf-atepc"]
AUDIO = ["mdre", "mcnn-lstm", "mha-2"]
ROWS = {
    "text": [*tiny.PAIR["text"], "so " * 200 + "Naïve 面条 😍"],
    "aspect": ["food", "SERVICE", "面条"],
}


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    keras.utils.set_random_seed(0)
    exports = {}
    for name in FAMILIES:
        if name in cabsa.backbones.FAMILIES:  # These share sentences, and have adapters.
            model = tiny.model("c-roberta", lora_rank=2, **tiny.backbone(name))
        else:
            model = tiny.own_model() if name == "own" else tiny.model(name, posce=True)
        tiny.fill_adapters(tiny.fill_posce(model))
        exports[name] = model, cabsa.serving.publish(model, tmp_path_factory.mktemp(name))
    return exports


def serve(folder, signature="serving_default", **inputs):
    loaded = tf.saved_model.load(str(folder))
    outputs = loaded.signatures[signature](
        **{k: tf.constant(v) for k, v in inputs.items()}
    )
    return {name: tensor.numpy() for name, tensor in outputs.items()}


@pytest.mark.parametrize(("texts", "aspects"), [(1, 2), (2, 1)])
def test_inputs_of_different_lengths_are_refused(exports, texts, aspects):
    with pytest.raises(tf.errors.InvalidArgumentError, match="one value a row"):
        serve(exports["c-bert"][1], text=["Good food"] * texts, aspect=["food"] * aspects)


@pytest.mark.parametrize("name", FAMILIES)
def test_bad_rows_are_not_found_and_the_others_match_keras(exports, name):
    model, folder = exports[name]
    bad = [
        ("", ""),
        ("tea", ""),
        ("tea", "jam"),
        (b"\xff tea", "tea"),
        ("tea", b"\xff"),
        ("tea " * 25_001, "tea"),
        ("a" * 300, "a" * 300),
        ("\u200b", "\u200b"),
    ]
    texts, aspects = map(list, zip(*bad, strict=True))
    outputs = serve(folder, text=texts + ROWS["text"], aspect=aspects + ROWS["aspect"])
    records, expected = model.classify(ROWS), model.predict(ROWS, verbose=0)
    assert outputs["found"].tolist() == [False] * 8 + [True] * 3
    assert [x.decode() for x in outputs["label"]] == [""] * 8 + [
        r["label"] for r in records
    ]
    assert_allclose(outputs["probabilities"][8:], expected, atol=1e-5)
    assert not serve(folder, text=[""], aspect=[""])["found"].any()

    start, end = ([record[side] for record in records] for side in ("start", "end"))
    start, end = [-1, 2, 0, 2**31 - 1, -(2**31), *start], [2, 1, 4, -9, 2**31 - 1, *end]
    outputs = serve(
        folder, "spans", text=["tea"] * 5 + ROWS["text"], start=start, end=end
    )
    assert outputs["found"].tolist() == [False] * 5 + [True] * 3
    assert_allclose(outputs["probabilities"][5:], expected, atol=1e-5)


def test_flags_and_groups_of_lengths_agree_with_python(exports):
    model, folder = exports["c-roberta"]
    texts = [
        "A steak",
        "food " * 5000 + "tea",
        "No",
        "Tea!",
        "teas " * 40,
        "おいしいtea",
    ] * 30
    loaded = tf.saved_model.load(str(folder))
    outputs = loaded.signatures["serving_default"](
        text=tf.constant(texts), aspect=tf.constant(["tea"] * len(texts))
    )
    with warnings.catch_warnings(action="ignore"):
        records = model.classify(texts, "tea", mark_missing=True)
    for name in ("found", "truncated", "inside_word"):
        assert outputs[name].numpy().tolist() == [each[name] for each in records]
    expected = [[x or 0 for x in each["probabilities"].values()] for each in records]
    assert_allclose(outputs["probabilities"], expected, atol=1e-5)
    assert [each["found"] for each in records[:5]] == [False, True, False, True, True]
    assert records[1]["truncated"]
    assert records[4]["inside_word"]


def check_operations(folder):
    saved = saved_model_pb2.SavedModel.FromString(
        (folder / "saved_model.pb").read_bytes()
    )
    graph = saved.meta_graphs[0].graph_def
    nodes = [*graph.node, *(n for f in graph.library.function for n in f.node_def)]
    allowed = (HERE / "allowed_operations.txt").read_text().split()
    description = json.loads((folder / "assets.extra" / "model.json").read_bytes())
    if description.get("needs_tensorflow_text"):
        allowed += ["SentencepieceOp", "SentencepieceTokenizeWithOffsetsOp"]
    assert " ".join(sorted({node.op for node in nodes} - set(allowed))) == ""
    assert not any(
        "_XlaMustCompile" in n.attr and n.attr["_XlaMustCompile"].b for n in nodes
    )
    assert not any(
        a.type == tf.bfloat16 for n in nodes for a in n.attr.values() if a.type
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_it_holds_stock_operations_and_each_weight_once(exports, name):
    model, folder = exports[name]
    check_operations(folder)
    stored = tf.train.list_variables(str(folder / "variables" / "variables"))
    adapters = sum(np.prod(x.shape) for x in model.weights if "adapter" in x.path)
    assert (
        sum(np.prod(shape) for _, shape in stored) <= model.count_params() - adapters + 9
    )
    description = json.loads((folder / "assets.extra" / "model.json").read_bytes())
    assert description["labels"] == list(model.labels)


@pytest.mark.thorough
def test_deberta_exports_with_stock_operations(tmp_path):
    model = tiny.model("c-roberta", **tiny.backbone("deberta-v2"))
    check_operations(cabsa.serving.publish(model, tmp_path))


def test_export_replaces_only_an_earlier_export(exports, tmp_path):
    (tmp_path / "notes.txt").touch()
    model, folder = exports["own"]
    with pytest.raises(FileExistsError):
        model.export(tmp_path)
    shutil.copytree(exports["c-bert"][1], tmp_path / "model")
    model.export(tmp_path / "model")
    after, expected = (serve(each, **ROWS) for each in (tmp_path / "model", folder))
    assert_allclose(after["probabilities"], expected["probabilities"])


def test_a_numbered_folder_is_that_version_and_is_never_nested(tmp_path, monkeypatch):
    def write_draft(model, draft):
        draft.mkdir()
        (draft / "saved_model.pb").touch()

    monkeypatch.setattr(publishing, "write_draft", write_draft)
    assert publishing.publish(None, tmp_path / "m" / "7") == tmp_path / "m" / "7"
    assert publishing.publish(None, tmp_path / "m") == tmp_path / "m" / "8"
    with pytest.raises(FileExistsError, match="SavedModel already"):
        publishing.publish(None, tmp_path / "m" / "7")


def test_a_missing_tensorflow_text_is_named(exports, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    with pytest.raises(RuntimeError, match="needs the package tensorflow-text"):
        exports["xlm-roberta"][0].export(tmp_path / "model")


def test_a_released_export_answers_as_when_it_was_written():
    folder = HERE.parent / "fixtures" / "format-4" / "saved-model"
    stored = json.loads((folder.parent / "served.json").read_bytes())
    for signature, inputs in stored["inputs"].items():
        outputs = serve(folder, signature, **inputs)
        for name, expected in stored[signature].items():
            assert_allclose(outputs[name], expected, atol=1e-5)
    description = json.loads((folder / "assets.extra" / "model.json").read_bytes())
    listed = upgraded_export(description)["fields"]["serving_default"]
    assert listed.keys() == serve(folder, **tiny.PAIR).keys()


def test_publishers_at_once_get_a_version_each(tmp_path, monkeypatch):
    def write_draft(model, draft):
        draft.mkdir()
        (draft / "who").write_text(model)
        if model == "0":
            raise KeyboardInterrupt

    monkeypatch.setattr(publishing, "write_draft", write_draft)
    # The worst case: all of them list the versions before any has finished.
    with monkeypatch.context() as blind, concurrent.futures.ThreadPoolExecutor(8) as pool:
        blind.setattr(Path, "iterdir", lambda path: iter([]))
        jobs = [pool.submit(publishing.publish, str(who), tmp_path) for who in range(8)]
    assert sorted(path.name for path in tmp_path.iterdir()) == list("1234567")
    assert [(job.result() / "who").read_text() for job in jobs[1:]] == list("1234567")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "name", "policy"),
    [
        ("tensorflow", "c-roberta", "mixed_bfloat16"),
        ("jax", "c-atae-lstm", "float32"),
        ("torch", "c-bert", "float32"),
    ],
)
def test_other_backends_and_precisions_export(backend, name, policy, tmp_path):
    pytest.importorskip(backend)
    code = f"""if True:
        from tests import tiny
        model = tiny.fill_posce(tiny.model("{name}", posce=True, dtype="{policy}"))
        model.fit(tiny.ROWS[:8], verbose=0)
        model.export({str(tmp_path)!r})
        print(model.predict(tiny.PAIR, verbose=0).tolist())"""
    environment = os.environ | {"KERAS_BACKEND": backend}
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=environment, cwd=HERE.parents[1]
    )
    check_operations(tmp_path)
    served = serve(tmp_path, **tiny.PAIR)["probabilities"]
    assert_allclose(
        served, json.loads(output), atol=1e-5 if policy == "float32" else 0.03
    )


@pytest.mark.slow
@pytest.mark.skipif("SERVING_PYTHON" not in os.environ, reason="see `make test-slow`")
def test_the_servers_tensorflow_loads_each_family(exports):
    folders = [folder for _, folder in exports.values()]
    command = [os.environ["SERVING_PYTHON"], HERE / "session_check.py", *folders]
    output = subprocess.check_output(command, input=json.dumps(ROWS).encode())
    expected = [model.predict(ROWS, verbose=0) for model, _ in exports.values()]
    assert_allclose(json.loads(output), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif("SERVING_PYTHON" not in os.environ, reason="see `make test-slow`")
def test_the_servers_tensorflow_loads_each_baseline(tmp_path):
    sound = tiny.tone(300).astype("float32")
    soundfile.write(tmp_path / "a.wav", sound, 16_000, "FLOAT")
    rows, folders, expected = ROWS | {"audio": [tmp_path / "a.wav"] * 3}, [], []
    for name in BASELINES + AUDIO:
        model = tiny.fill_posce(tiny.model(name, posce=True))
        folders.append(cabsa.serving.publish(model, tmp_path / name))
        check_operations(folders[-1])
        expected.append(model.predict(rows, verbose=0))
    command = [os.environ["SERVING_PYTHON"], HERE / "session_check.py", *folders]
    request = ROWS | {"waveform": [sound.tolist()] * 3, "waveform_length": [1600] * 3}
    output = subprocess.check_output(command, input=json.dumps(request).encode())
    assert_allclose(json.loads(output), expected, atol=1e-4)


@pytest.mark.thorough
def test_a_bad_sound_is_not_found_and_a_long_one_is_cut(tmp_path):
    model = tiny.model("mha-2")
    sound = tiny.tone(300, 0.3).astype("float32")
    waveform, lengths = np.tile(sound, (6, 1)), [4800, 900, 900, 0, -5, 4801]
    waveform[1, 900:] = waveform[2, 5] = np.nan
    paths = [tmp_path / "long.wav", tmp_path / "short.wav"]
    for path, length in zip(paths, lengths, strict=False):
        soundfile.write(path, sound[:length], 16_000, "FLOAT")
    outputs = serve(
        cabsa.serving.publish(model, tmp_path / "served"),
        waveform=waveform,
        waveform_length=lengths,
        **{name: x * 3 for name, x in tiny.PAIR.items()},
    )
    assert outputs["found"].tolist() == [True] * 2 + [False] * 4
    expected = model.predict(tiny.PAIR | {"audio": paths}, verbose=0)
    assert_allclose(outputs["probabilities"][:2], expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="no TF Serving")
@pytest.mark.parametrize("name", FAMILIES)
def test_tf_serving_answers_the_rest_client(exports, name):
    model, folder = exports[name]
    with (
        socket.create_server(("127.0.0.1", 0)) as a,
        socket.create_server(("127.0.0.1", 0)) as b,
    ):
        grpc, rest = a.getsockname()[1], b.getsockname()[1]
    classify = runpy.run_path(str(HERE.parents[1] / "examples/rest_client.py"))[
        "classify"
    ]
    command = [
        "tensorflow_model_server",
        f"--port={grpc}",
        f"--rest_api_port={rest}",
        "--model_name=m",
        f"--model_base_path={folder.parent}",
    ]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(60):
                try:
                    answers = classify(f"http://127.0.0.1:{rest}", "m", *ROWS.values())
                    break
                except urllib.error.URLError:
                    time.sleep(1)
            else:
                pytest.fail("The server never answered.")
            client = cabsa.serving.Client(f"http://127.0.0.1:{rest}", "m")
            from_client = client.predict(ROWS)
        finally:
            server.kill()
    served = [answer["probabilities"] for answer in answers]
    assert_allclose(served, model.predict(ROWS, verbose=0), atol=1e-4)
    assert_allclose(from_client, served, atol=1e-4)


@pytest.mark.slow
def test_spark_agrees_with_classify_and_survives_bad_rows(exports, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    model, folder = exports["c-roberta"]
    good = [*zip(*ROWS.values(), strict=True)] * 3
    rows = [(at, *row) for at, row in enumerate([*good, (None, "a"), ("tea", "jam")])]
    builder = sql.SparkSession.builder.master("local[2]").config(
        "spark.ui.enabled", False
    )
    with builder.getOrCreate() as spark:
        frame = spark.createDataFrame(
            rows, "id int, text string, aspect string"
        ).repartition(2)
        scored = cabsa.serving.classify_spark(frame, folder, batch_size=4).collect()
    answers = [row.prediction for row in sorted(scored, key=lambda row: row.id)]
    assert [answer.found for answer in answers] == [True] * 9 + [False] * 2
    for answer, record in zip(answers, model.classify(ROWS) * 3, strict=False):
        assert (answer.label, answer.start) == (record["label"], record["start"])
        assert answer.probabilities == pytest.approx(record["probabilities"], abs=1e-5)
