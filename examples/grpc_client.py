"""Asks TF Serving over gRPC. Needs `pip install tensorflow-serving-api`.

Usage: python examples/grpc_client.py MODEL TEXT ASPECT [ASPECT ...]
"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def make_request(model: str, texts: list[str], aspects: list[str]):
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = "serving_default"
    request.inputs["text"].CopyFrom(tf.make_tensor_proto(texts, tf.string))
    request.inputs["aspect"].CopyFrom(tf.make_tensor_proto(aspects, tf.string))
    return request


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    model, text, *aspects = sys.argv[1:]
    with grpc.insecure_channel("localhost:8500") as channel:
        server = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        request = make_request(model, [text] * len(aspects), aspects)
        labels = server.Predict(request, timeout=30).outputs["label"].string_val
    for aspect, label in zip(aspects, labels, strict=True):
        print(aspect, label.decode() or "(not found)")
