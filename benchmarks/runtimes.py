"""Races three runtimes in int8 on a ready model's encoder, on one core.

    pip install ".[benchmarks]"
    python benchmarks/runtimes.py reviews-small

Each graph comes from the Keras model. All read batches of 16 sentences of 32 tokens.
"""

import sys
import tempfile
import time
from pathlib import Path

import keras_cabsa as cabsa  # First, since it turns off ONNX Runtime's telemetry.

# isort: split
import keras
import numpy as np
import onnxruntime
import openvino
import tensorflow as tf
from onnxruntime import quantization

from keras_cabsa.src.serving.int8.converting import sample_features, write_graph
from keras_cabsa.src.serving.onnx_export import to_onnx
from keras_cabsa.src.utils.graphs import sublayers

SHAPE = 16, 32
tf.config.threading.set_intra_op_parallelism_threads(1)


def in_onnx_runtime(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda x: session.run(None, {i.name: x[i.name] for i in session.get_inputs()})[
        0
    ]


def in_openvino(path):
    import nncf

    model = nncf.compress_weights(openvino.convert_model(path))
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.compile_model(model, "CPU", settings)
    names = {name for each in compiled.inputs for name in each.names}
    return lambda x: compiled({name: x[name] for name in names & x.keys()})[0]


def in_litert(function, specs, backbone):
    from ai_edge_litert.interpreter import Interpreter

    for layer in sublayers(backbone):  # LiteRT has no Erf.
        if getattr(layer, "activation", None) is keras.activations.gelu:
            layer.activation = lambda x: keras.ops.gelu(x, approximate=True)
    fixed = {name: tf.TensorSpec(SHAPE, "int32", name) for name in specs}
    archive = keras.export.ExportArchive()
    archive.add_endpoint("run", function, [fixed])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, ["run"])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        interpreter = Interpreter(model_content=converter.convert(), num_threads=1)
    run = interpreter.get_signature_runner()
    return lambda x: run(**{name: x[name] for name in run.get_input_details()})["tokens"]


def main(name, folder):
    model = cabsa.models.load(name)
    model.predictor.refresh()
    encoder = model.predictor.network.encoder
    specs = {x: tf.TensorSpec([None, None], "int32", x) for x in encoder.feature_names}
    merged = [x for adapter in encoder.adapters for x in adapter.merged_kernels()]

    def function(x):
        return {"tokens": encoder(x, merged=True)}

    weights, sample = (
        encoder.backbone.weights + merged,
        sample_features(model.preprocessor),
    )
    write_graph(folder / "ours.onnx", function, specs, weights, sample)
    (folder / "float.onnx").write_bytes(to_onnx(function, [specs]).SerializeToString())
    quantization.quantize_dynamic(
        folder / "float.onnx", folder / "usual.onnx", ["MatMul"]
    )
    rows = cabsa.datasets.load_split("dmaste", "unseen-validation")
    encoded = model.preprocessor.encode(rows[:2000])
    chosen = np.unique(encoded.first_equal_rows()[encoded.lengths == SHAPE[1]])
    batch = encoded.pad(np.resize(chosen, SHAPE[0]), names=specs)
    traced = tf.function(function)
    exact = traced(batch)["tokens"].numpy()
    contenders = {
        "TensorFlow, float32": lambda x: traced(x)["tokens"].numpy(),
        "ONNX Runtime, a scale a token (ours)": in_onnx_runtime(folder / "ours.onnx"),
        "ONNX Runtime, a scale a batch": in_onnx_runtime(folder / "usual.onnx"),
        "OpenVINO": in_openvino(folder / "float.onnx"),
        "LiteRT": in_litert(function, specs, encoder.backbone),
    }
    seconds = {name: [] for name in contenders}
    for _ in range(7):
        for name, run in contenders.items():
            started = time.process_time()
            run(batch)
            seconds[name].append(time.process_time() - started)
    usual = np.median(seconds["TensorFlow, float32"])
    for name, run in contenders.items():
        error = np.std(run(batch) - exact) / np.std(exact)
        print(f"{name:40} time {np.median(seconds[name]) / usual:.2f}, error {error:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
