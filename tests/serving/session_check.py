"""Loads exports as TF Serving does, through a Session, and replays their warm-up.

It runs where only TensorFlow and the server's protos are installed, and prints each
export's probabilities for the rows on standard input.
"""

import json
import re
import runpy
import sys
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format, wrappers_pb2
from tensorflow_serving.apis import prediction_log_pb2
from tensorflow_serving.config import model_server_config_pb2

ROOT = Path(__file__).parents[2]


def check_configs():
    models = model_server_config_pb2.ModelServerConfig()
    template = (ROOT / "saved_models/models.config").read_text()
    assert not text_format.Parse(template, models).model_config_list.config
    text_format.Parse(template.replace("  # ", "  "), models := type(models)())
    assert models.model_config_list.config[0].model_platform == "tensorflow"
    # The client package lacks BatchingParameters, so this checks the syntax and the
    # type of its values only.
    batching = (ROOT / "saved_models/batching.config").read_text()
    values = dict(re.findall(r"(?m)^(\w+) \{(.*)\}$", batching))
    assert len(values) == len(re.findall(r"(?m)^[^#\n]", batching))
    splits = values.pop("enable_large_batch_splitting")
    assert text_format.Parse(splits, wrappers_pb2.BoolValue()).value
    sizes = {
        k: text_format.Parse(x, wrappers_pb2.Int64Value()).value
        for k, x in values.items()
    }
    room = sizes["max_execution_batch_size"] * sizes["max_enqueued_batches"]
    assert 64 < sizes["max_batch_size"] < room


def check_export(folder, rows):
    description = json.loads(Path(folder, "assets.extra/model.json").read_bytes())
    if description.get("needs_tensorflow_text"):
        import tensorflow_text  # noqa: F401
    client = runpy.run_path(str(ROOT / "examples/grpc_client.py"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signatures = tf.compat.v1.saved_model.load(
            session, ["serve"], folder
        ).signature_def

        def predict(request):
            signature = signatures[request.model_spec.signature_name]
            assert set(request.inputs) == set(signature.inputs)
            feed = {
                signature.inputs[k].name: tf.make_ndarray(v)
                for k, v in request.inputs.items()
            }
            return session.run({k: v.name for k, v in signature.outputs.items()}, feed)

        warmup = f"{folder}/assets.extra/tf_serving_warmup_requests"
        logs = map(
            prediction_log_pb2.PredictionLog.FromString,
            tf.compat.v1.io.tf_record_iterator(warmup),
        )
        requests = [log.predict_log.request for log in logs]
        named = {name for name in signatures if not name.startswith("__")}
        assert {r.model_spec.signature_name for r in requests} == named
        for outputs in map(predict, requests):
            (flag,) = outputs.keys() & {"found", "usable", "description"}
            assert all(outputs[flag])
        request = client["make_request"]("model", rows["text"], rows["aspect"])
        for name in signatures["serving_default"].inputs.keys() - {"text", "aspect"}:
            request.inputs[name].CopyFrom(tf.make_tensor_proto(rows[name]))
        return predict(request)["probabilities"].tolist()


if __name__ == "__main__":
    check_configs()
    rows = json.load(sys.stdin)
    print(json.dumps([check_export(folder, rows) for folder in sys.argv[1:]]))
