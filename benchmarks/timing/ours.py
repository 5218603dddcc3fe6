"""This package's contenders. Each function returns the work to time."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import keras_cabsa as cabsa
from keras_cabsa.src.models.training.batching import shares_sentences


def epoch(name, rows, repeats=1, **settings):
    """The work returns a backbone's multiplications and additions on real tokens."""
    model = cabsa.models.create(name, rows, **settings)
    warnings.filterwarnings("ignore", "The PosCE table is empty")

    def work(rows):
        model.fit(rows[[*range(len(rows))] * repeats], verbose=0)
        if not model.predictor.encoders or settings.get("lora_rank"):
            return None
        encoded = model.preprocessor.encode(rows)
        read = np.unique(encoded.first_equal_rows()) if shares_sentences(model) else ...
        weights = sum(x.count_params() for x in model.backbone.transformer_layers)
        return 6.0 * weights * float(encoded.lengths[read].sum())

    return work


def matrix_products(size=2048, count=30):
    """Shows the machine's own float32 rate, on matrices large enough to reach it."""
    import keras

    matrix = keras.random.normal((size, size))

    def work(_):
        for _ in range(count):
            product = keras.ops.matmul(matrix, matrix)
        keras.ops.convert_to_numpy(product)
        return 2.0 * count * size**3

    return work


def ready(name, method, *, mixed_precision=False):
    model = cabsa.models.load(name)
    model.mixed_precision = mixed_precision
    return getattr(model, method)


def command(*arguments):
    """Runs Python in a new process, in a folder with a file of one review."""

    def work(texts):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "review.txt").write_text(texts[0] + "\n", "utf-8")
            line = [sys.executable, *arguments]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

    return work
