"""`serving.Client` against a local stand-in for TF Serving that runs real exports."""

import http.server
import json
import subprocess
import sys
import threading

import pandas as pd
import pytest
import tensorflow as tf

import keras_cabsa as cabsa
from tests import tiny
from tests.serving.test_analyze import exported

OLD_EXPORT = tiny.FIXTURES / "format-4" / "saved-model"


def predictions(loaded, request):
    """Answers in REST's row format, and refuses all that the real server refuses."""
    name = request["signature_name"]
    if name not in loaded.signatures:
        raise ValueError(f'Serving signature name: "{name}" not found in signature def')
    signature = loaded.signatures[name]
    _, specs = signature.structured_input_signature
    rows = request["instances"]
    if not 0 < len(rows) <= 512 or any(row.keys() != specs.keys() for row in rows):
        raise ValueError("Wrong rows or keys")
    inputs = {}
    for key, spec in specs.items():
        values = [row[key] for row in rows]
        if {type(value) for value in values} != {str if spec.dtype == tf.string else int}:
            raise ValueError("Wrong type")
        if spec.dtype == tf.string:
            values = [value.encode() for value in values]  # Refuses half an emoji.
        inputs[key] = tf.constant(values, spec.dtype)
    outputs = {key: x.numpy().tolist() for key, x in signature(**inputs).items()}
    if len(outputs) == 1:  # A lone output comes back without its name.
        return next(iter(outputs.values()))
    return [{key: x[at] for key, x in outputs.items()} for at in range(len(rows))]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        try:
            if self.path != "/v1/models/m:predict":
                raise ValueError("Servable not found")
            answer = {"predictions": predictions(self.server.loaded, request)}
            self.send_response(200)
        except ValueError as error:
            answer = {"error": str(error)}
            self.send_response(400)
        self.end_headers()
        self.wfile.write(json.dumps(answer, default=bytes.decode).encode())

    def log_message(self, *details):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model, server.loaded, _ = exported("c-roberta", "roberta")
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def nearly(value):
    if isinstance(value, list):
        return [nearly(each) for each in value]
    if isinstance(value, dict):
        return {key: nearly(each) for key, each in value.items()}
    return pytest.approx(value, abs=1e-5) if isinstance(value, float) else value


@pytest.mark.filterwarnings("ignore")
def test_classify_gives_the_models_records_in_small_requests(server):
    client = cabsa.serving.Client(server.url, "m", batch_size=2)
    texts = ["Teas 😍", "No", "so " * 9000 + "tea", "Tea and tea", "Good. Bad tea!"]
    answers = client.classify(texts, "tea", mark_missing=True)
    assert answers == nearly(server.model.classify(texts, "tea", mark_missing=True))
    sent = [x["instances"] for x in server.requests if x["signature_name"] == "spans"]
    assert [len(rows) for rows in sent] == [1, 1, 2]
    assert client.classify("Tea", "tea") == nearly(server.model.classify("Tea", "tea"))
    assert client.classify([], []) == []

    table = pd.DataFrame({"text": [42, "So-so food"], "aspect": ["42", "food"]})
    table = table.assign(start=[0.0, 6.0], extra="x")
    pd.testing.assert_frame_equal(
        client.classify(table, as_frame=True),
        server.model.classify(table, as_frame=True),
        atol=1e-5,
    )


def test_analyze_gives_the_models_records_also_past_the_cap(server):
    client = cabsa.serving.Client(server.url, "m")
    text = " ".join(tiny.ROWS.sentences[:4])
    texts = [text, "", "so very good " * 12, "\n".join([text] * 25)]
    expected = server.model.analyze(texts)
    assert len(expected[-1]) > 100
    assert any(finding["truncated"] for findings in expected for finding in findings)
    assert client.analyze(texts) == nearly(expected)
    expected = server.model.analyze([text], questions="Cons")
    assert client.analyze([text], questions="Cons") == nearly(expected)


def test_errors_say_what_is_wrong_and_a_bad_row_is_not_sent(server):
    client = cabsa.serving.Client(server.url, "m")
    with pytest.raises(ValueError, match="surrogate"):
        client.analyze(["Fine", "Half \ud83d"])
    with pytest.raises(ValueError, match="surrogate"):
        client.classify(["Tea", "Tea \ud83d"], "tea")
    assert {request["signature_name"] for request in server.requests} == {"describe"}
    with pytest.raises(RuntimeError, match=r"400.*Servable not found"):
        cabsa.serving.Client(server.url, "other").classify("Tea", "tea")
    with pytest.raises(ValueError, match="must start with http"):
        cabsa.serving.Client("localhost:8501", "m")


def test_a_released_export_is_described_by_its_folder(server):
    server.loaded = tf.saved_model.load(str(OLD_EXPORT))
    with pytest.raises(RuntimeError, match="as `folder`"):
        cabsa.serving.Client(server.url, "m").classify(tiny.PAIR)
    answers = cabsa.serving.Client(server.url, "m", folder=OLD_EXPORT).predict(tiny.PAIR)
    inputs = {name: tf.constant(column) for name, column in tiny.PAIR.items()}
    expected = server.loaded.signatures["serving_default"](**inputs)["probabilities"]
    assert answers == pytest.approx(expected.numpy(), abs=1e-6)


@pytest.mark.thorough
def test_it_follows_a_new_version_with_other_labels(server, tmp_path):
    client = cabsa.serving.Client(server.url, "m")
    client.classify(tiny.PAIR)
    rows = tiny.ROWS.with_labels(["good", "bad"] * 24)
    model = tiny.model("lstm", rows)
    server.loaded = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path)))
    assert client.classify(tiny.PAIR) == nearly(model.classify(tiny.PAIR))


@pytest.mark.thorough
def test_categories_get_the_models_records(server, tmp_path):
    table = {"text": ["Good food", "Dear"], "aspect": ["food", "price"]}
    rows = cabsa.datasets.read(table | {"label": ["good", "bad"]}, categories=True)
    model = tiny.model("c-roberta", rows, max_length=32)
    for weight in model.span_finder.weights:  # So that it detects every category.
        weight.assign([0, 1] if weight.ndim == 1 else 0 * weight)
    server.loaded = tf.saved_model.load(str(cabsa.serving.publish(model, tmp_path)))
    client = cabsa.serving.Client(server.url, "m")
    asked = "Good food", ["FOOD", "wine"]
    expected = model.classify(*asked, mark_missing=True)
    assert client.classify(*asked, mark_missing=True) == nearly(expected)
    expected = model.analyze(["Good food. Dear!"])
    assert len(expected[0]) == 4
    assert client.analyze(["Good food. Dear!"]) == nearly(expected)


@pytest.mark.slow
def test_a_client_needs_no_framework():
    blocked = "import sys; sys.modules.update(keras=None, tensorflow=None)"
    code = f"{blocked}; from keras_cabsa.serving import Client"
    subprocess.run([sys.executable, "-c", code], check=True)
